//! Copies a stage whose stride is an attribute, for the strides that have quick loads and stores.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use super::Stage;
use crate::loops::graph::{Graph, Node, NodeId, Operation};
use crate::loops::program::Program;

const USUAL_STRIDES: [i64; 2] = [1, 2];
/// The copies would make a larger op slow to build.
const MOST_NODES: usize = 500;

pub fn specialise_strides(program: &mut Program, stages: Vec<Stage>) -> Vec<Stage> {
    let (graph, mut specialised) = (&mut program.graph, Vec::new());
    if graph.reachable(stages.iter().flat_map(|stage| stage.roots(graph))).len() > MOST_NODES {
        return stages;
    }
    for mut stage in stages {
        for (attribute, stride) in stride_attribute(graph, &stage)
            .into_iter()
            .flat_map(|found| USUAL_STRIDES.map(|stride| (found, stride)))
        {
            let (mut copy, stride) = (stage.clone(), graph.int(stride));
            let applies = graph.compare(Comparison::Equal, attribute, stride);
            // What is known of a length, such as that of an axis, holds only in the form that it has.
            let is_length = |&id: &NodeId| id != attribute && graph.is_measurable(id);
            let lengths = graph.reachable(copy.roots(graph)).into_iter().filter(is_length);
            let replacements: Vec<_> =
                lengths.map(|id| (id, id)).chain([(attribute, stride)]).collect();
            copy.replace(graph, replacements);
            copy.only_if.push((applies, true));
            stage.only_if.push((applies, false));
            specialised.push(copy);
        }
        specialised.push(stage);
    }
    specialised
}

/// An attribute that multiplies an index in the last subscript of some access.
fn stride_attribute(graph: &Graph, stage: &Stage) -> Option<NodeId> {
    let loads =
        graph.reachable(stage.roots(graph)).into_iter().filter_map(|id| match graph.node(id) {
            Node::Load(_, subscripts) => subscripts.last(),
            _ => None,
        });
    let subscripts = loads.chain(stage.writes().filter_map(|write| write.subscripts.last()));
    subscripts.flat_map(|&subscript| graph.terms(subscript).0).find_map(|(atom, _)| {
        let Node::Apply(Operation::Prim(Prim::Mul), factors) = graph.node(atom) else {
            return None;
        };
        // The length of a group is an attribute too, but the loop within the group has no stride.
        let is_stride = graph.as_group_start(factors).is_none()
            && factors.iter().any(|&factor| graph.as_var(factor).is_some());
        factors
            .iter()
            .copied()
            .find(|&factor| is_stride && matches!(graph.node(factor), Node::Attr(_)))
    })
}
