//! Runs a formula over the batch, and gathers its results.

use opsmith_signature::{DType, Signature};
use opsmith_spec::model::{
    Definition, Expr, ExprKind, Formula, Local, LocalId, Op, Scalar, Tensor, Update,
};

use crate::bind::{Binding, bind};
use crate::bounds::Precision;
use crate::branches::Branches;
use crate::number::Number;
use crate::sum::{REDUCTION_ROUNDINGS, Sum};
use crate::{Array, Data, Error, Fault, Observed, Value, ints};

/// The most elements that a local or a return may have.
const MAX_ELEMENTS: usize = 1 << 25;

pub struct Machine<'a> {
    pub signature: &'a Signature,
    pub args: &'a [Value],
    pub binding: Binding,
    pub precision: Precision,
    pub branches: Branches<'a>,
    pub observed: Observed,
    /// The current batch element.
    pub element: usize,
    /// Where the current batch element starts in each argument.
    pub arg_starts: Vec<usize>,
    pub indices: Vec<i64>,
    /// Whether a correct kernel might not evaluate the current expression at all.
    pub optional: bool,
    /// Whether the element being computed rests on a choice that rounding could change.
    pub doubted: bool,
    pub faults_raised: u64,
    pub formula: &'a Formula,
    limits: Limits,
    /// None for a local that does not exist in this call.
    pub shapes: Vec<Option<Vec<usize>>>,
    max_roundings: Vec<f64>,
    /// The elements of each local that are known so far, for the current batch element.
    pub cells: Vec<Vec<Option<Cell>>>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_steps: u64,
    pub stop_at_fault: bool,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub number: Number,
    pub doubted: bool,
}

/// An element that updates add to.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub sum: Sum,
    pub doubted: bool,
}

impl<'a> Machine<'a> {
    pub fn new(
        op: &'a Op,
        args: &'a [Value],
        limits: Limits,
        branches: Branches<'a>,
    ) -> Result<Self, Error> {
        let signature = &op.signature;
        let no_formula = || Error::Call(format!("{} has no formula", signature.name));
        let formula = op.formula.as_ref().ok_or_else(no_formula)?;
        let binding = bind(signature, args)?;
        Ok(Self {
            signature,
            args,
            precision: Precision::of(binding.compute),
            binding,
            branches,
            observed: Observed::default(),
            element: 0,
            arg_starts: vec![0; args.len()],
            indices: vec![0; formula.index_names.len()],
            optional: false,
            doubted: false,
            faults_raised: 0,
            formula,
            limits,
            shapes: Vec::new(),
            max_roundings: formula.locals.iter().map(max_roundings).collect(),
            cells: vec![Vec::new(); formula.locals.len()],
        })
    }

    pub fn run(&mut self) -> Result<Vec<Option<Array>>, Error> {
        let locals = &self.formula.locals;
        let mut results = Vec::new();
        for result in &self.binding.returns {
            let len = result.as_ref().map_or(Ok(0), |(_, shape)| element_count(shape))?;
            results.push(vec![Slot::default(); len]);
        }
        let batch_len = element_count(&self.binding.batch)?;
        self.optional = batch_len == 0;
        for local in locals {
            let exists = self.exists(local)?;
            let shape = if exists { Some(self.local_shape(local)?) } else { None };
            self.shapes.push(shape);
        }
        for element in 0..batch_len {
            self.element = element;
            for (at, arg) in self.signature.args.iter().enumerate() {
                if let (Some(ty), Some(array)) = (arg.tensor(), self.args[at].tensor()) {
                    self.arg_starts[at] = self.start_in(&array.shape, ty.axes.len());
                }
            }
            let mut next = 0;
            while next < locals.len() {
                let joint = self.formula.joint_of(next);
                next = joint.end;
                self.statements(joint, &mut results)?;
            }
        }
        let mut arrays = vec![None; results.len()];
        for (at, local) in locals.iter().enumerate() {
            if let Some(id) = local.returned
                && let Some((dtype, shape)) = &self.binding.returns[id.0]
            {
                arrays[id.0] = Some(self.write(LocalId(at), *dtype, shape, &results[id.0]));
            }
        }
        Ok(arrays)
    }

    fn exists(&mut self, local: &'a Local) -> Result<bool, Error> {
        let like = local.returned.and_then(|id| self.signature.returns[id.0].like);
        if like.is_some() && !self.is_written(local) {
            return Ok(false);
        }
        local.condition.as_ref().map_or(Ok(true), |test| Ok(self.evaluate(test)?.bool()))
    }

    fn is_written(&self, local: &Local) -> bool {
        local.returned.is_some_and(|id| self.binding.returns[id.0].is_some())
    }

    /// Whether a local is only a name for its expression.
    pub fn is_lazy(&self, local: &Local) -> bool {
        !self.is_written(local) && matches!(local.definition, Definition::Assign { .. })
    }

    fn local_shape(&mut self, local: &'a Local) -> Result<Vec<usize>, Error> {
        let was_optional = self.optional;
        self.optional |= self.is_lazy(local);
        let mut shape = Vec::new();
        for (axis, length) in local.shape.iter().enumerate() {
            self.doubted = false;
            let value = self.evaluate(length)?.int();
            if value < 0 {
                self.raise(Fault::LocalSize { tensor: local.name.clone(), axis, value })?;
            }
            shape.push(value.max(0) as usize);
        }
        self.optional = was_optional;
        Ok(shape)
    }

    /// Where the current batch element starts in a tensor that broadcasts over the batch.
    pub fn start_in(&self, shape: &[usize], core_rank: usize) -> usize {
        let mut element = self.element;
        let (batch_axes, core) = shape.split_at(shape.len() - core_rank);
        let (mut start, mut stride) = (0, core.iter().product::<usize>());
        for (&own, &whole) in batch_axes.iter().rev().zip(self.binding.batch.iter().rev()) {
            start += element % whole % own * stride;
            stride *= own;
            element /= whole;
        }
        start
    }

    pub fn total(&self, id: LocalId, slot: &Slot) -> Cell {
        let number = match self.formula.locals[id.0].ty {
            Scalar::Bool => Number::Bool(slot.sum.int != 0),
            Scalar::Int => Number::Int(slot.sum.int),
            Scalar::Float => {
                Number::Float(slot.sum.float(self.precision, self.max_roundings[id.0]))
            }
        };
        Cell { number, doubted: slot.doubted }
    }

    fn write(&self, id: LocalId, dtype: DType, shape: &[usize], slots: &[Slot]) -> Array {
        let (mut floats, mut ints, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for slot in slots {
            let mut error = 0.0;
            match self.total(id, slot).number {
                Number::Float(mut x) => {
                    // A finite difference wants the function itself, not its rounding.
                    let is_rounded = matches!(self.branches, Branches::Free);
                    if is_rounded && dtype.is_float8() {
                        x = self.precision.cast(dtype, x);
                    } else if is_rounded && dtype.bytes() < self.binding.compute.bytes() {
                        x = Precision::of(dtype).round(x.value, x.error, 1.0);
                    }
                    floats.push(x.value);
                    error = x.error;
                }
                number => ints.push(ints::saturate(number.int(), dtype)),
            }
            errors.push(if slot.doubted { f64::INFINITY } else { error });
        }
        let data = if dtype.is_float() { Data::Float(floats) } else { Data::Int(ints) };
        Array { dtype, shape: shape.to_vec(), data, error: errors }
    }

    pub fn core_shape(&self, tensor: Tensor) -> &[usize] {
        let shape = match tensor {
            Tensor::Local(id) => &self.shapes[id.0],
            Tensor::Arg(id) => &self.binding.parts[id.0],
        };
        shape.as_ref().unwrap_or_else(|| panic!("{} is read while it is None", self.name(tensor)))
    }

    pub fn name(&self, tensor: Tensor) -> &str {
        match tensor {
            Tensor::Arg(id) => &self.signature.args[id.0].name,
            Tensor::Local(id) => &self.formula.locals[id.0].name,
        }
    }

    pub fn step(&mut self) -> Result<(), Error> {
        self.observed.steps += 1;
        if self.observed.steps > self.limits.max_steps { Err(Error::TooLong) } else { Ok(()) }
    }

    pub fn doubt(&mut self) {
        self.doubted = true;
        self.observed.may_diverge = true;
    }

    /// Stops the run, or notes the fault and lets the caller go on with a stand-in value.
    pub fn raise(&mut self, fault: Fault) -> Result<(), Error> {
        if self.limits.stop_at_fault && !self.optional {
            return Err(Error::Fault(fault));
        }
        self.observed.must_fail |= !self.optional && !self.doubted;
        self.observed.faults.insert(fault);
        self.faults_raised += 1;
        self.doubted = true;
        Ok(())
    }
}

impl Limits {
    pub const FIRST_FAULT: Self = Self { max_steps: u64::MAX, stop_at_fault: true };
}

/// The roundings that a local's sums may lose. A scatter steered by data rounds at each step.
fn max_roundings(local: &Local) -> f64 {
    fn reads(expr: &Expr) -> bool {
        matches!(*expr.kind, ExprKind::Read(..)) || expr.children().into_iter().any(reads)
    }
    let by_data = |update: &Update| {
        update.subscripts.iter().chain(update.clauses.iter().flat_map(|c| c.exprs())).any(reads)
    };
    match &local.definition {
        Definition::Scatter { updates, .. } if updates.iter().any(by_data) => f64::INFINITY,
        _ => REDUCTION_ROUNDINGS,
    }
}

pub fn element_count(shape: &[usize]) -> Result<usize, Error> {
    let count = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
    if count <= MAX_ELEMENTS { Ok(count) } else { Err(Error::TooLong) }
}
