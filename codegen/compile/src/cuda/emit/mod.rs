//! Prints one kernel's body as CUDA C++, and notes what its launcher must know of it.
//!
//! A check that fails jumps out of its thread's loops. Where a group's threads have gone separate ways,
//! they first meet again, so that none is left waiting at a barrier.

mod compute;
mod faults;
mod memory;
mod nests;
mod packs;
mod place;
mod reduce;
mod scope;

use std::collections::{BTreeMap, BTreeSet};

use super::measures::{Measure, Measures};
use super::schedule::Kernel;
use crate::loops::graph::{BufferId, NodeId, Origin, Ty, Var};
use crate::loops::place::budget;
use crate::loops::program::Program;
use faults::FaultSite;
pub use packs::Site;
use scope::Scope;

/// What all of an op's kernels have in common.
pub struct Shared {
    pub measures: Measures,
    /// The sums that each thread must add up by itself.
    serial: BTreeSet<Origin>,
    sites: Vec<FaultSite>,
    /// The sites whose errors are stored, for any kernel to raise.
    postponed: BTreeSet<usize>,
}

/// How threads share a sum: its variable, whether it is a lane loop, and whether it is cut into parts.
pub type Order = (Var, bool, bool);

#[derive(Default)]
pub struct Printed {
    /// Before, inside and after the loop over the kernel's tasks.
    pub prologue: Vec<String>,
    pub body: Vec<String>,
    pub epilogue: Vec<String>,
    /// Its parameters: the position of each measure with its type and name, and the name of each tensor.
    pub measures: BTreeMap<usize, (&'static str, String)>,
    pub tensors: BTreeMap<BufferId, String>,
    /// The words at the end of its parameter, in the launcher's order.
    pub extras: Vec<String>,
    pub lanes: BTreeSet<Var>,
    pub packs_rows: bool,
    pub sites: BTreeSet<Site>,
    /// The rows that it keeps, with their lane loop's variable.
    pub kept: Vec<(BufferId, Var)>,
    /// How many reductions it cuts into parts, and their variable.
    pub parted: Option<(usize, Var)>,
    /// None stands for one thread's order.
    pub orders: BTreeSet<(Origin, Option<Order>)>,
}

struct Emitter<'a, 'p> {
    program: &'a mut Program<'p>,
    kernel: &'a Kernel,
    shared: &'a mut Shared,
    printed: Printed,
    /// Outermost first.
    scopes: Vec<Scope>,
    is_flat: bool,
    names_used: usize,
    values_left: usize,
    /// The variables that stand for registers, locals and shares.
    held: BTreeMap<BufferId, String>,
    kept: Vec<((BufferId, Vec<NodeId>), String)>,
    has_loose_store: bool,
    fault_sites: BTreeSet<usize>,
    labels_used: BTreeSet<String>,
}

/// None if the code grows too large.
pub fn kernel(program: &mut Program, kernel: &Kernel, shared: &mut Shared) -> Option<Printed> {
    let is_flat = kernel.is_flat(program);
    let mut emitter = Emitter {
        values_left: budget(&program.graph, kernel.roots(program)),
        program,
        kernel,
        shared,
        printed: Printed::default(),
        scopes: vec![Scope::root(is_flat)],
        is_flat,
        names_used: 0,
        held: BTreeMap::new(),
        kept: Vec::new(),
        has_loose_store: false,
        fault_sites: BTreeSet::new(),
        labels_used: BTreeSet::new(),
    };
    emitter.whole_kernel();
    if emitter.has_loose_store {
        emitter.printed.sites.clear();
    }
    (emitter.values_left > 0).then_some(emitter.printed)
}

impl Shared {
    pub fn new(serial: BTreeSet<Origin>) -> Self {
        Self {
            measures: Measures::default(),
            serial,
            sites: Vec::new(),
            postponed: BTreeSet::new(),
        }
    }
}

impl Emitter<'_, '_> {
    /// A new variable. Its number keeps it apart from keywords, and its lower case from macros.
    fn name(&mut self, wanted: &str) -> String {
        let words = wanted.split(|letter: char| !letter.is_ascii_alphanumeric());
        let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let name = joined.trim_start_matches(|letter: char| !letter.is_alphabetic()).to_lowercase();
        self.names_used += 1;
        format!("{}_{}", if name.is_empty() { "v" } else { &name }, self.names_used)
    }

    fn name_for(&mut self, id: NodeId) -> String {
        let wanted = self.program.graph.name(id).unwrap_or("v").to_owned();
        self.name(&wanted)
    }

    /// A measure, as the kernel reads it.
    fn parameter(&mut self, measure: Measure, wanted: &str, ty: Ty) -> String {
        let position = self.shared.measures.position(measure);
        if !self.printed.measures.contains_key(&position) {
            let name = self.name(wanted);
            self.printed
                .measures
                .insert(position, (if ty == Ty::Wide { "double" } else { "i64" }, name));
        }
        let name = &self.printed.measures[&position].1;
        if ty == Ty::Bool { format!("bool(call.{name})") } else { format!("call.{name}") }
    }
}

fn type_name(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::Int => "i64",
        Ty::Wide => "double",
        Ty::Real => "Real",
        Ty::Divisor => "Divisor<Real>",
    }
}
