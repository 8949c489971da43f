//! Runs a plan, node by node. Large elementwise nodes wait in a [`Chain`], and then run together.

mod binding;
mod blocks;
mod chain;
mod in_place;
mod machine;
mod rows;
mod undo;

use opsmith_core::{Caller, Standalone};

use crate::error::fail;
use crate::memory::Pool;
use crate::{DType, Plan, Result, Tensor, Value};
pub(crate) use binding::{Args, Binding};
use chain::Chain;
use machine::Machine;
pub(crate) use machine::Values;
use rows::RowCall;
use undo::Undo;

/// From this many elements on, work is worth letting go of a lock for.
const LONG_WORK: i64 = 1 << 15;
/// The bytes of a copy that repay one more thread.
const THREAD_BYTES: usize = 1 << 19;

/// Whoever runs a graph.
pub trait Host: Caller {
    /// Asked now and then in a long loop, after [`Caller::begin_long_work`]. True ends the run.
    fn is_interrupted(&mut self) -> bool {
        false
    }
}

impl Host for Standalone {}

/// What a run gives. Each tensor is row-major, and shares its memory with no other.
#[derive(Debug)]
pub struct Outcome {
    pub outputs: Vec<Value>,
    /// The new value of each of [`Plan::written_inputs`], with that input's dtype and shape.
    pub writes: Vec<Tensor>,
}

/// What one run at a time may use, and what it leaves for the next.
pub(crate) struct Workspace {
    slots: Vec<Value>,
    /// By the position of a step.
    bindings: Vec<Option<Box<Binding>>>,
    pool: Pool,
}

// SAFETY: a binding's pointers into arguments are replaced before each use.
unsafe impl Send for Workspace {}

/// What a node may use.
pub(crate) struct Context<'a> {
    pub pool: &'a mut Pool,
    pub host: &'a mut dyn Host,
    pub undo: Undo,
}

impl Plan {
    /// It changes no input. A failed node's tag is in the error.
    pub fn run(&self, inputs: &[Value], host: &mut dyn Host) -> Result<Outcome> {
        self.inputs.check(inputs)?;
        self.with_workspace(|Workspace { slots, bindings, pool }| {
            let mut context = Context { pool, host, undo: Undo::default() };
            self.run_in(slots, bindings, &mut context, inputs, inputs.iter().cloned())
        })
    }

    #[inline]
    fn with_workspace<T>(&self, work: impl FnOnce(&mut Workspace) -> Result<T>) -> Result<T> {
        // Waiting for the lock could be for ever, in the child of a `fork`.
        let idle = self.idle.try_lock().ok().and_then(|mut idle| idle.pop());
        let mut workspace = idle.unwrap_or_else(|| Workspace::new(self));
        // An error drops the workspace, with the values in it.
        let result = work(&mut workspace)?;
        workspace.pool.trim();
        if let Ok(mut idle) = self.idle.try_lock() {
            idle.push(workspace);
        }
        Ok(result)
    }

    /// The graph reads `given`, which are the `inputs` or stand for them.
    fn run_in(
        &self,
        slots: &mut [Value],
        bindings: &mut [Option<Box<Binding>>],
        context: &mut Context,
        inputs: &[Value],
        given: impl Iterator<Item = Value>,
    ) -> Result<Outcome> {
        let mut machine = Machine { slots, bindings, context, chain: Chain::default() };
        let mut outputs = Vec::with_capacity(self.main.results.len());
        machine.assign(&self.main.params, given);
        let finished = machine.block(&self.main, &mut outputs);
        // What waits in the chain came before any node that failed.
        machine.chain.run(machine.context).and(finished)?;
        drop(machine);

        let count = outputs.len() - self.writes.len();
        for output in &mut outputs[..count] {
            if let Value::Tensor(tensor) = output {
                context.make_fresh(tensor)?;
            }
        }
        let mut writes = Vec::new();
        for (value, &input) in outputs.drain(count..).zip(&self.writes) {
            let old = inputs[input].tensor()?;
            let mut new = match value {
                Value::Tensor(new) if (new.dtype, &new.shape) == (old.dtype, &old.shape) => new,
                new => {
                    let (name, new) = (self.inputs.name(input), new.describe());
                    fail!(Value, "the graph writes {new} into {name}, which is {old:?}")
                }
            };
            if !(new.is_lent() && new.data() == old.data() && new.has_layout_of(old)) {
                context.make_fresh(&mut new)?;
            }
            writes.push(new);
        }
        Ok(Outcome { outputs, writes })
    }
}

impl Workspace {
    fn new(plan: &Plan) -> Self {
        let mut slots = vec![Value::None; plan.slot_count];
        plan.constants.iter().for_each(|(slot, value)| slots[*slot] = value.clone());
        let bindings = (0..plan.step_count).map(|_| None).collect();
        Self { slots, bindings, pool: Pool::default() }
    }
}

impl Context<'_> {
    /// Comes before work on so many elements.
    #[inline]
    pub fn announce(&mut self, elements: i64) {
        if elements >= LONG_WORK {
            self.host.begin_long_work();
        }
    }

    /// A fresh, row-major copy.
    pub fn copy(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.converted(tensor, tensor.dtype)
    }

    pub fn cast(&mut self, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
        if tensor.dtype == dtype { Ok(tensor.clone()) } else { self.converted(tensor, dtype) }
    }

    fn converted(&mut self, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
        let copy = Tensor::empty(self.pool, dtype, &tensor.shape)?;
        // SAFETY: the copy is fresh.
        unsafe { self.copy_into(tensor, &copy) };
        Ok(copy)
    }

    /// [`Tensor::copy_to`], on several threads if that repays them.
    ///
    /// # Safety
    /// As for that. No two elements of the destination may coincide.
    pub unsafe fn copy_into(&mut self, source: &Tensor, destination: &Tensor) {
        self.announce(source.count());
        let most = destination.bytes() / THREAD_BYTES;
        let Some(axis) = source.shape.iter().position(|&length| length > 1).filter(|_| most > 1)
        else {
            // SAFETY: the caller's promise.
            return unsafe { source.copy_to(destination) };
        };
        let length = source.shape[axis] as usize;
        let share = length.div_ceil(self.host.threads().min(most));
        self.host.run_workers(length.div_ceil(share), &|worker| {
            let [source, destination] = [source, destination].map(|whole| {
                let mut part = whole.clone();
                part.shape[axis] = share.min(length - worker * share) as i64;
                part.offset += (worker * share) as i64 * part.strides[axis];
                part
            });
            // SAFETY: the caller's promise, and each worker has its own part.
            unsafe { source.copy_to(&destination) };
        });
    }

    fn make_fresh(&mut self, tensor: &mut Tensor) -> Result<()> {
        // A small view would keep all of a large buffer alive.
        let fills = |bytes| tensor.bytes().max(64) * 2 > bytes;
        let fills_buffer = tensor.buffer.as_ref().is_some_and(|buffer| fills(buffer.bytes));
        if tensor.is_lent() || !(fills_buffer && tensor.is_exclusive() && tensor.is_row_major()) {
            *tensor = self.copy(tensor)?;
        }
        Ok(())
    }
}
