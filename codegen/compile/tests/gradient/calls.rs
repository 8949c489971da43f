//! Small random calls of any op.

use opsmith_reference::{Array, Data, Value, core_shape};
use opsmith_signature::{Arg, ArgType, DType, Element, Signature, TensorType};

pub struct Calls {
    state: u64,
    /// Whether floats come from a coarse grid, so that there are ties and zeros.
    coarse: bool,
}

impl Calls {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, coarse: seed % 3 == 2 }
    }

    /// Arguments of the right shapes. They may still break a `requires`, or be out of range.
    pub fn arguments(&mut self, signature: &Signature) -> Option<Vec<Value>> {
        let sizes: Vec<i64> =
            signature.sizes.iter().map(|_| self.pick(&[0, 1, 2, 2, 3, 3, 4, 5])).collect();
        let mut args: Vec<Value> =
            signature.args.iter().map(|arg| self.attribute(signature, arg)).collect();
        for (position, arg) in signature.args.iter().enumerate() {
            if arg.optional && self.below(3) == 0 {
                args[position] = Value::None;
            } else if let Some(ty) = arg.tensor() {
                let core = core_shape(signature, ty, &args, &sizes);
                args[position] = self.tensor(signature, ty, &core?).into();
            }
        }
        Some(args)
    }

    /// A gradient for each float return. Some are missing, if there are several.
    pub fn upstream(&mut self, returns: &[Option<Array>]) -> Vec<Option<Array>> {
        let gradient = |result: &Option<Array>| {
            let is_used = returns.len() == 1 || self.below(4) > 0;
            let result = result.as_ref().filter(|result| is_used && result.dtype.is_float())?;
            Some(Array::float64(&result.shape, self.floats(result.len())))
        };
        returns.iter().map(gradient).collect()
    }

    pub fn floats(&mut self, count: usize) -> Vec<f64> {
        let float = |_| match self.coarse {
            true => self.pick(&[-1.0, 0.0, 0.0, 0.5, 1.0]),
            false => self.below(1 << 20) as f64 / (1 << 20) as f64 * 3.0 - 1.5,
        };
        (0..count).map(float).collect()
    }

    fn attribute(&mut self, signature: &Signature, arg: &Arg) -> Value {
        match arg.ty {
            ArgType::Tensor(_) => Value::None,
            ArgType::Int => Value::Int(self.pick(&[0, 1, 1, 2, 2, 3])),
            ArgType::Float => Value::Float(self.pick(&[0.25, 1.5])),
            ArgType::Bool => Value::Bool(self.below(2) == 0),
            ArgType::Literal(_) | ArgType::DType(_) => {
                Value::Choice(self.below(signature.choices(arg).count()))
            }
        }
    }

    fn tensor(&mut self, signature: &Signature, ty: &TensorType, core: &[usize]) -> Array {
        let batch: &[usize] = if ty.batched { self.pick(&[&[][..], &[1], &[2]]) } else { &[] };
        let shape = [batch, core].concat();
        let count = shape.iter().product();
        if signature.is_float(ty.element) {
            return Array::float64(&shape, self.floats(count));
        }
        let (dtype, choices): (_, &[i64]) = match ty.element {
            Element::Fixed(DType::Bool) => (DType::Bool, &[0, 1]),
            _ => (DType::Int64, self.pick(&[&[0, 1, 2][..], &[-1, 0, 1, 2, 7]])),
        };
        Array::new(dtype, &shape, Data::Int((0..count).map(|_| self.pick(choices)).collect()))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        (self.state.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32) as usize % limit
    }
}
