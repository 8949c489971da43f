//! A kernel from its start to its end: the point of a task, and the nests that run there.

use super::{Emitter, type_name};
use crate::loops::carried::Carried;
use crate::loops::graph::{BufferId, Node, NodeId, Ty};
use crate::loops::place::{Placer, by_guard};
use crate::loops::program::{Clause, Nest, Storage, Write};
use crate::loops::uses::{Literal, Uses};

const SYNC: &str = "group.sync();";

/// How to end a clause.
enum Opened {
    Plain,
    /// A lane loop, its label, and whether a barrier follows it.
    Lanes(String, bool),
}

impl Emitter<'_, '_> {
    pub(super) fn whole_kernel(&mut self) {
        let kernel = self.kernel;
        self.scopes[0].facts =
            self.program.assume_literal(self.scopes[0].facts, (kernel.enabled, true));
        self.declare_shared_memory();
        let packs_points = kernel.packs_points(self.program);
        self.open_grid(packs_points);
        for &buffer in kernel.storage.registers.keys() {
            let register = self.program.buffer(buffer).clone();
            let name = self.name(&register.name);
            self.push(format!("{} {name}{{}};", type_name(register.ty)));
            self.held.insert(buffer, name);
        }
        self.nests();
        if !self.is_flat && !kernel.storage.locals.is_empty() {
            // The next point uses the same memory.
            self.push(SYNC);
        }
        if packs_points {
            let lines = self.close_packs(Vec::new());
            self.scope_mut().lines.extend(lines);
        }
        (0..self.level()).for_each(|_| self.close());
        for (_, name) in std::mem::take(&mut self.kept) {
            let offset = self.extra("offset");
            let place = on_chip(&offset);
            self.printed.body.push(format!("KeptRow {name}({place}, {offset} >= 0);"));
        }
        let lines = self.pop();
        self.printed.body.extend(lines);
        self.scopes.push(super::Scope::root(true));
        self.report();
    }

    /// A word at the end of the kernel's parameter.
    fn extra(&mut self, wanted: &str) -> String {
        let name = self.name(wanted);
        self.printed.extras.push(name.clone());
        format!("call.{name}")
    }

    fn declare_shared_memory(&mut self) {
        for (&buffer, &var) in &self.kernel.shares {
            let name = self.name(&self.program.buffer(buffer).name.clone());
            let ([offset, shares], [_, length]) =
                (["offset", "shares"].map(|it| self.extra(it)), self.bounds(var));
            let place = on_chip(&offset);
            self.printed
                .prologue
                .push(format!("const Share {name}(group, {place}, {shares} ? {length} : 0);"));
            self.printed.epilogue.push(format!("{name}.publish(group, (Real*){shares});"));
            self.held.insert(buffer, name);
        }
        for &buffer in self.kernel.storage.locals.keys() {
            let name = self.name(&self.program.buffer(buffer).name.clone());
            let (tensor, offset) = (self.tensor(buffer), self.extra("offset"));
            let place = on_chip(&offset);
            self.printed
                .prologue
                .push(format!("const auto {name} = {tensor}.moved_to({place}, {offset} >= 0);"));
            self.held.insert(buffer, name);
        }
    }

    fn open_grid(&mut self, packs_points: bool) {
        let (grid, mut number) = (&self.kernel.grid, "task");
        if !self.kernel.parted.is_empty() {
            self.push("Digits whole{task};");
            self.push("const u64 point = whole.take(call.grid.points), part = whole.rest;");
            number = "point";
        }
        if grid.len() > 1 {
            self.push(format!("Digits digits{{{number}}};"));
            number = "digits.rest";
        }
        let mut names = Vec::new();
        for (axis, &var) in grid.iter().enumerate().rev() {
            let ([start, stop], extent) = (self.bounds(var), self.program.graph.extent(var));
            let is_packed = packs_points && axis + 1 == grid.len();
            let digit = match axis {
                0 => number.to_owned(),
                _ if is_packed => {
                    format!("digits.take(u64({} + WIDTH - 1) / WIDTH)", self.value(extent))
                }
                _ => format!("digits.take({})", self.value(extent)),
            };
            let name = if is_packed { self.name("turns") } else { self.index_name(var) };
            self.push(match self.graph().is_zero(self.graph().range(var).start) {
                _ if is_packed => {
                    format!("const Turns {name}({start}, {stop}, {digit}, 0);")
                }
                true => self.index_line(var, &name, &digit),
                false => self.index_line(var, &name, &format!("{start} + {digit}")),
            });
            names.push((var, name, is_packed));
        }
        for (var, name, is_packed) in names.into_iter().rev() {
            if is_packed {
                self.open_packs(None, var, name, None)
            } else {
                self.open_with_index(None, var, name)
            }
        }
    }

    fn nests(&mut self) {
        let (nests, mut opened) = (&self.kernel.nests, Vec::new());
        for (number, (nest, &lane)) in nests.iter().zip(&self.kernel.lanes).enumerate() {
            opened.drain(nest.shared..).rev().for_each(|clause| self.close_clause(clause));
            for (position, &clause) in nest.clauses.iter().enumerate().skip(nest.shared) {
                opened.push(match clause {
                    Clause::For(var, _) if lane == Some(position) => {
                        let inside = nests[number + 1..]
                            .iter()
                            .take_while(|it| it.shared > position)
                            .count();
                        let syncs_after = self.sync_before(&nests[number..=number + inside]);
                        Opened::Lanes(
                            self.open_lanes(var, ["group.lane", "group.size"]),
                            syncs_after,
                        )
                    }
                    Clause::For(var, direction) => {
                        self.open_loop(var, direction);
                        self.scope_mut().carried = Carried::of(&nests[number..], position);
                        Opened::Plain
                    }
                    Clause::If(condition) => {
                        self.open_branch((condition, true));
                        Opened::Plain
                    }
                });
            }
            self.writes(nest);
        }
        opened.into_iter().rev().for_each(|clause| self.close_clause(clause));
    }

    fn close_clause(&mut self, clause: Opened) {
        let Opened::Lanes(exit, syncs) = clause else { return self.close() };
        let lines = [self.close_packs(Vec::new()), self.rejoin(&exit)].concat();
        self.scope_mut().lines.extend(lines);
        if syncs {
            self.push(SYNC);
        }
    }

    /// Prints the barrier that these nests' writes need before them, and says if they need one after.
    fn sync_before(&mut self, nests: &[Nest]) -> bool {
        if self.scope().thread.is_alone {
            return false;
        }
        let read = self.program.buffers_read(self.kernel.roots(self.program));
        // Another thread may have yet to read what is written over: an old step, or an argument.
        let replaces = |buffer: BufferId| match &self.program.buffer(buffer).storage {
            Storage::Temp(temp) => temp.ring.is_some() && nests.len() < self.kernel.nests.len(),
            Storage::Return(output) => {
                let mut pairs = self.program.signature.inplace.iter();
                pairs.any(|pair| pair.0 == *output && read.contains(&BufferId(pair.1.0)))
            }
            Storage::Arg(_) => false,
        };
        let written = || nests.iter().flat_map(Nest::buffers_written);
        let is_exchanged = written().any(|buffer| self.kernel.storage.exchanged.contains(&buffer));
        if written().any(replaces) {
            self.push(SYNC);
        }
        is_exchanged
    }

    fn writes(&mut self, nest: &Nest) {
        let groups = by_guard(&nest.writes, |write| self.guard(write));
        let roots = |writes: &[&Write]| {
            writes.iter().flat_map(|write| write.roots()).collect::<Vec<NodeId>>()
        };
        let all = groups.iter().flat_map(|(guard, writes)| {
            let uses = guard.iter().fold(Uses::always(), |uses, &guard| uses.under(guard.0, guard));
            roots(writes).into_iter().map(move |root| (root, uses.clone()))
        });
        self.prepare_uses(&all.collect::<Vec<_>>());
        let mut syncs_after = false;
        for (guard, writes) in groups {
            guard.into_iter().for_each(|guard| self.open_branch(guard));
            self.prepare(roots(&writes));
            syncs_after |= self.sync_before(std::slice::from_ref(nest));
            writes.into_iter().for_each(|write| self.store(write));
            guard.into_iter().for_each(|_| self.close());
        }
        if syncs_after {
            self.push(SYNC);
        }
    }

    /// The test that a write's return is wanted, unless that is known here.
    fn guard(&mut self, write: &Write) -> Option<Literal> {
        let guard = (self.program.graph.intern(Node::Wanted(write.only_for?), Ty::Bool), true);
        (!self.program.is_on_a_way(self.scope().facts, &[vec![guard]])).then_some(guard)
    }
}

/// The address of a part of the group's shared memory.
fn on_chip(offset: &str) -> String {
    format!("group.on_chip(call.grid.slab_bytes, {offset})")
}
