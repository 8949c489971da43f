//! Prints scheduled stages as Rust. Each is one function, generic over the vector and the storage type.
//!
//! A node is printed where it is first needed, but outside the loops that it does not depend on.

mod apart;
mod block;
mod branch;
mod compute;
mod flags;
mod lines;
mod memory;
mod module;
mod pairs;
mod place;
mod prefetch;
mod previous;
mod reduce;
mod scope;
mod stage;
mod value;
mod views;

use std::collections::BTreeMap;

pub use module::{Code, module, short_rows};
use proc_macro2::{Ident, TokenStream};
use quote::format_ident;

use super::schedule::Stage;
use crate::library::Names;
use crate::loops::graph::{BufferId, NodeId};
use crate::loops::place::{Placer, budget};
use crate::loops::program::Program;
use scope::Scope;

/// Names that generated functions use for other things.
const RESERVED: [&str; 7] = ["frame", "random", "measures", "measure", "vectors", "range", "gen"];

/// Prints one function.
struct Emitter<'a, 'p> {
    program: &'a mut Program<'p>,
    stage: &'a Stage,
    /// Outermost first. The function's own block is always there.
    scopes: Vec<Scope>,
    names: Names,
    views: BTreeMap<BufferId, views::View>,
    values_printed: usize,
    budget: usize,
    /// Whether to leave out the checks of integer division, since a stage will make them.
    is_trusting: bool,
    uses: FrameUses,
}

/// What a function asks of its frame, beyond the rows of a tile and their views.
#[derive(Clone, Copy, Default)]
struct FrameUses {
    any: bool,
    /// Whether it has a check that the prover could not drop.
    checks: bool,
}

impl<'a, 'p> Emitter<'a, 'p> {
    fn new(program: &'a mut Program<'p>, stage: &'a Stage) -> Self {
        let budget = budget(&program.graph, stage.roots(&program.graph));
        Self {
            program,
            stage,
            scopes: vec![Scope::root()],
            names: RESERVED.into_iter().collect(),
            views: BTreeMap::new(),
            values_printed: 0,
            budget,
            is_trusting: false,
            uses: FrameUses::default(),
        }
    }

    /// The frame, for any use that the kernel of one dense row cannot make of it.
    fn frame(&mut self) -> Ident {
        self.uses.any = true;
        format_ident!("frame")
    }

    /// The frame, for a call that can stop the kernel.
    fn checking_frame(&mut self) -> Ident {
        self.uses.checks = true;
        self.frame()
    }

    fn has_run_away(&self) -> bool {
        self.values_printed > self.budget
    }

    /// A new variable, as close to `wanted` as plain lower-case Rust allows.
    fn name(&mut self, wanted: &str) -> Ident {
        let letters =
            wanted.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_');
        let mut name = letters
            .collect::<String>()
            .trim_start_matches(|letter: char| !letter.is_alphabetic())
            .to_lowercase();
        if syn::parse_str::<Ident>(&name).is_err() {
            name.insert_str(0, "v_");
        }
        format_ident!("{}", self.names.fresh(&name))
    }

    fn name_for(&mut self, id: NodeId, otherwise: &str) -> Ident {
        let wanted = self.graph().name(id).unwrap_or(otherwise).to_owned();
        self.name(&wanted)
    }

    /// The function's body and what it needs, or None if it grew too large.
    fn finish(mut self) -> Option<(TokenStream, FrameUses)> {
        let mut body = self.declare_views();
        body.extend(self.scopes.pop()?.block.finish(quote::quote!(Ok(()))));
        (!self.has_run_away()).then_some((body, self.uses))
    }
}
