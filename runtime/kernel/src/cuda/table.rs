//! The static description of an op's CUDA kernels.
//!
//! Arguments, returns and temporaries are numbered in that order, as *slots*. Whatever depends on a
//! call's sizes and attributes is a position in its list of *measures*.

use super::{Inputs, Outcome};
use crate::Unfolding;
use crate::abi::DType;
use crate::driver::{Kind, Port};

pub struct Launcher {
    /// The kernels, each under `#if OPSMITH_KERNEL == its position`.
    pub source: &'static str,
    /// What turns the caller's tensors into these.
    pub unfolding: Option<&'static Unfolding>,
    pub args: &'static [Port],
    pub returns: &'static [Port],
    pub temps: &'static [Temp],
    pub kernels: &'static [Kernel],
    /// In the order in which they run.
    pub steps: &'static [Step],
    /// A bit for each return that the kernels can write straight over its `inplace` argument.
    pub overwrites: u64,
    /// The arguments that may stay on the host, but whose elements the formula reads, and what to say then.
    pub needed_on_device: &'static [(usize, &'static str)],
    /// For each usual call: its compute type, and then the dtype of each argument and return.
    pub usual: &'static [&'static [DType]],
    pub measure: fn(&Inputs) -> Outcome<Vec<u64>>,
}

pub struct Temp {
    pub kind: Kind,
    pub batched: bool,
    /// Measures, one for each core axis.
    pub shape: &'static [usize],
    /// A measure. Where it is false, the temporary has no elements.
    pub exists: usize,
    /// The subscript that is innermost in memory. The row's is 0, if it is batched.
    pub innermost: usize,
    pub zeroed: bool,
    /// The return that it is copied to. It takes that return's memory when it can.
    pub becomes: Option<usize>,
}

/// Kernels, and others that do the same work when those do not suit the call.
pub struct Step {
    pub first: &'static [usize],
    pub choice: Choice,
    pub otherwise: &'static [usize],
}

/// When a step runs its first kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Always,
    /// One kernel makes several passes over each row. That needs many rows, or short ones.
    IfRowsFit,
    /// The kernel adds with atomics, in any order.
    UnlessDeterministic,
}

pub struct Kernel {
    pub name: &'static str,
    /// A measure: whether the call needs it.
    pub enabled: usize,
    /// The measures that it takes as parameters.
    pub measures: &'static [usize],
    /// The slots that it takes as parameters.
    pub tensors: &'static [usize],
    /// Measures: the lengths of its grid's axes, outermost first.
    pub grid: &'static [usize],
    /// Whether a thread takes a pack of neighbouring points. Otherwise, a group takes one point.
    pub packs_points: bool,
    /// Whether it takes packs of rows.
    pub packs_rows: bool,
    /// Measures: roughly, the lengths of the loops that a group's threads share.
    pub lanes: &'static [usize],
    /// Whether those lengths are exact.
    pub knows_lanes: bool,
    /// Whether memory is best read with one thread for each point.
    pub prefers_single_threads: bool,
    /// A measure: roughly, the steps that one point takes.
    pub work: usize,
    /// How many reductions it can cut into parts, and the measure of their length.
    pub parted: Option<(usize, usize)>,
    /// Where it moves whole packs.
    pub sites: &'static [Site],
    /// The returns to which each group adds a share, with the measures of their lengths.
    pub shares: &'static [(usize, usize)],
    pub locals: &'static [Local],
    /// The arguments whose rows it reads more than once, with the measures of their lengths.
    pub kept: &'static [(usize, usize)],
    /// The temporary that it only copies to its return.
    pub copies: Option<usize>,
}

/// A load or store of neighbouring elements.
pub struct Site {
    pub slot: usize,
    /// The subscript that runs along them.
    pub axis: usize,
    /// Measures that must be multiples of a pack's width, for the first element to be aligned.
    pub multiples: &'static [usize],
    pub is_store: bool,
}

/// A temporary of which each point has a part to itself, and which no other kernel uses.
pub struct Local {
    pub slot: usize,
    /// The core axes of that part.
    pub axes: &'static [usize],
}

impl Launcher {
    pub(super) fn first_temp(&self) -> usize {
        self.args.len() + self.returns.len()
    }

    pub(super) fn temp(&self, slot: usize) -> Option<&Temp> {
        self.temps.get(slot.checked_sub(self.first_temp())?)
    }

    /// Whether a slot is batched, and how many core axes it has.
    pub(super) fn axes(&self, slot: usize) -> (bool, usize) {
        if let Some(temp) = self.temp(slot) {
            return (temp.batched, temp.shape.len());
        }
        match self.args.get(slot).unwrap_or_else(|| &self.returns[slot - self.args.len()]) {
            Port::Attribute => (false, 0),
            Port::Plain(core) => (false, *core),
            Port::Batched(core) => (true, *core),
        }
    }
}
