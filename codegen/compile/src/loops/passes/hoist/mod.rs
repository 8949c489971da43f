//! Stores the costly values that inlining would otherwise compute many times over.
//!
//! The emitter moves a value out of the inner loops that it does not depend on. This pass deals with the
//! rest: a value that ignores an *outer* loop, and a reduction that several loops need.

mod path;

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Prim;

use super::Target;
use crate::loops::graph::{BufferId, Graph, Node, NodeId, Operation, Ty, Var};
use crate::loops::program::{Clause, Nest, Program, Role, Write, blocks};
use crate::loops::prove::Prover;
use path::{Step, with_condition, wrap};

/// A value this costly is quicker to read back.
const WORTH_STORING: f64 = 10.0;

pub fn hoist(program: &mut Program, nests: Vec<Nest>, target: Target) -> Vec<Nest> {
    let mut hoister = Hoister {
        target,
        outside_a_loop: match target {
            Target::Cpu => outside_an_optional_loop(&program.graph, &nests),
            Target::Gpu => outside_a_loop(&program.graph, &nests),
        },
        loops_in_op: count_loops(&program.graph, &nests),
        loops_in_nest: HashMap::new(),
        program,
        output: Vec::new(),
        building: Vec::new(),
        loops_seen: 0,
        done: HashMap::new(),
        stored: HashMap::new(),
        tables: HashMap::new(),
    };
    for mut block in blocks(nests) {
        hoister.building = block.iter().flat_map(Nest::buffers_written).collect();
        block.iter_mut().for_each(|nest| hoister.visit_nest(nest));
        hoister.output.extend(block);
    }
    hoister.output
}

struct Hoister<'a, 'p> {
    program: &'a mut Program<'p>,
    target: Target,
    /// The reductions that a loop does not depend on, and yet would compute.
    outside_a_loop: BTreeSet<NodeId>,
    loops_in_op: HashMap<(NodeId, Var), usize>,
    loops_in_nest: HashMap<(NodeId, Var), usize>,
    output: Vec<Nest>,
    /// What the block at hand writes, and so no earlier nest can read.
    building: Vec<BufferId>,
    loops_seen: usize,
    done: HashMap<(NodeId, Vec<Step>), NodeId>,
    /// The load that stands for a node, by the conditions under which it was stored.
    stored: HashMap<(NodeId, Vec<NodeId>), NodeId>,
    /// The same for a table, which also has the path to its place.
    tables: HashMap<(NodeId, Vec<NodeId>, Vec<Step>), NodeId>,
}

impl Hoister<'_, '_> {
    fn visit_nest(&mut self, nest: &mut Nest) {
        self.loops_in_nest = count_loops(&self.program.graph, std::slice::from_ref(nest));
        let mut path = Vec::new();
        for clause in &mut nest.clauses {
            let step = self.step(*clause);
            if let Clause::If(condition) = clause {
                *condition = self.visit(*condition, &path);
            }
            path.push(step);
        }
        nest.writes.iter_mut().for_each(|write| write.map_nodes(|id| self.visit(id, &path)));
    }

    fn visit(&mut self, id: NodeId, path: &[Step]) -> NodeId {
        if !self.program.graph.traits(id).is_heavy {
            return id;
        }
        let mut path = path.to_vec();
        if self.program.is_safe(id, Prover::NOTHING) {
            path.retain(|step| step.var().is_some());
            path.truncate(self.home(id, &path).map_or(0, |home| home + 1));
        }
        let key = (id, path);
        if let Some(&done) = self.done.get(&key) {
            return done;
        }
        let result = self.store(id, &key.1).unwrap_or_else(|| self.descend(id, &key.1));
        self.program.graph.inherit_name(id, result);
        self.done.insert(key, result);
        result
    }

    fn descend(&mut self, id: NodeId, path: &[Step]) -> NodeId {
        let operands = match self.program.graph.node(id).clone() {
            Node::If(condition, then, otherwise) => {
                let opposite = self.program.graph.prim(Prim::Not, &[condition]);
                let [then, otherwise] =
                    [(then, condition), (otherwise, opposite)].map(|(branch, condition)| {
                        self.visit(branch, &with_condition(path, condition))
                    });
                vec![self.visit(condition, path), then, otherwise]
            }
            Node::Reduce { var, term, .. } => {
                let outside = self.without_idle_loops(id, path);
                let inside = self.with_loop(&outside, var);
                vec![self.visit(term, &inside)]
            }
            Node::Attempt(work) => vec![self.visit(work, &[path, &[Step::Unknown]].concat())],
            // The value's errors must not come before those of the check.
            Node::Then(first, value) => {
                vec![self.visit(first, path), self.visit(value, &[path, &[Step::Unknown]].concat())]
            }
            node => node.operands().into_iter().map(|operand| self.visit(operand, path)).collect(),
        };
        self.program.graph.with_operands(id, operands)
    }

    /// A read that stands for the node, if it is worth storing and can be.
    fn store(&mut self, id: NodeId, path: &[Step]) -> Option<NodeId> {
        let (graph, row) = (&self.program.graph, self.program.batch);
        let is_reduction = match graph.node(id) {
            Node::Reduce { var, .. } => Some(*var) != row,
            // Its sum may fuse it with an add.
            Node::Apply(Operation::Product, _) => return None,
            // Arithmetic is cheaper there than memory, and than one more launch.
            _ if self.target == Target::Gpu => return None,
            _ if matches!(graph.ty(id), Ty::Wide | Ty::Divisor) => return None,
            _ => false,
        };
        let free = graph.free(id).clone();
        let is_needed = |step: &Step| step.var().is_some_and(|var| free.contains(&var));
        let has_core_loop =
            |steps: &[Step]| steps.iter().any(|step| is_needed(step) && step.var() != row);
        if is_reduction && !has_core_loop(path) {
            return self.store_ahead(id, path, false);
        }
        if self.outside_a_loop.contains(&id)
            && let Some(read) = self.store_ahead(id, path, false)
        {
            return Some(read);
        }
        let (graph, home) = (&self.program.graph, self.home(id, path)?);
        let innermost = path[home].var()?;
        let is_shared = |counts: &HashMap<_, usize>| {
            is_reduction && counts.get(&(id, innermost)).is_some_and(|&loops| loops > 1)
        };
        let mut places: Vec<usize> =
            (0..home).filter(|&at| path[at].var().is_some() && !is_needed(&path[at])).collect();
        if !places.is_empty()
            && graph.cost(id, |node| graph.depends_on(node, innermost)) < WORTH_STORING
        {
            return None;
        }
        let first_gap = places.first().copied();
        if is_shared(&self.loops_in_nest) {
            places.push(home);
        }
        let is_worth_a_nest = !places.is_empty() || is_shared(&self.loops_in_op);
        let reduces = graph.traits(id).reduces;
        let has_tables = self.target == Target::Cpu;
        let prefers_nest =
            !has_tables || places.first().is_none_or(|&place| !has_core_loop(&path[..place]));
        if is_worth_a_nest
            && prefers_nest
            && let Some(read) = self.store_ahead(id, path, false)
        {
            return Some(read);
        }
        let mut places = places.into_iter().filter(|_| has_tables);
        if let Some(read) = places.next().and_then(|place| self.store_in_table(id, path, place)) {
            return Some(read);
        }
        // Computing a reduction again for each step of a loop costs a power more, so memory is worth a try.
        let stored = first_gap.filter(|_| reduces).and_then(|_| self.store_ahead(id, path, true));
        let otherwise = places.find_map(|place| self.store_in_table(id, path, place));
        let Some(stored) = stored else { return otherwise };
        let Node::Load(buffer, _) = *self.program.graph.node(stored) else {
            unreachable!("not a load")
        };
        let Some(condition) = self.program.temp_mut(buffer).only_if else { return Some(stored) };
        let otherwise = otherwise.unwrap_or_else(|| self.descend(id, path));
        Some(self.program.graph.choose(condition, stored, otherwise))
    }

    /// Computes every element in a nest of its own. If `may_be_large`, only calls that can afford it do.
    fn store_ahead(&mut self, id: NodeId, path: &[Step], may_be_large: bool) -> Option<NodeId> {
        let vars = self.needed_vars(id, path);
        let shape = self.shape_for(&vars)?;
        let core = &shape[usize::from(self.program.varies_by_row(id))..];
        let condition = match self.program.is_affordable(core) {
            true => self.program.graph.bool(true),
            false if may_be_large => self.program.affordable_if(core),
            false => return None,
        };
        let guards = self.guards(id, path, None)?;
        let reads = self.program.buffers_read(guards.iter().copied().chain([id]));
        if self.building.iter().any(|buffer| reads.contains(buffer)) {
            return None;
        }
        let key = (id, guards);
        if let Some(&read) = self.stored.get(&key) {
            return Some(read);
        }
        let loops: Vec<Step> = vars.iter().map(|&var| self.step(Clause::For(var, None))).collect();
        let value = self.guarded(id, loops, &key.1);
        let buffer = self.add_temp(id, shape, Role::Shared);
        let subscripts = self.program.indices(&vars);
        let mut nest = Nest::over(&vars, Write::store(buffer, subscripts.clone(), value));
        self.program.restrict(&mut nest, &[buffer], condition);
        self.output.push(nest);
        let read = self.program.load(buffer, subscripts);
        self.stored.insert(key, read);
        Some(read)
    }

    /// Computes the elements for the loops from `place` on, before those loops.
    fn store_in_table(&mut self, id: NodeId, path: &[Step], place: usize) -> Option<NodeId> {
        let (outside, inside) = path.split_at(place);
        let vars = self.needed_vars(id, inside);
        let has_rows = self.program.batch.is_some_and(|row| vars.contains(&row));
        let shape =
            self.shape_for(&vars).filter(|shape| !has_rows && self.program.is_affordable(shape))?;
        let key = (id, self.guards(id, path, Some(place))?, outside.to_vec());
        if let Some(&read) = self.tables.get(&key) {
            return Some(read);
        }
        // Of what leads to its first use, only conditions on the outer loops can be restated.
        let outer: BTreeSet<Var> = outside.iter().filter_map(Step::var).collect();
        let is_outer = |step: &&Step| matches!(step, Step::If(test) if self.program.graph.free(*test).is_subset(&outer));
        let start = outside
            .iter()
            .chain(inside.iter().filter(is_outer))
            .copied()
            .chain([Step::Unknown])
            .collect();
        let loops = vars.iter().fold(start, |path: Vec<Step>, &var| self.with_loop(&path, var));
        let element = self.guarded(id, loops, &key.1);
        let (buffer, subscripts) =
            (self.add_temp(id, shape, Role::Private), self.program.indices(&vars));
        let graph = &mut self.program.graph;
        let table = graph.intern(Node::Table { buffer, vars, element }, graph.ty(id));
        let read = graph.intern(Node::At(table, subscripts), graph.ty(id));
        self.tables.insert(key, read);
        Some(read)
    }

    fn shape_for(&mut self, vars: &[Var]) -> Option<Vec<NodeId>> {
        let program = &mut *self.program;
        let length = |&var: &Var| match program.batch {
            Some(row) if row == var => Some(program.graph.range(row).stop),
            _ => program.room_for(var).filter(|_| program.is_safe_range(var, Prover::NOTHING)),
        };
        vars.iter().map(length).collect()
    }

    fn add_temp(&mut self, id: NodeId, shape: Vec<NodeId>, role: Role) -> BufferId {
        let graph = &self.program.graph;
        let kind =
            if let Node::Reduce { fold, .. } = graph.node(id) { fold.name() } else { "part" };
        let name = graph.name(id).unwrap_or(kind).to_owned();
        self.program.add_temp(&name, graph.ty(id), shape, role)
    }

    fn guarded(&mut self, id: NodeId, mut path: Vec<Step>, guards: &[NodeId]) -> NodeId {
        let mut visited = Vec::new();
        for &guard in guards {
            visited.push(self.visit(guard, &path));
            path = with_condition(&path, guard);
        }
        let value = self.descend(id, &path);
        wrap(&mut self.program.graph, value, &visited)
    }
}

/// The reductions inside a loop that they do not depend on. Each of its threads would compute them.
fn outside_a_loop(graph: &Graph, nests: &[Nest]) -> BTreeSet<NodeId> {
    let reductions = |roots: Vec<NodeId>| {
        let nodes = graph.reachable_through(roots, |id| graph.traits(id).reduces).into_iter();
        nodes.filter_map(|id| match *graph.node(id) {
            Node::Reduce { var, term, .. } => Some((id, var, term)),
            _ => None,
        })
    };
    let all = reductions(nests.iter().flat_map(|nest| nest.roots(graph)).collect());
    let of_nests = nests.iter().filter_map(|nest| Some((nest.vars().last()?, nest.roots(graph))));
    let bodies = all.map(|(_, var, term)| (var, vec![term])).chain(of_nests);
    let outside = |(var, roots)| {
        reductions(roots).map(|found| found.0).filter(move |&id| !graph.depends_on(id, var))
    };
    bodies.flat_map(outside).collect()
}

/// The outermost reductions of a gradient that ignore its last loop. That would put off each of them until its
/// first use, in a pass of its own.
fn outside_an_optional_loop(graph: &Graph, nests: &[Nest]) -> BTreeSet<NodeId> {
    let is_reduction = |&id: &NodeId| matches!(graph.node(id), Node::Reduce { .. });
    let mut found = BTreeSet::new();
    for nest in nests.iter().filter(|nest| nest.writes.iter().all(|it| it.only_for.is_some())) {
        let Some(last) = nest.vars().last() else { continue };
        let roots = nest.roots(graph);
        let above = graph.reachable_through(roots.clone(), |id| !is_reduction(&id));
        let next = above.into_iter().flat_map(|id| graph.inputs(id)).chain(roots);
        found.extend(next.filter(is_reduction).filter(|&id| !graph.depends_on(id, last)));
    }
    found
}

/// For each reduction and variable, how many loops over that variable compute it.
fn count_loops(graph: &Graph, nests: &[Nest]) -> HashMap<(NodeId, Var), usize> {
    let mut bodies: HashMap<(&[Clause], Var), Vec<NodeId>> = HashMap::new();
    for nest in nests {
        nest.vars().for_each(|var| {
            bodies.entry((&nest.clauses, var)).or_default().extend(nest.roots(graph))
        });
    }
    let mut bodies: Vec<_> = bodies.into_iter().map(|((_, var), roots)| (var, roots)).collect();
    for id in graph.reachable(nests.iter().flat_map(|nest| nest.roots(graph))) {
        if let Node::Reduce { var, term, .. } = *graph.node(id) {
            bodies.push((var, vec![term]));
        }
    }
    let mut counts = HashMap::new();
    for (var, roots) in bodies {
        for id in graph
            .reachable_through(roots, |id| graph.depends_on(id, var) && graph.traits(id).reduces)
        {
            *counts.entry((id, var)).or_default() += 1;
        }
    }
    counts
}
