//! The static description of a generated kernel.
//!
//! Arguments, returns and temporaries are numbered in that order, as *slots*. A batched slot has one
//! leading axis, for the rows of a tile.

use super::{Frame, Measures, Outcome, Variants};
use crate::Unfolding;
use crate::abi::DType;

pub struct Kernel {
    /// What turns the caller's tensors into these.
    pub unfolding: Option<&'static Unfolding>,
    pub args: &'static [Port],
    pub returns: &'static [Port],
    pub temps: &'static [Temp],
    /// In the order in which they run.
    pub stages: &'static [Stage],
    /// A bit for each return that the stages can write straight over its `inplace` argument.
    pub overwrites: u64,
    /// Reports each temporary's shape and each stage's extent.
    pub measure: fn(&Frame, &mut Measures) -> Outcome,
}

/// A second form of a kernel, whose lanes are the rows of a tile. It computes in float32, on x86 vectors.
pub struct ShortRows {
    pub kernel: &'static Kernel,
    /// The slots that it wants as float32, with their rows side by side. Each has one core axis.
    pub packed: &'static [usize],
}

/// An argument or a return. A tensor has its number of core axes.
#[derive(Clone, Copy)]
pub enum Port {
    Attribute,
    Plain(usize),
    Batched(usize),
}

pub struct Temp {
    pub kind: Kind,
    pub scope: Scope,
    /// Its axes in memory, outermost first.
    pub order: &'static [usize],
    /// The return that it is copied to or summed into. It takes that return's memory when it can.
    pub becomes: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    /// The compute type.
    Real,
    /// float64.
    Wide,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Call,
    /// Batched, and kept from one stage of a tile to the next.
    Tile,
    /// Private to one run of one stage.
    Worker,
    /// A sum over the batch, which starts at zero. Flushing it to float64 keeps it accurate.
    Total {
        flushed: bool,
    },
}

pub struct Stage {
    pub variants: Variants,
    /// Whether it runs for each tile, or once before them.
    pub per_tile: bool,
    /// Whether it has loops of its own inside vectors of rows, and so wants full vectors.
    pub across_rows: bool,
    /// At most three, best first. At most one has folds.
    pub splits: &'static [Split],
    /// What its dense variants assume.
    pub needs: &'static [Need],
    /// The temporary that it only copies out.
    pub copies: Option<usize>,
}

/// A way for threads to share a stage: each takes a range of one index.
#[derive(Clone, Copy)]
pub struct Split {
    /// A range is a multiple of this.
    pub step: i64,
    /// Whether each range runs outer loops again, so that few ranges are best.
    pub is_inner: bool,
    /// Each range writes its own copy of these temporaries, and the copies are then folded. With none,
    /// the ranges write different elements.
    pub folded: &'static [(usize, Fold)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Prod,
    Max,
    Min,
}

#[derive(Clone, Copy)]
pub struct Need {
    pub slot: usize,
    /// None stands for the variant's own storage type.
    pub dtype: Option<DType>,
    /// Whether the last axis must have unit stride.
    pub dense: bool,
}

impl Kernel {
    pub(super) fn return_slot(&self, index: usize) -> usize {
        self.args.len() + index
    }

    pub(super) fn temp_slot(&self, index: usize) -> usize {
        self.args.len() + self.returns.len() + index
    }

    /// The first of two slots that the driver keeps for a return, after the kernel's own.
    pub(super) fn spare_slot(&self, index: usize) -> usize {
        self.temp_slot(self.temps.len()) + 2 * index
    }
}

impl Kind {
    pub(crate) fn dtype(self, compute: DType) -> DType {
        match self {
            Self::Bool => DType::Bool,
            Self::Int => DType::Int64,
            Self::Real => compute,
            Self::Wide => DType::Float64,
        }
    }
}
