//! A graph that has been validated, with its ops found and the last use of each value known.

mod inputs;
mod liveness;
mod lower;
mod ops;

use std::sync::Mutex;

use opsmith_core::{Library, Op};
use opsmith_rows::RowKernel;
use opsmith_signature::DType;

use crate::model::{Arithmetic, Graph, Part};
use crate::nodes::reduce::Reduction;
use crate::run::Workspace;
use crate::{ErrorKind, Result, Value};
use inputs::Inputs;
pub(crate) use ops::prim;

/// A value's place in a workspace.
pub(crate) type Slot = usize;

/// A graph that is ready to run, at any sizes of its dynamic axes and from any number of threads.
pub struct Plan {
    pub(crate) inputs: Inputs,
    /// Its params are the inputs. Its results are the outputs, and then the values to write back.
    pub(crate) main: Block,
    /// The position of the input that each of those is for.
    pub(crate) writes: Vec<usize>,
    pub(crate) slot_count: usize,
    pub(crate) constants: Vec<(Slot, Value)>,
    pub(crate) step_count: usize,
    pub(crate) idle: Mutex<Vec<Workspace>>,
}

#[derive(Default)]
pub(crate) struct Block {
    /// The slots before this one are those of outer scopes.
    pub first_slot: Slot,
    pub params: Vec<Slot>,
    /// What this block does not read, and nothing after it does.
    pub dead_at_start: Vec<Slot>,
    pub steps: Vec<Step>,
    pub results: Vec<Slot>,
    pub dead_at_end: Vec<Slot>,
}

pub(crate) struct Step {
    pub action: Action,
    pub args: Vec<Slot>,
    pub outs: Vec<Slot>,
    /// The values that no later step reads.
    pub dead: Vec<Slot>,
    /// Its place among all steps, where a workspace keeps its binding.
    pub position: usize,
    pub tag: Option<u64>,
}

pub(crate) enum Action {
    Call {
        op: &'static Op,
        is_elementwise: bool,
        rows: Option<&'static RowKernel>,
    },
    Cast(DType),
    Reduce(Reduction),
    Reshape,
    Transpose(Vec<usize>),
    Broadcast,
    Index(Vec<Part>),
    SetItem(Vec<Part>),
    Concatenate(usize),
    Arange,
    Nonzero,
    Matmul,
    Size(usize),
    Item,
    Number(Arithmetic),
    Check(ErrorKind, String),
    If(Box<[Block; 2]>),
    /// With the initial values that only the first step of the loop needs.
    While(Box<Block>, Vec<Slot>),
}

impl Plan {
    /// Each library comes with its name. Several may share one, since fingerprints tell ops apart.
    pub fn new(graph: &Graph, libraries: &[(&str, &'static Library)]) -> Result<Self> {
        let mut plan = lower::lower(graph, libraries)?;
        liveness::mark(&mut plan);
        Ok(plan)
    }

    /// Whether the inputs have the graph's dtypes and axes. [`Self::run`] checks this too.
    pub fn accepts(&self, inputs: &[Value]) -> bool {
        self.inputs.fit(inputs)
    }

    /// The positions of the inputs that a run gives new values for.
    pub fn written_inputs(&self) -> &[usize] {
        &self.writes
    }
}
