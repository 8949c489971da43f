//! Makes up calls for any op, from its signature alone.

use fastrand::Rng;
use opsmith_reference::{Array, Data, Error, Fault, Outcome, Value, core_shape, explore};
use opsmith_signature::{Arg, ArgType, Constant, DType, Element, Signature, TensorType};
use opsmith_spec::model::Op;

use crate::layout::rounded;

/// The expression nodes that a large call aims at, which is enough work to be split between threads.
const LARGE_STEPS: u64 = 1_500_000;
const MAX_ELEMENTS: usize = 1 << 20;
const ATTEMPTS: usize = 60;

/// How large a call is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Sizes from 0 to 5.
    Tiny,
    /// Sizes around the multiples of a vector's length.
    Ragged,
    ManyElements,
    OneBigElement,
}

/// A call, and what the interpreter makes of it.
pub struct Trial {
    pub args: Vec<Value>,
    pub outcome: Outcome,
}

/// Finds a call that the op accepts, with `floats` as its main float dtype.
pub fn draw(op: &Op, scale: Scale, floats: DType, rng: &mut Rng) -> Option<Trial> {
    let may_fail = rng.u8(..4) == 0;
    let mut failing = None;
    let mut plan = Plan::new(&op.signature, scale, floats, rng);
    for attempt in 1..=ATTEMPTS {
        let args = plan.args(&op.signature, rng);
        let outcome = args.as_ref().map(|args| explore(op, args, 3 * LARGE_STEPS));
        let (Some(args), Some(Ok(outcome))) = (args, outcome.clone()) else {
            if matches!(outcome, Some(Err(Error::TooLong))) && plan.shrink() {
                continue;
            }
            let growth = plan.growth;
            plan = Plan { growth, ..Plan::new(&op.signature, scale, floats, rng) };
            continue;
        };
        let observed = &outcome.observed;
        let is_large = matches!(scale, Scale::ManyElements | Scale::OneBigElement);
        if observed.must_fail && !may_fail {
            if attempt % 3 == 0 {
                plan = Plan::new(&op.signature, scale, floats, rng);
            }
            observed.faults.iter().for_each(|fault| plan.avoid(fault));
            failing = Some(Trial { args, outcome });
            if attempt > ATTEMPTS / 4 {
                break;
            }
        } else if !is_large || !plan.grow(observed.steps, &args, &outcome) {
            return Some(Trial { args, outcome });
        }
    }
    failing
}

/// A gradient for a result: random, but zero where the result is not finite.
pub fn upstream(result: &Array, rng: &mut Rng) -> Array {
    let flat = rng.u8(..6) == 0;
    let weight = |value: &f64| match (value.is_finite(), flat) {
        (false, _) => 0.0,
        (true, true) => 1.0,
        (true, false) => rounded(rng.f64() * 2.0 - 1.0, result.dtype),
    };
    Array::new(
        result.dtype,
        &result.shape,
        Data::Float(result.floats().iter().map(weight).collect()),
    )
}

/// The choices that all arguments of a call share.
struct Plan {
    scale: Scale,
    floats: DType,
    mixed: bool,
    values: Values,
    batch: Vec<usize>,
    /// The size names, then one more for each argument, in case it is an `int` that acts as a size.
    sizes: Vec<i64>,
    /// Which of `sizes` grow in one big element.
    grows: Vec<bool>,
    growth: f64,
    rounds_of_growth: u32,
    /// Integer tensors hold values in this range.
    ints: std::ops::Range<i64>,
}

#[derive(Clone, Copy)]
enum Values {
    Signed,
    Positive,
    /// Multiples of a half, which give ties and exact zeros.
    Lattice,
    Wide,
    /// With a few infinities and NaNs.
    Special,
}

impl Plan {
    fn new(signature: &Signature, scale: Scale, floats: DType, rng: &mut Rng) -> Self {
        use Values::{Lattice, Positive, Signed, Special, Wide};
        const RAGGED: [i64; 16] = [7, 8, 9, 15, 16, 17, 23, 31, 32, 33, 48, 63, 64, 65, 70, 131];
        let count = signature.sizes.len() + signature.args.len();
        let favourite = rng.usize(..signature.sizes.len().max(1));
        let size = |at| match scale {
            Scale::Tiny if rng.u8(..8) == 0 => 0,
            Scale::Tiny => rng.i64(1..=5),
            Scale::Ragged if at == favourite => pick(rng, &RAGGED),
            _ if rng.u8(..4) == 0 => pick(rng, &RAGGED[..10]),
            _ => rng.i64(1..=5),
        };
        let sizes: Vec<_> = (0..count).map(size).collect();
        let batch: &[usize] = match scale {
            Scale::Tiny => {
                pick(rng, &[&[], &[], &[1], &[2], &[3], &[2, 3], &[3, 1, 2], &[0], &[2, 0]])
            }
            Scale::Ragged => pick(rng, &[&[], &[2], &[3], &[2, 2], &[17], &[33], &[3, 16], &[67]]),
            Scale::ManyElements => pick(rng, &[&[37], &[37], &[13, 3], &[2, 19]]),
            Scale::OneBigElement => pick(rng, &[&[], &[], &[1], &[2]]),
        };
        let ceiling = pick(rng, &sizes) + rng.i64(0..=1);
        Self {
            scale,
            floats,
            mixed: rng.u8(..10) == 0,
            values: pick(
                rng,
                &[Signed, Signed, Signed, Signed, Positive, Lattice, Lattice, Wide, Special],
            ),
            batch: batch.to_vec(),
            grows: (0..count).map(|at| at == favourite || rng.u8(..4) == 0).collect(),
            sizes,
            growth: 1.0,
            rounds_of_growth: 0,
            ints: pick(rng, &[0, 0, 0, -2])..ceiling.max(1),
        }
    }

    /// Makes the next call larger, unless this one is large enough.
    fn grow(&mut self, steps: u64, args: &[Value], outcome: &Outcome) -> bool {
        let arrays = args.iter().filter_map(Value::tensor).chain(outcome.returns.iter().flatten());
        let largest = arrays.map(Array::len).max().unwrap_or(0).max(1);
        let room =
            (LARGE_STEPS as f64 / steps.max(1) as f64).min(MAX_ELEMENTS as f64 / largest as f64);
        // The work of one element may be cubic in what grows.
        let factor = if self.scale == Scale::ManyElements { room } else { room.cbrt().max(1.4) };
        self.growth *= factor;
        self.rounds_of_growth += 1;
        room > 2.0 && self.rounds_of_growth < 12
    }

    fn shrink(&mut self) -> bool {
        self.growth = (self.growth / 2.0).max(1.0);
        self.growth > 1.0
    }

    /// Narrows the integers, in case they caused the fault.
    fn avoid(&mut self, fault: &Fault) {
        let Self { ints, .. } = self;
        match *fault {
            Fault::Index { value, size, .. } if value >= size => ints.end = ints.end.min(size),
            Fault::ZeroDivision => ints.start = 1,
            _ => ints.start = ints.start.max(0),
        }
        ints.end = ints.end.max(ints.start.max(0) + 1);
    }

    fn args(&self, signature: &Signature, rng: &mut Rng) -> Option<Vec<Value>> {
        let (mut sizes, mut batch) = (self.sizes.clone(), self.batch.clone());
        if self.scale == Scale::ManyElements {
            batch[0] = (batch[0] as f64 * self.growth) as usize;
        } else {
            let growing = sizes.iter_mut().zip(&self.grows).filter(|(_, grows)| **grows);
            growing.for_each(|(size, _)| *size = (*size as f64 * self.growth) as i64);
        }
        let (sizes, spare) = sizes.split_at(signature.sizes.len());
        let pairs = signature.args.iter().zip(spare);
        let mut args: Vec<_> =
            pairs.map(|(arg, &size)| attribute(signature, arg, size, rng)).collect();
        let mut dtypes: Vec<_> = signature.type_vars.iter().map(|_| None).collect();
        let mut whole_batch_taken = false;
        for (at, arg) in signature.args.iter().enumerate() {
            let Some(ty) = arg.tensor().filter(|_| !arg.optional || rng.u8(..3) > 0) else {
                continue;
            };
            let mut shape = if ty.batched { batch.clone() } else { Vec::new() };
            if ty.batched && std::mem::replace(&mut whole_batch_taken, rng.u8(..8) > 0) {
                broadcast_some(&mut shape, rng);
            }
            shape.extend(core_shape(signature, ty, &args, sizes)?);
            if shape.iter().product::<usize>() > 2 * MAX_ELEMENTS {
                return None;
            }
            let dtype = self.dtype(signature, ty, &mut dtypes, rng);
            args[at] = self.array(dtype, &shape, rng).into();
        }
        Some(args)
    }

    fn dtype(
        &self,
        signature: &Signature,
        ty: &TensorType,
        chosen: &mut [Option<DType>],
        rng: &mut Rng,
    ) -> DType {
        let var = match ty.element {
            Element::Fixed(dtype) => return dtype,
            Element::Compute => return self.floats.max(DType::Float32),
            Element::Var(var) => var.0,
        };
        let allowed = &signature.type_vars[var].dtypes;
        if self.mixed && allowed.contains(&DType::Float32) {
            return pick(rng, allowed);
        }
        let main = Some(self.floats).filter(|floats| allowed.contains(floats));
        *chosen[var].get_or_insert_with(|| main.unwrap_or_else(|| pick(rng, allowed)))
    }

    fn array(&self, dtype: DType, shape: &[usize], rng: &mut Rng) -> Array {
        let len = shape.iter().product();
        let data = if dtype.is_float() {
            let values = (0..len).map(|_| rounded(self.float(len, rng), dtype)).collect();
            Data::Float(repeat_along_an_axis(values, shape, rng))
        } else {
            let (low, high) = match dtype {
                DType::Bool => (0, 2),
                DType::UInt8 => (self.ints.start.max(0), self.ints.end.min(256)),
                DType::Int8 => (self.ints.start, self.ints.end.min(128)),
                _ => (self.ints.start, self.ints.end),
            };
            let mut values: Vec<_> = (0..len).map(|_| rng.i64(low..high)).collect();
            // Offsets and segment ids come sorted.
            if len > 0 && rng.u8(..3) == 0 {
                values.chunks_mut(*shape.last().unwrap_or(&1)).for_each(<[i64]>::sort);
            }
            Data::Int(repeat_along_an_axis(values, shape, rng))
        };
        Array::new(dtype, shape, data)
    }

    fn float(&self, len: usize, rng: &mut Rng) -> f64 {
        let signed = rng.f64() * 4.0 - 2.0;
        match self.values {
            Values::Positive => signed.abs() + 0.1,
            Values::Lattice => f64::from(rng.i8(-3..=3)) / 2.0,
            Values::Wide => signed.powi(3) * 12.0,
            Values::Special if rng.usize(..(len / 3).max(4)) == 0 => {
                pick(rng, &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY, 0.0])
            }
            Values::Signed | Values::Special => signed,
        }
    }
}

/// A value for an attribute, and None for a tensor.
fn attribute(signature: &Signature, arg: &Arg, size: i64, rng: &mut Rng) -> Value {
    match (&arg.ty, arg.default.filter(|_| rng.bool())) {
        (ArgType::Tensor(_), _) | (_, Some(Constant::None)) => Value::None,
        (ArgType::Int, Some(Constant::Int(value))) => Value::Int(value),
        (ArgType::Int, _) if arg.default.is_none() => Value::Int(size),
        (ArgType::Int, _) => Value::Int(rng.i64(-1..=3)),
        (ArgType::Float, Some(Constant::FloatBits(bits))) => Value::Float(f64::from_bits(bits)),
        (ArgType::Float, _) => Value::Float(pick(rng, &[0.1, 0.25, 0.7, 1.0, 1.5, 2.0])),
        (ArgType::Bool, _) => Value::Bool(rng.bool()),
        (ArgType::Literal(_) | ArgType::DType(_), _) => {
            Value::Choice(rng.usize(..signature.choices(arg).count()))
        }
    }
}

/// Often drops leading batch axes, or makes some of them 1.
fn broadcast_some(batch: &mut Vec<usize>, rng: &mut Rng) {
    match rng.u8(..6) {
        0 => drop(batch.drain(..rng.usize(..=batch.len()))),
        1 => batch.iter_mut().filter(|_| rng.bool()).for_each(|length| *length = 1),
        _ => {}
    }
}

/// Now and then makes the values constant along an axis, which a layout can then give stride 0.
fn repeat_along_an_axis<T: Copy>(values: Vec<T>, shape: &[usize], rng: &mut Rng) -> Vec<T> {
    if shape.is_empty() || rng.u8(..10) > 0 {
        return values;
    }
    let axis = rng.usize(..shape.len());
    let stride: usize = shape[axis + 1..].iter().product();
    (0..values.len()).map(|at| values[at - at / stride % shape[axis] * stride]).collect()
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
