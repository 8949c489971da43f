//! The CUDA back end: a checked op in, CUDA source and a Rust launcher out.
//!
//! [`schedule`] cuts the loop nests into kernels, [`emit`] prints each, and [`launcher`] describes them
//! to the kernel crate's `cuda` module.

mod emit;
mod launcher;
mod measures;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};

use opsmith_spec::model::Op;
use opsmith_spec::{Diagnostic, with_deep_stack};

use crate::loops::graph::Origin;
use crate::loops::passes::Target;
use crate::loops::program::Program;
use crate::loops::{lower_whole, too_large};
use crate::ports;
use emit::{Order, Printed, Shared};
use schedule::Schedule;

pub struct Emitted {
    /// CUDA C++, which needs the kernel crate's prelude before it.
    pub source: String,
    /// A Rust module that defines `pub static ENTRY`.
    pub launcher: String,
}

/// The launcher finds the source beside it, as `{stem}.cu`.
pub fn emit(op: &Op, stem: &str) -> Result<Emitted, Diagnostic> {
    with_deep_stack(|| {
        let unfolded = ports::unfolded(op);
        let (mut program, nests) = lower_whole(&unfolded, Target::Gpu)?;
        let schedule = schedule::schedule(&mut program, nests);
        let (shared, printed) = print(&mut program, &schedule).ok_or_else(|| too_large(op))?;
        Ok(launcher::files(&mut program, &schedule, shared, &printed, stem, op))
    })
}

/// Every copy of a sum must give the same bits. So one that threads would add up in two different
/// orders is printed again, for each thread to add up by itself.
fn print(program: &mut Program, schedule: &Schedule) -> Option<(Shared, Vec<Printed>)> {
    let mut serial = BTreeSet::new();
    loop {
        let mut shared = Shared::new(serial.clone());
        let kernels = schedule.kernels.iter();
        let printed: Vec<Printed> = kernels
            .map(|kernel| emit::kernel(program, kernel, &mut shared))
            .collect::<Option<_>>()?;
        let disputed = schedule.runs().flat_map(|kernels| disputed(&printed, &kernels));
        let before = serial.len();
        serial.extend(disputed);
        if serial.len() == before {
            return Some((shared, printed));
        }
    }
}

fn disputed(printed: &[Printed], kernels: &[usize]) -> Vec<Origin> {
    let mut orders: BTreeMap<Origin, BTreeSet<Option<(usize, Order)>>> = BTreeMap::new();
    for &number in kernels {
        for &(origin, order) in &printed[number].orders {
            orders.entry(origin).or_default().insert(order.map(|order| (number, order)));
        }
    }
    orders.into_iter().filter(|(_, orders)| orders.len() > 1).map(|(origin, _)| origin).collect()
}
