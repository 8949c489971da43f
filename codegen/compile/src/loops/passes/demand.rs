//! Finds which work nothing needs: ever, or in calls with certain attributes and wanted gradients.

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::{ArgType, ReturnId};
use opsmith_spec::model::Prim;

use super::Stage;
use crate::loops::graph::{BufferId, Graph, Node, NodeId};
use crate::loops::program::{Clause, Nest, Program, Write, blocks};
use crate::loops::uses::{Literal, Uses, trace};

/// The calls that need a stage.
#[derive(Clone, Default)]
pub struct Demand {
    /// One of these returns is wanted. None if that does not matter.
    pub wanted: Option<BTreeSet<ReturnId>>,
    /// All of these hold.
    pub conditions: BTreeSet<Literal>,
}

impl Demand {
    fn or(self, other: Self) -> Self {
        let wanted = self.wanted.zip(other.wanted).map(|(ours, theirs)| &ours | &theirs);
        Self { wanted, conditions: &self.conditions & &other.conditions }
    }
}

pub fn live_nests(program: &Program, nests: Vec<Nest>) -> Vec<Nest> {
    let (mut read, mut blocks) = (BTreeSet::new(), blocks(nests));
    blocks.reverse();
    blocks.retain(|block| {
        let is_needed =
            |buffer| read.contains(&buffer) || program.buffer(buffer).leaves_the_kernel();
        let is_live =
            block.iter().any(|nest| nest.is_forced || nest.buffers_written().any(is_needed));
        if is_live {
            let roots = block.iter().flat_map(|nest| nest.roots(&program.graph));
            read.extend(program.buffers_read(roots));
        }
        is_live
    });
    blocks.into_iter().rev().flatten().collect()
}

/// Puts a stored reduction under the conditions on options that all its readers have. Otherwise it would
/// be fused with those that every call needs.
pub fn restrict_reductions(program: &mut Program, nests: Vec<Nest>) -> Vec<Nest> {
    let mut stages: Vec<_> = blocks(nests).into_iter().map(|it| Stage::new(program, it)).collect();
    find_demands(program, stages.iter_mut());
    for stage in &mut stages {
        let [nest] = &mut stage.nests[..] else { continue };
        let is_reduction = |it: &Write| matches!(program.graph.node(it.value), Node::Reduce { .. });
        if !nest.writes.iter().all(is_reduction) {
            continue;
        }
        stage.demand.conditions.retain(|literal| tests_options(program, literal.0));
        for &(condition, holds) in stage.demand.conditions.iter().rev() {
            let test = if holds { condition } else { program.graph.prim(Prim::Not, &[condition]) };
            if !nest.clauses.contains(&Clause::If(test)) {
                program.restrict_nest(nest, test);
            }
        }
    }
    stages.into_iter().flat_map(|stage| stage.nests).collect()
}

/// Whether a condition picks a variant of the op. Those on sizes and missing tensors nearly always go one way.
pub(super) fn tests_options(program: &Program, condition: NodeId) -> bool {
    let (graph, args) = (&program.graph, &program.signature.args);
    graph.reachable([condition]).into_iter().all(|id| match *graph.node(id) {
        Node::Attr(arg) => args[arg.0].ty != ArgType::Int,
        Node::IsNone(arg) => args[arg.0].tensor().is_none(),
        Node::IsChoice(..) | Node::Apply(..) | Node::If(..) => true,
        ref other => other.is_literal(),
    })
}

pub fn find_demands<'a>(program: &Program, stages: impl DoubleEndedIterator<Item = &'a mut Stage>) {
    let graph = &program.graph;
    let mut demands: HashMap<BufferId, Demand> = HashMap::new();
    for stage in stages.rev() {
        let of_writes = stage.writes().filter_map(|write| match write.only_for {
            Some(output) => Some(Demand { wanted: Some([output].into()), ..Demand::default() }),
            None if program.buffer(write.buffer).leaves_the_kernel() => Some(Demand::default()),
            None => demands.get(&write.buffer).cloned(),
        });
        let of_kept =
            graph.reachable(stage.roots(graph)).into_iter().filter_map(|id| match graph.node(id) {
                Node::Keep { buffer, .. } => demands.get(buffer).cloned(),
                _ => None,
            });
        let demand = of_writes.chain(of_kept).reduce(Demand::or);
        stage.demand =
            demand.filter(|_| !stage.nests.iter().any(|nest| nest.is_forced)).unwrap_or_default();

        stage.demand.conditions.extend(&stage.only_if);

        for nest in &stage.nests {
            for (roots, only_for) in uses_by_return(graph, nest) {
                let wanted = only_for.map(|output| [output].into()).or(stage.demand.wanted.clone());
                trace(graph, &roots, true, |id, uses| {
                    if let Node::Load(buffer, _) = *graph.node(id) {
                        let is_known = |&(condition, _): &Literal| graph.is_known_ahead(condition);
                        let conditions = uses
                            .common
                            .iter()
                            .copied()
                            .filter(is_known)
                            .chain(stage.demand.conditions.clone());
                        let demand =
                            Demand { wanted: wanted.clone(), conditions: conditions.collect() };
                        let demand = demands.remove(&buffer).into_iter().fold(demand, Demand::or);
                        demands.insert(buffer, demand);
                    }
                    Some(uses)
                });
            }
        }
    }
}

type Roots = Vec<(NodeId, Uses)>;

/// What a nest evaluates, with the optional return that it is only for.
fn uses_by_return(graph: &Graph, nest: &Nest) -> Vec<(Roots, Option<ReturnId>)> {
    let (mut uses, mut clauses) = (Uses::always(), Vec::new());
    for &clause in &nest.clauses {
        clauses.extend(clause.inputs(graph).into_iter().map(|input| (input, uses.clone())));
        if let Clause::If(condition) = clause {
            uses = uses.under(condition, (condition, true));
        }
    }
    let writes = nest.writes.iter().map(|write| {
        (write.roots().into_iter().map(|root| (root, uses.clone())).collect(), write.only_for)
    });
    writes.chain([(clauses, None)]).collect()
}
