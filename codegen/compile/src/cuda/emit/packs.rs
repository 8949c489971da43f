//! Loops in which a thread takes a pack of neighbouring steps, and moves their elements together.

use std::collections::HashMap;

use opsmith_spec::model::Prim;

use super::{Emitter, type_name};
use crate::cuda::measures::is_from_host;
use crate::loops::access::Pattern;
use crate::loops::graph::{BufferId, Node, NodeId, Operation, Var};
use crate::loops::place::Placer;
use crate::loops::program::Write;
use crate::loops::prove::Facts;
use crate::loops::uses::Literal;

pub struct Packs {
    /// The variables for the thread's turns, the pack's first index, and the place within the pack.
    turns: String,
    first: String,
    element: String,
    loaded: HashMap<(NodeId, Vec<Literal>), String>,
    /// What follows each pack, and what follows the last.
    after_pack: Vec<String>,
    after_loop: Vec<String>,
}

/// As in the kernel crate.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub buffer: BufferId,
    pub axis: usize,
    pub multiples: Vec<NodeId>,
    pub is_store: bool,
}

/// An access whose elements are neighbours within a pack.
struct Along {
    /// That of the loop over the pack's elements.
    level: usize,
    site: Site,
    /// Its subscript less the loop's index.
    offset: NodeId,
    /// The branches around it that are the same for the whole pack, and what holds in them.
    guards: Vec<Literal>,
    facts: Facts,
    /// Whether there is no other branch.
    is_certain: bool,
}

impl Emitter<'_, '_> {
    /// Opens two scopes: one for the packs of `turns`, and one for their elements.
    pub(super) fn open_packs(
        &mut self,
        header: Option<String>,
        var: Var,
        turns: String,
        exit: Option<String>,
    ) {
        let (first, index, element) = (self.name("first"), self.index_name(var), self.name("k"));
        self.printed.packs_rows |= Some(var) == self.program.batch;
        let line = self.index_line(var, &first, &format!("{turns}.first()"));
        let scope = self.open(header);
        (scope.var, scope.thread.is_alone) = (Some(var), true);
        scope.thread.exit = exit.unwrap_or(scope.thread.exit.clone());
        self.push(line);
        let header = format!("for (int {element} = 0; {element} < WIDTH; ++{element})");
        self.open_with_index(Some(header), var, index.clone());
        self.push(format!("if ({element} >= {turns}.count()) break;"));
        self.push(format!("const auto {index} = {first} + {element};"));
        let (loaded, after_pack, after_loop) = Default::default();
        self.scope_mut().packs =
            Some(Packs { turns, first, element, loaded, after_pack, after_loop });
    }

    /// Ends both, and gives their code. `last` ends each pack.
    pub(super) fn close_packs(&mut self, last: Vec<String>) -> Vec<String> {
        let packs = self.scope_mut().packs.take().expect("packs are open");
        let elements = self.pop();
        self.push("#pragma unroll");
        self.scope_mut().lines.extend([elements, packs.after_pack, last].concat());
        [self.pop(), packs.after_loop].concat()
    }

    /// Opens a loop whose steps `threads` share, of which this is number `thread`. It gives the label
    /// at which a thread leaves it after an error.
    pub(super) fn open_lanes(&mut self, var: Var, [thread, threads]: [&str; 2]) -> String {
        let ([start, stop], turns, exit) =
            (self.bounds(var), self.name("turns"), self.name("stopped"));
        self.printed.lanes.insert(var);
        let header = format!(
            "for (Turns {turns}({start}, {stop}, {thread}, {threads}); {turns}.remain(); {turns}.advance())"
        );
        self.open_packs(Some(header), var, turns, Some(exit.clone()));
        exit
    }

    fn packs_at(&mut self, level: usize) -> &mut Packs {
        self.scopes[level].packs.as_mut().expect("packs are open")
    }

    pub(super) fn add_to_share(&mut self, buffer: BufferId, value: &str) {
        let packs =
            self.scopes.iter().find_map(|scope| scope.packs.as_ref()).expect("a share has lanes");
        let line = format!(
            "{}.at(group, {}, {}) += {value};",
            self.held[&buffer], packs.turns, packs.element
        );
        self.push(line);
    }

    pub(super) fn load_from_pack(
        &mut self,
        id: NodeId,
        buffer: BufferId,
        subscripts: &[NodeId],
    ) -> Option<String> {
        let along = self.along(buffer, subscripts, false)?;
        let may_go_ahead =
            along.is_certain || (self.are_safe(&along) && self.program.is_safe(id, along.facts));
        if !may_go_ahead {
            return None;
        }
        let packs = self.packs_at(along.level);
        let (turns, element) = (packs.turns.clone(), packs.element.clone());
        let mut prefixes =
            (0..=along.guards.len()).map(|length| (id, along.guards[..length].to_vec()));
        if let Some(name) = prefixes.find_map(|key| packs.loaded.get(&key)) {
            return Some(format!("{name}[{element}]"));
        }
        let (ty, name) =
            (type_name(self.graph().ty(id)), self.name(&self.program.buffer(buffer).name.clone()));
        let (method, leading) = match self.kept_row(&along, subscripts) {
            Some(row) => ("load_kept", format!("{row}, {turns}")),
            None => ("load_pack", format!("{turns}.count()")),
        };
        let first = self.packs_at(along.level).first.clone();
        self.at_level(along.level - 1, |this| {
            let is_guarded = !along.guards.is_empty();
            if is_guarded {
                this.push(format!("Pack<{ty}> {name}{{}};"));
            }
            along.guards.iter().for_each(|&guard| this.open_branch(guard));
            let place = this.pack_place(&along, subscripts, &first);
            let (tensor, axis) = (this.tensor(buffer), along.site.axis);
            let target = if is_guarded { name.clone() } else { format!("const auto {name}") };
            this.push(format!("{target} = {tensor}.{method}<{ty}, {axis}>({leading}, {place});"));
            along.guards.iter().for_each(|_| this.close());
        });
        self.packs_at(along.level).loaded.insert((id, along.guards), name.clone());
        self.printed.sites.insert(along.site);
        Some(format!("{name}[{element}]"))
    }

    pub(super) fn store_in_pack(&mut self, write: &Write, value: &str) -> bool {
        let Some(along) = self.along(write.buffer, &write.subscripts, true) else { return false };
        let facts = self.facts_at(along.level);
        let is_plain = along.is_certain
            && self.program.unproven_axes(write.buffer, &write.subscripts, facts).is_empty()
            && (write.subscripts.iter().copied().chain(along.guards.iter().map(|guard| guard.0)))
                .all(|id| self.program.is_safe(id, facts));
        if !is_plain {
            return false;
        }
        let (ty, name) = (
            type_name(self.graph().ty(write.value)),
            self.name(&self.program.buffer(write.buffer).name.clone()),
        );
        let packs = self.packs_at(along.level);
        let (turns, first, element) =
            (packs.turns.clone(), packs.first.clone(), packs.element.clone());
        let line = self.at_level(along.level - 1, |this| {
            this.push(format!("Pack<{ty}> {name}{{}};"));
            let tests: Vec<String> = along.guards.iter().map(|&guard| this.test(guard)).collect();
            let guard = if tests.is_empty() {
                String::new()
            } else {
                format!("if ({}) ", tests.join(" && "))
            };
            let (place, axis) =
                (this.pack_place(&along, &write.subscripts, &first), along.site.axis);
            format!(
                "{guard}{}.store_pack<{axis}>({name}, {turns}.count(), {place});",
                this.tensor(write.buffer)
            )
        });
        self.push(format!("{name}[{element}] = {value};"));
        self.packs_at(along.level).after_pack.push(line);
        self.printed.sites.insert(along.site);
        true
    }

    fn along(&mut self, buffer: BufferId, subscripts: &[NodeId], is_store: bool) -> Option<Along> {
        let level = self.scopes.iter().rposition(|scope| scope.packs.is_some())?;
        let (var, target) = (self.loop_at(level)?, self.program.buffer(buffer));
        let (axis, size) = target.innermost().map(|axis| (axis, target.shape[axis]))?;
        // A pack is read before its steps and written after them. Atomics are quickest side by side.
        let is_apart = !self.kernel.storage.exchanged.contains(&buffer)
            && target.temp().is_none_or(|temp| temp.ring.is_none())
            && !self.kernel.nests.iter().any(|nest| nest.folds());
        // A subscript can depend on the loop though its value does not change, as through a check.
        let moving = subscripts.iter().filter(|&&at| self.graph().depends_on(at, var)).count();
        if !is_apart
            || moving != 1
            || Pattern::of(self.graph(), subscripts, var) != Pattern::Along(axis)
        {
            return None;
        }
        let tests: Vec<Literal> =
            self.scopes[level + 1..].iter().map(|scope| scope.test).collect::<Option<_>>()?;
        let guards: Vec<Literal> =
            tests.iter().copied().filter(|test| !self.graph().depends_on(test.0, var)).collect();
        let start = self.facts_at(level);
        let facts =
            guards.iter().fold(start, |facts, &guard| self.program.assume_literal(facts, guard));
        let graph = &mut self.program.graph;
        let index = graph.index(var);
        let offset = graph.subtract(subscripts[axis], index);
        if graph.depends_on(offset, var)
            || graph.traits(offset).may_fail
            || !self.program.prover.is_in_range(graph, facts, subscripts[axis], size)
        {
            return None;
        }
        let site = Site { buffer, axis, multiples: self.multiples(var, offset)?, is_store };
        Some(Along { level, site, offset, is_certain: guards.len() == tests.len(), guards, facts })
    }

    /// What the host can test to learn that each pack starts at a multiple of its width.
    fn multiples(&mut self, var: Var, offset: NodeId) -> Option<Vec<NodeId>> {
        let graph = &mut self.program.graph;
        let first = graph.linear(&[(graph.range(var).start, 1), (offset, 1)], 0);
        let (terms, constant) = graph.terms(first);
        let (known, others): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| is_from_host(graph, term.0));
        let mut multiples = vec![graph.linear(&known, constant)];
        for (atom, scale) in others {
            let factor = match graph.node(atom) {
                Node::Apply(Operation::Prim(Prim::Mul), factors) => {
                    factors.iter().copied().find(|&it| is_from_host(graph, it))
                }
                _ => None,
            };
            multiples.push(match factor {
                Some(factor) => graph.linear(&[(factor, scale)], 0),
                None if scale % 2 == 0 => graph.int(scale),
                None => return None,
            });
        }
        multiples.retain(|&multiple| !graph.is_zero(multiple));
        let is_odd =
            |&multiple: &NodeId| graph.as_int(multiple).is_some_and(|value| value % 2 != 0);
        (!multiples.iter().any(is_odd)).then_some(multiples)
    }

    /// Whether the guards can be tested where no step would have reached them.
    fn are_safe(&mut self, along: &Along) -> bool {
        let mut facts = self.facts_at(along.level);
        along.guards.iter().all(|&guard| {
            let is_safe = self.program.is_safe(guard.0, facts);
            facts = self.program.assume_literal(facts, guard);
            is_safe
        })
    }

    /// The subscripts of a pack's first element.
    fn pack_place(&mut self, along: &Along, subscripts: &[NodeId], first: &str) -> String {
        let subscript = |axis| match axis == along.site.axis {
            true if self.graph().is_zero(along.offset) => first.to_owned(),
            true => format!("{first} + {}", self.evaluate(along.offset)),
            false => self.subscript(along.site.buffer, subscripts, axis),
        };
        (0..subscripts.len()).map(subscript).collect::<Vec<_>>().join(", ")
    }

    /// The variable that holds a row between the loops that read it.
    fn kept_row(&mut self, along: &Along, subscripts: &[NodeId]) -> Option<String> {
        let (key, var) = ((along.site.buffer, subscripts.to_vec()), self.loop_at(along.level)?);
        // A loop that was moved out of the grid, or is inside one that hides it, is not at one point.
        let (grid, mut loops) =
            (&self.kernel.grid, self.scopes.iter().filter_map(|scope| scope.var));
        let is_at_point = grid.iter().all(|&var| loops.next() == Some(var))
            && loops.all(|var| !grid.contains(&var));
        let graph = self.graph();
        let is_planned = graph.bounds(var).into_iter().all(|bound| is_from_host(graph, bound));
        if self.is_flat || !is_at_point || !is_planned || !self.kernel.storage.reread.contains(&key)
        {
            return None;
        }
        if !self.kept.iter().any(|kept| kept.0 == key) {
            let name = self.name(&format!("kept_{}", self.program.buffer(key.0).name));
            self.printed.kept.push((key.0, var));
            self.kept.push((key.clone(), name));
        }
        let name = self.kept.iter().find(|kept| kept.0 == key)?.1.clone();
        self.packs_at(along.level).after_loop.push(format!("{name}.end_loop();"));
        Some(name)
    }
}
