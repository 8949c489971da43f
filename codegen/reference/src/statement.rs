//! Does what the statements ask for, in one batch element.

use std::mem::replace;
use std::ops::Range;

use opsmith_spec::model::{Definition, Direction, Expr, LocalId, Reduction, Tensor, Update};

use crate::Error;
use crate::machine::{Cell, Machine, Slot, element_count};
use crate::number::Number;

impl<'a> Machine<'a> {
    /// Computes one local, or the members of a joint, and adds those that are returns to `results`.
    pub fn statements(
        &mut self,
        joint: Range<usize>,
        results: &mut [Vec<Slot>],
    ) -> Result<(), Error> {
        let mut whole = Vec::new();
        for id in joint.map(LocalId) {
            let Some(shape) = &self.shapes[id.0] else { continue };
            let (local, len) = (&self.formula.locals[id.0], element_count(shape)?);
            self.observed.steps += len as u64;
            self.cells[id.0].clear();
            self.cells[id.0].resize(len, None);
            if let Definition::Scatter { reduction, updates } = &local.definition {
                let mut own = Vec::new();
                let slots = self.destination(id, results).unwrap_or_else(|| {
                    own.resize(len, Slot::default());
                    &mut own
                });
                self.scatter(id, *reduction, updates, slots)?;
            } else if !self.is_lazy(local) && len > 0 {
                whole.push(id);
            }
        }
        let first_axis = |id: &LocalId| self.core_shape(Tensor::Local(*id)).first().copied();
        let steps = whole.first().and_then(first_axis).unwrap_or(1);
        for step in 0..steps {
            for &id in &whole {
                let per_step = self.cells[id.0].len() / steps;
                for turn in step * per_step..(step + 1) * per_step {
                    let at = self.place_at_step(id, turn);
                    self.cells[id.0][at] = Some(self.compute(id, at)?);
                }
            }
        }
        for id in whole {
            let slots = self.destination(id, results).unwrap_or_default();
            for (slot, cell) in slots.iter_mut().zip(self.cells[id.0].iter().flatten()) {
                slot.sum.add(cell.number);
                slot.doubted = cell.doubted;
            }
        }
        Ok(())
    }

    /// The current batch element's part of the result, if the local is one.
    fn destination<'r>(&self, id: LocalId, results: &'r mut [Vec<Slot>]) -> Option<&'r mut [Slot]> {
        let returned = self.formula.locals[id.0].returned?;
        let (_, shape) = self.binding.returns[returned.0].as_ref()?;
        let start = self.start_in(shape, self.signature.returns[returned.0].ty.axes.len());
        Some(&mut results[returned.0][start..start + self.cells[id.0].len()])
    }

    /// The element that comes at this step, when each index runs in its direction.
    fn place_at_step(&self, id: LocalId, mut step: usize) -> usize {
        let Definition::Recurrence { directions, .. } = &self.formula.locals[id.0].definition
        else {
            return step;
        };
        let (mut place, mut stride) = (0, 1);
        for (&length, direction) in self.core_shape(Tensor::Local(id)).iter().zip(directions).rev()
        {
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
        reduction: Reduction,
        updates: &'a [Update],
        slots: &mut [Slot],
    ) -> Result<(), Error> {
        let mut rivals =
            vec![Vec::new(); if reduction == Reduction::Sum { 0 } else { slots.len() }];
        for update in updates {
            self.doubted = false;
            self.for_each(&update.clauses, &mut |machine| {
                let at = machine.locate(Tensor::Local(id), &update.subscripts)?;
                let cell = machine.evaluate_apart(&update.value)?;
                if let Some(at) = at {
                    match reduction {
                        Reduction::Sum => slots[at].sum.add(cell.number),
                        _ => rivals[at].push(cell.number),
                    }
                    slots[at].doubted |= cell.doubted;
                }
                Ok(())
            })?;
            if self.doubted {
                // An update could have gone anywhere.
                slots.iter_mut().for_each(|slot| slot.doubted = true);
            }
        }
        self.doubted = false;
        for (at, slot) in slots.iter_mut().enumerate() {
            self.cells[id.0][at] = Some(match rivals.get(at) {
                Some(terms) => {
                    let number = self.reduce(reduction, self.formula.locals[id.0].ty, terms, &[]);
                    slot.sum.add(number);
                    Cell { number, doubted: slot.doubted }
                }
                None => self.total(id, slot),
            });
        }
        Ok(())
    }

    pub fn read_local(&mut self, id: LocalId, at: usize) -> Result<Number, Error> {
        let cell = match self.cells[id.0][at] {
            Some(cell) => cell,
            None => {
                let local = &self.formula.locals[id.0];
                assert!(self.is_lazy(local), "{} is read ahead of its recurrence", local.name);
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
        for (index, &length) in
            indices.iter().zip(self.shapes[id.0].as_deref().unwrap_or_default()).rev()
        {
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
}
