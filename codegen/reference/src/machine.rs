//! Runs a formula's statements over the batch.

use std::mem::replace;

use opsmith_signature::{DType, Signature};
use opsmith_spec::model::{
    Definition, Direction, Expr, ExprKind, Formula, Local, LocalId, Op, Scalar, Tensor, Update,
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
    doubted: bool,
    faults_raised: u64,
    formula: &'a Formula,
    limits: Limits,
    shapes: Vec<Vec<usize>>,
    max_roundings: Vec<f64>,
    /// The elements of each local that are known so far, for the current batch element.
    cells: Vec<Vec<Option<Cell>>>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_steps: u64,
    pub stop_at_fault: bool,
}

#[derive(Clone, Copy)]
struct Cell {
    number: Number,
    doubted: bool,
}

/// An element that updates add to.
#[derive(Clone, Copy, Default)]
struct Slot {
    sum: Sum,
    doubted: bool,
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
            let shape = self.local_shape(local)?;
            self.shapes.push(shape);
        }
        for element in 0..batch_len {
            self.element = element;
            for (at, arg) in self.signature.args.iter().enumerate() {
                if let (Some(ty), Some(array)) = (arg.tensor(), self.args[at].tensor()) {
                    self.arg_starts[at] = self.start_in(&array.shape, ty.axes.len(), element);
                }
            }
            for id in (0..locals.len()).map(LocalId) {
                self.statement(id, element, &mut results)?;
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

    fn local_shape(&mut self, local: &'a Local) -> Result<Vec<usize>, Error> {
        if local.returned.is_some_and(|id| self.binding.returns[id.0].is_none()) {
            return Ok(vec![0; local.shape.len()]);
        }
        let was_optional = self.optional;
        self.optional |= is_lazy(local);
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

    /// Where a batch element starts in a tensor that broadcasts over the batch.
    fn start_in(&self, shape: &[usize], core_rank: usize, mut element: usize) -> usize {
        let (batch_axes, core) = shape.split_at(shape.len() - core_rank);
        let (mut start, mut stride) = (0, core.iter().product::<usize>());
        for (&own, &whole) in batch_axes.iter().rev().zip(self.binding.batch.iter().rev()) {
            start += element % whole % own * stride;
            stride *= own;
            element /= whole;
        }
        start
    }

    /// Does what a statement asks for in one batch element, and adds it to `results` if it is a return.
    fn statement(
        &mut self,
        id: LocalId,
        element: usize,
        results: &mut [Vec<Slot>],
    ) -> Result<(), Error> {
        let local = &self.formula.locals[id.0];
        let len = element_count(&self.shapes[id.0])?;
        let mut destination = None;
        if let Some(returned) = local.returned {
            let Some((_, shape)) = &self.binding.returns[returned.0] else { return Ok(()) };
            let start = self.start_in(shape, local.shape.len(), element);
            destination = Some(&mut results[returned.0][start..start + len]);
        }
        self.observed.steps += len as u64;
        self.cells[id.0].clear();
        self.cells[id.0].resize(len, None);
        if let Definition::Scatter { updates, .. } = &local.definition {
            let mut own = Vec::new();
            let slots = destination.unwrap_or_else(|| {
                own.resize(len, Slot::default());
                &mut own
            });
            updates.iter().try_for_each(|update| self.scatter(id, update, slots))?;
            self.cells[id.0] = slots.iter().map(|slot| Some(self.total(id, slot))).collect();
        } else if !is_lazy(local) {
            for step in 0..len {
                let at = self.place_at_step(id, step);
                let cell = self.compute(id, at)?;
                self.cells[id.0][at] = Some(cell);
                if let Some(slots) = &mut destination {
                    slots[at].sum.add(cell.number);
                    slots[at].doubted = cell.doubted;
                }
            }
        }
        Ok(())
    }

    /// The element that comes at this step, when each index runs in its direction.
    fn place_at_step(&self, id: LocalId, mut step: usize) -> usize {
        let Definition::Recurrence { directions, .. } = &self.formula.locals[id.0].definition
        else {
            return step;
        };
        let (mut place, mut stride) = (0, 1);
        for (&length, direction) in self.shapes[id.0].iter().zip(directions).rev() {
            let descends = *direction == Some(Direction::Descending);
            place += stride * if descends { length - 1 - step % length } else { step % length };
            stride *= length;
            step /= length;
        }
        place
    }

    fn scatter(
        &mut self,
        id: LocalId,
        update: &'a Update,
        slots: &mut [Slot],
    ) -> Result<(), Error> {
        self.doubted = false;
        self.for_each(&update.clauses, &mut |machine| {
            let at = machine.locate(Tensor::Local(id), &update.subscripts)?;
            let cell = machine.evaluate_apart(&update.value)?;
            if let Some(at) = at {
                slots[at].sum.add(cell.number);
                slots[at].doubted |= cell.doubted;
            }
            Ok(())
        })?;
        if self.doubted {
            // An update could have gone anywhere.
            slots.iter_mut().for_each(|slot| slot.doubted = true);
        }
        self.doubted = false;
        Ok(())
    }

    pub fn read_local(&mut self, id: LocalId, at: usize) -> Result<Number, Error> {
        let cell = match self.cells[id.0][at] {
            Some(cell) => cell,
            None => {
                let local = &self.formula.locals[id.0];
                assert!(is_lazy(local), "{} is read ahead of its recurrence", local.name);
                let faults_before = self.faults_raised;
                let cell = self.compute(id, at)?;
                // A fault that this reader may skip must still reach the next.
                if self.faults_raised == faults_before || self.observed.must_fail {
                    self.cells[id.0][at] = Some(cell);
                }
                cell
            }
        };
        self.doubted |= cell.doubted;
        Ok(cell.number)
    }

    fn compute(&mut self, id: LocalId, mut at: usize) -> Result<Cell, Error> {
        let (Definition::Assign { indices, value } | Definition::Recurrence { indices, value, .. }) =
            &self.formula.locals[id.0].definition
        else {
            unreachable!("a scatter is computed whole");
        };
        let outer: Vec<_> = indices.iter().map(|index| self.indices[index.0]).collect();
        for (index, &length) in indices.iter().zip(&self.shapes[id.0]).rev() {
            self.indices[index.0] = (at % length) as i64;
            at /= length;
        }
        let cell = self.evaluate_apart(value);
        indices.iter().zip(outer).for_each(|(index, value)| self.indices[index.0] = value);
        cell
    }

    /// Evaluates a value whose doubt is its own, and not that of the expression around it.
    fn evaluate_apart(&mut self, value: &'a Expr) -> Result<Cell, Error> {
        let outer = (replace(&mut self.doubted, false), self.optional);
        self.optional |= outer.0;
        let cell = Cell { number: self.evaluate(value)?, doubted: self.doubted };
        (self.doubted, self.optional) = outer;
        Ok(cell)
    }

    fn total(&self, id: LocalId, slot: &Slot) -> Cell {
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
                    if dtype < self.binding.compute && matches!(self.branches, Branches::Free) {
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
        match tensor {
            Tensor::Local(id) => &self.shapes[id.0],
            Tensor::Arg(id) => {
                match (self.signature.args[id.0].tensor(), self.args[id.0].tensor()) {
                    (Some(ty), Some(array)) => &array.shape[array.shape.len() - ty.axes.len()..],
                    _ => panic!("{} is read while it is None", self.name(tensor)),
                }
            }
        }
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

/// Whether a local is only a name for its expression.
fn is_lazy(local: &Local) -> bool {
    local.returned.is_none() && matches!(local.definition, Definition::Assign { .. })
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

fn element_count(shape: &[usize]) -> Result<usize, Error> {
    let count = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
    if count <= MAX_ELEMENTS { Ok(count) } else { Err(Error::TooLong) }
}
