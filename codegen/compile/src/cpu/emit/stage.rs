//! The body of a stage: its nests' loops, around their writes.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::scope::{Opening, Scope};
use super::value::int;
use crate::cpu::schedule::BLOCK;
use crate::loops::carried::Carried;
use crate::loops::graph::{Node, Ty, Var};
use crate::loops::place::{Placer, by_guard};
use crate::loops::program::{Clause, Nest, Write};
use crate::loops::uses::Literal;

/// An open loop over the blocks of an index's range, and the bounds of the one at hand.
struct Block {
    var: Var,
    bounds: [TokenStream; 2],
    opening: Opening,
}

impl Emitter<'_, '_> {
    pub(super) fn nests(&mut self) {
        let stage = self.stage;
        // The tensors get the formula's names before any value can.
        let buffers = self.program.buffers_read(stage.roots(self.graph()));
        buffers
            .into_iter()
            .chain(stage.writes().map(|write| write.buffer))
            .for_each(|buffer| drop(self.view(buffer)));
        let blocks = self.open_blocks();
        let mut openings: Vec<Opening> = Vec::new();
        for (number, (nest, &lane)) in stage.nests.iter().zip(&stage.plan.nests).enumerate() {
            openings.drain(nest.shared..).rev().for_each(|opening| self.close(opening));
            for (position, &clause) in nest.clauses.iter().enumerate().skip(nest.shared) {
                openings.push(match clause {
                    Clause::If(condition) => {
                        self.load_for_all(&stage.nests[number..], position);
                        self.evaluate(condition);
                        self.open_branch((condition, true))
                    }
                    Clause::For(var, _) => {
                        let split = stage
                            .splits
                            .iter()
                            .position(|split| split.var == var && split.reductions.is_empty());
                        let block = blocks.iter().find(|block| block.var == var);
                        let bounds =
                            block.map_or_else(|| self.bounds(var, split), |it| it.bounds.clone());
                        self.open_loop(clause, bounds, lane == Some(var), self.scope().lane.clone())
                    }
                });
                self.scope_mut().carried = Carried::of(&stage.nests[number..], position);
            }
            if nest.shared < nest.clauses.len() {
                self.remember_previous_steps(nest);
            }
            self.writes(&nest.writes);
        }
        let openings = blocks.into_iter().map(|block| block.opening).chain(openings);
        openings.rev().for_each(|opening| self.close(opening));
    }

    /// Reads once, ahead of their tests, what the nests that branch off at `position` all take from arguments.
    fn load_for_all(&mut self, nests: &[Nest], position: usize) {
        let is_branch = |nest: &&Nest| nest.clauses[position..].iter().all(|it| it.var().is_none());
        let later = nests[1..].iter().take_while(|nest| nest.shared >= position);
        let branches: Vec<&Nest> = nests[..1].iter().chain(later).take_while(is_branch).collect();
        if branches.len() < 2 {
            return;
        }
        let graph = self.graph();
        let is_outside_loops = |id| graph.node(id).binders().is_empty();
        let parts = branches
            .iter()
            .map(|nest| graph.reachable_through(nest.roots(graph), is_outside_loops));
        for id in parts.reduce(|common, parts| &common & &parts).unwrap_or_default() {
            let Node::Load(buffer, _) = *self.graph().node(id) else { continue };
            if self.program.buffer(buffer).temp().is_none()
                && self.program.is_safe(id, self.scope().facts)
            {
                self.evaluate(id);
            }
        }
    }

    /// Opens the loops over single rows and over blocks, if the stage runs in those.
    fn open_blocks(&mut self) -> Vec<Block> {
        let Some(blocks) = &self.stage.blocks else { return Vec::new() };
        let rows = self.program.batch.map(|row| (row, 1, None));
        let open = |(var, length, split)| {
            let ([start, stop], length) = (self.bounds(var, split), int(length));
            let first = self.name(&format!("first_{}", self.graph().range(var).name));
            self.scopes.push(Scope::new(None, None, self.scope().facts));
            let opening =
                Opening::Loop(quote!(for #first in range(#start, #stop).step_by(#length)));
            Block {
                var,
                bounds: [quote!(#first), quote!(i64::min(#first + #length, #stop))],
                opening,
            }
        };
        rows.into_iter().chain([(blocks.var, BLOCK, Some(0))]).map(open).collect()
    }

    fn writes(&mut self, writes: &[Write]) {
        let groups = by_guard(writes, |write| self.guard(write));
        let mut roots = Vec::new();
        for (guard, writes) in &groups {
            let operands = writes.iter().flat_map(|write| self.operands_of(write));
            roots.extend(operands.map(|(id, uses)| {
                (id, guard.iter().fold(uses, |uses, &guard| uses.under(guard.0, guard)))
            }));
        }
        self.prepare(&roots);
        for (guard, writes) in groups {
            let opening = guard.map(|guard| self.open_branch(guard));
            self.prepare(
                &writes.iter().flat_map(|write| self.operands_of(write)).collect::<Vec<_>>(),
            );
            self.store_all(writes);
            opening.into_iter().for_each(|opening| self.close(opening));
        }
    }

    /// The test that a write's return is wanted, unless the stage runs only then.
    fn guard(&mut self, write: &Write) -> Option<Literal> {
        let is_implied = |output| self.stage.demand.wanted == Some([output].into());
        let output = write.only_for.filter(|&output| !is_implied(output))?;
        Some((self.program.graph.intern(Node::Wanted(output), Ty::Bool), true))
    }
}
