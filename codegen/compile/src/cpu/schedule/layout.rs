//! Lays buffers out so that the lanes of vectors are neighbours in memory.
//!
//! The lanes are first chosen as if every layout were the best. Each temporary then gets the layout that
//! most of its accesses want, and an argument that is read many times across its rows gets a transposed copy.
//! Where data picks the elements, only a call's sizes tell whether they are read many times.

use std::collections::{BTreeMap, BTreeSet};

use opsmith_spec::model::Prim;

use super::Stage;
use super::cost::{Costs, LANES, Open, Rows, accesses};
use super::lanes::choose;
use super::loops::{Loop, Loops};
use crate::loops::access::Pattern;
use crate::loops::graph::{BufferId, Node, NodeId, Ty, Var};
use crate::loops::passes;
use crate::loops::program::{Nest, Program, Role, Storage, Write};

pub fn choose_layouts(program: &mut Program, stages: &mut Vec<Stage>) {
    let mut votes: BTreeMap<BufferId, BTreeMap<usize, f64>> = BTreeMap::new();
    for wish in stages.iter().flat_map(|stage| wishes(program, stage, Open::Everything)) {
        *votes.entry(wish.buffer).or_default().entry(wish.innermost).or_default() += wish.runs;
    }
    for (buffer, votes) in votes {
        if program.buffer(buffer).temp().is_some() {
            let winner = votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
            program.temp_mut(buffer).innermost = winner.map(|vote| vote.0);
            part_from_return(program, stages, buffer);
        }
    }

    let (mut copies, mut copying) = (BTreeMap::new(), Vec::new());
    for stage in stages.iter_mut() {
        let mut crossing = wishes(program, stage, Open::Arguments);
        crossing.retain(|wish| Some(wish.innermost) != program.buffer(wish.buffer).innermost());
        let mut replacements = Vec::new();
        for wish in &crossing {
            let Some(load) = wish.load else { continue };
            let (arg, axis) = (wish.buffer, wish.innermost);
            let alike =
                crossing.iter().filter(|other| (other.buffer, other.innermost) == (arg, axis));
            let condition = is_read_enough(program, arg, alike);
            let copy = *copies.entry((arg, axis, condition)).or_insert_with(|| {
                let nest = transposed_copy(program, arg, axis, condition);
                let copy = nest.writes[0].buffer;
                copying.push(Stage::from(passes::Stage::new(program, vec![nest])));
                copy
            });
            let graph = &mut program.graph;
            let copied =
                graph.intern(Node::Load(copy, graph.node(load).operands()), graph.ty(load));
            replacements.push((load, graph.choose(condition, copied, load)));
        }
        stage.replace(&mut program.graph, replacements);
    }
    stages.splice(0..0, copying);
}

/// A draft in another order than its return needs memory of its own.
pub(super) fn part_from_return(program: &mut Program, stages: &mut [Stage], buffer: BufferId) {
    let target = program.buffer(buffer);
    let is_draft = target.temp().is_some_and(|temp| matches!(temp.role, Role::Draft(_)));
    if is_draft && target.innermost() != Some(target.shape.len() - 1) {
        program.temp_mut(buffer).role = Role::Shared;
        for stage in stages {
            stage.copies.take_if(|copied| *copied == buffer);
        }
    }
}

/// The condition that these loads read at least as many elements as the argument has.
fn is_read_enough<'a>(
    program: &mut Program,
    arg: BufferId,
    wishes: impl Iterator<Item = &'a Wish>,
) -> NodeId {
    let Some(loads) = wishes.map(|wish| wish.loops.as_deref()).collect::<Option<Vec<_>>>() else {
        return program.graph.bool(true);
    };
    program.read_through_if(arg, &loads)
}

/// An access whose lanes lie along an axis that could be made the innermost.
struct Wish {
    buffer: BufferId,
    load: Option<NodeId>,
    innermost: usize,
    runs: f64,
    /// The loops around it, unless they are sure to read each element many times.
    loops: Option<Vec<Var>>,
}

fn wishes(program: &Program, stage: &Stage, open: Open) -> Vec<Wish> {
    let (costs, graph) = (Costs { program, open, rows: Rows::Many }, &program.graph);
    let (loops, mut wishes) = (Loops::of(program, stage), Vec::new());
    for (body, choice) in loops.0.iter().zip(choose(&costs, &loops, &BTreeSet::new())) {
        // A recurrence has no other loop to take the lanes, as what reads it mostly has.
        let is_around = |outer: &Loop| outer.var.is_some_and(|var| body.path.contains(&var));
        let is_carried = loops.0.iter().any(|outer| outer.is_carried && is_around(outer));
        for access in accesses(graph, body).into_iter().filter(|_| !body.is_fallback) {
            if let Some(Pattern::Along(innermost)) =
                choice.lane.map(|lane| Pattern::of(graph, access.subscripts, lane))
                && costs.cost_to_rearrange(&access, body).is_some()
            {
                wishes.push(Wish {
                    buffer: access.buffer,
                    load: access.load,
                    innermost,
                    runs: choice.runs * if is_carried { LANES } else { 1.0 },
                    loops: costs.uses(&access, body).is_none().then(|| body.path.clone()),
                });
            }
        }
    }
    wishes
}

fn transposed_copy(
    program: &mut Program,
    arg: BufferId,
    innermost: usize,
    mut condition: NodeId,
) -> Nest {
    let source = program.buffer(arg).clone();
    let copy = program.add_temp(&source.name, source.ty, source.shape.clone(), Role::Shared);
    program.temp_mut(copy).innermost = Some(innermost);
    let vars = program.graph.vars_over(&source.shape);
    let subscripts = program.indices(&vars);
    let value = program.load(arg, subscripts.clone());
    let mut nest = Nest::over(&vars, Write::store(copy, subscripts, value));
    if let Storage::Arg(arg) = source.storage
        && program.signature.args[arg.0].optional
    {
        let is_none = program.graph.intern(Node::IsNone(arg), Ty::Bool);
        let is_present = program.graph.prim(Prim::Not, &[is_none]);
        condition = program.graph.and(is_present, condition);
    }
    program.restrict(&mut nest, &[copy], condition);
    nest
}
