//! Takes the steps of a plan in order.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::{Args, Binding, Chain, Context};
use crate::error::fail;
use crate::nodes::{create, index, matmul, views};
use crate::plan::{Action, Block, Slot, Step};
use crate::{Error, Number, Result, Tensor, Value};

/// A loop that has run for this long is long work, and asks this often whether to stop.
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Machine<'a, 'b> {
    pub slots: &'a mut [Value],
    pub bindings: &'a mut [Option<Box<Binding>>],
    pub context: &'a mut Context<'b>,
    pub chain: Chain,
}

pub(crate) type Values = SmallVec<[Value; 4]>;

impl Machine<'_, '_> {
    /// Its params must have been assigned.
    pub fn block(&mut self, block: &Block, results: &mut impl Extend<Value>) -> Result<()> {
        self.release(&block.dead_at_start);
        for step in &block.steps {
            self.step(step).map_err(|error| error.at(step.tag))?;
            self.release(&step.dead);
        }
        results.extend(block.results.iter().map(|&slot| self.slots[slot].clone()));
        self.release(&block.dead_at_end);
        Ok(())
    }

    pub fn assign(&mut self, slots: &[Slot], values: impl IntoIterator<Item = Value>) {
        slots.iter().zip(values).for_each(|(&slot, value)| self.slots[slot] = value);
    }

    /// A dead tensor keeps its layout, for [`Value::revive`].
    #[inline]
    fn release(&mut self, slots: &[Slot]) {
        for &slot in slots {
            if let Value::Tensor(Tensor { buffer, .. }) = &mut self.slots[slot]
                && let Some(buffer) = buffer.take()
            {
                self.context.pool.give(buffer);
            }
        }
    }

    #[inline]
    fn step(&mut self, step: &Step) -> Result<()> {
        match &step.action {
            Action::If(branches) => {
                let holds = self.chain.is_true(self.context, &self.slots[step.args[0]])?;
                let branch = &branches[usize::from(!holds)];
                let mut results = Values::new();
                self.block(branch, &mut results)?;
                self.assign(&step.outs, results);
                Ok(())
            }
            Action::While(body, initial) => self.repeat(step, body, initial),
            Action::Check(kind, message) => {
                let holds = self.chain.is_true(self.context, &self.slots[step.args[0]])?;
                if holds { Ok(()) } else { Err(Error::new(*kind, message.clone())) }
            }
            Action::SetItem(key) => {
                self.chain.run(self.context)?;
                let target = self.slots[step.args[0]].tensor()?.clone();
                let rest = step.args[1..].iter().map(|&slot| self.slots[slot].clone()).collect();
                // The target is written in place if this leaves it the only user of its memory.
                self.release(&step.dead);
                self.slots[step.outs[0]] = index::set(self.context, target, key, rest)?.into();
                Ok(())
            }
            _ => self.compute(step),
        }
    }

    fn repeat(&mut self, step: &Step, body: &Block, initial: &[Slot]) -> Result<()> {
        let mut state: Values = step.args.iter().map(|&slot| self.slots[slot].clone()).collect();
        self.release(initial);
        let mut polled = Instant::now();
        loop {
            let goes_on = self.chain.is_true(self.context, &state[0])?;
            self.assign(if goes_on { &body.params } else { &step.outs }, state.drain(1..));
            if !goes_on {
                return Ok(());
            }
            state.clear();
            self.block(body, &mut state)?;
            if polled.elapsed() > POLL {
                self.context.host.begin_long_work();
                if self.context.host.is_interrupted() {
                    fail!(Interrupt, "the run was interrupted");
                }
                polled = Instant::now();
            }
        }
    }

    #[inline]
    fn compute(&mut self, step: &Step) -> Result<()> {
        // A step's outs are adjacent, and come after all that it reads.
        let (earlier, outs) = self.slots.split_at_mut(step.outs[0]);
        let (context, chain) = (&mut *self.context, &mut self.chain);
        let binding = &mut self.bindings[step.position];
        let args: SmallVec<[&Value; 6]> = step.args.iter().map(|&slot| &earlier[slot]).collect();
        if !chain.is_empty() && must_wait(&step.action, &args) {
            chain.run(context)?;
        }
        if matches!(step.action, Action::Reduce(_) | Action::Matmul)
            && let Some(shortcut) = Binding::shortcut(binding, &args)
        {
            return shortcut.run(context, &args, &mut outs[..1]);
        }
        outs[0] = match &step.action {
            &Action::Call { op, is_elementwise, rows } => {
                let (binding, outs) =
                    (Binding::get(binding, op, rows, &args)?, &mut outs[..step.outs.len()]);
                return match binding.elements {
                    Chain::FEWEST_ELEMENTS.. if is_elementwise => {
                        chain.push_call(context, binding, rows, &args, outs, step.tag)
                    }
                    _ => binding.run(context, &args, outs),
                };
            }
            &Action::Cast(dtype) => match args[0] {
                Value::Tensor(x) if x.dtype != dtype && x.count() >= Chain::FEWEST_ELEMENTS => {
                    chain.push_cast(context, x, dtype, step.tag)?
                }
                Value::Tensor(x) => context.cast(x, dtype)?,
                number => Tensor::scalar(context.pool, dtype, number.number()?)?,
            }
            .into(),
            Action::Reduce(reduction) => reduction.run(context, binding, args[0].tensor()?)?.into(),
            Action::Reshape => {
                views::reshape(context, args[0].tensor()?, views::sizes(&args[1..])?)?.into()
            }
            Action::Transpose(axes) => views::transpose(args[0].tensor()?, axes)?.into(),
            Action::Broadcast => {
                views::broadcast(args[0].tensor()?, &views::sizes(&args[1..])?)?.into()
            }
            Action::Index(key) => index::get(context, args[0].tensor()?, key, &args[1..])?.into(),
            &Action::Concatenate(axis) => create::concatenate(context, &args, axis)?.into(),
            Action::Arange => create::arange(context, &args)?.into(),
            Action::Nonzero => {
                return create::nonzero(context, args[0].tensor()?, &mut outs[..step.outs.len()]);
            }
            Action::Matmul => {
                matmul::matmul(context, binding, args[0].tensor()?, args[1].tensor()?)?.into()
            }
            &Action::Size(axis) => Number::Int(views::size(args[0].tensor()?, axis)?).into(),
            Action::Item => args[0].item()?.into(),
            Action::Number(operator) => {
                operator.apply(args[0].number()?, args[args.len() - 1].number()?)?.into()
            }
            Action::SetItem(_) | Action::Check(..) | Action::If(_) | Action::While(..) => {
                unreachable!("`step` takes these")
            }
        };
        Ok(())
    }
}

/// Whether the chain must run before a step: because that reads one of its results, or because the
/// chain would otherwise keep its own arguments alive while more large tensors are made.
fn must_wait(action: &Action, args: &Args) -> bool {
    // A chain takes these as they are, and settles for itself whether it must run first.
    let can_join =
        |arg: &Value| matches!(arg, Value::Tensor(it) if it.count() >= Chain::FEWEST_ELEMENTS);
    let is_empty = |arg: &&Value| matches!(arg, Value::Tensor(it) if it.count() == 0);
    match action {
        Action::Call { is_elementwise: true, .. } | Action::Cast(_) => {
            args.iter().any(|arg| arg.is_pending() && (!can_join(arg) || args.iter().any(is_empty)))
        }
        Action::Size(_) | Action::Transpose(_) => false,
        Action::Broadcast => args[1..].iter().any(|arg| arg.is_pending()),
        Action::Item | Action::Number(_) => args.iter().any(|arg| arg.is_pending()),
        Action::Index(_) | Action::Reshape => {
            args[0].is_pending() || args[1..].iter().any(|arg| matches!(arg, Value::Tensor(_)))
        }
        _ => true,
    }
}
