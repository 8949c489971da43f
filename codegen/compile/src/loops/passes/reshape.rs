//! Cuts a loop over `parts * length` in two, where that does away with conditions or divisions.
//!
//! A short loop is written out, so that its steps share their loads: the two halves of a rotation, say.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use crate::loops::access::Stride;
use crate::loops::graph::{Graph, Node, NodeId, Operation, Substitution, Var};
use crate::loops::program::{Clause, Nest, Program};
use crate::loops::prove::{Prover, int_comparison};

const MOST_WRITTEN_OUT: i64 = 8;
const MOST_WRITES: usize = 16;
const MOST_PARTS: i64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// The index is `part * length + inner`, for each of a few parts.
    Parts { parts: i64, length: NodeId },
    /// The index is `outer * ways + way`, for each of a few ways.
    Interleaved { ways: i64, length: NodeId },
    /// The index is `outer * length + inner`, in two loops.
    Groups { groups: NodeId, length: NodeId },
}

pub fn reshape(program: &mut Program, mut nest: Nest) -> Nest {
    move_strided_loop_inwards(&program.graph, &mut nest);
    if !is_plain(program, &nest) {
        return nest;
    }
    for var in nest.vars().collect::<Vec<_>>().into_iter().rev() {
        let position = nest.clauses.iter().position(|clause| clause.var() == Some(var));
        let Some((position, &cut)) = position.zip(cuts(program, &nest, var).first()) else {
            continue;
        };
        let graph = &mut program.graph;
        let (zero, name) = (graph.int(0), graph.range(var).name.clone());
        let new_loop = |graph: &mut Graph, length| {
            let var = graph.fresh_var(zero, length, &name);
            (Clause::For(var, None), graph.index(var))
        };
        let (loops, indices): (Vec<Clause>, Vec<NodeId>) = match cut {
            Cut::Parts { parts, length } => {
                let (clause, inner) =
                    (length != graph.int(1)).then(|| new_loop(graph, length)).unzip();
                let index = |part| graph.linear(&[(length, part), (inner.unwrap_or(zero), 1)], 0);
                (clause.into_iter().collect(), (0..parts).map(index).collect())
            }
            Cut::Interleaved { ways, length } => {
                let (clause, outer) = new_loop(graph, length);
                (vec![clause], (0..ways).map(|way| graph.linear(&[(outer, ways)], way)).collect())
            }
            Cut::Groups { groups, length } => {
                let [(first, outer), (second, inner)] =
                    [groups, length].map(|length| new_loop(graph, length));
                let start = graph.prim(Prim::Mul, &[outer, length]);
                (vec![first, second], vec![graph.linear(&[(start, 1), (inner, 1)], 0)])
            }
        };
        nest.clauses.splice(position..=position, loops);
        let rolled = std::mem::take(&mut nest.writes);
        for index in indices {
            let mut at_index = Substitution::from_iter([(var, index)]);
            for mut write in rolled.iter().cloned() {
                write.map_nodes(|id| graph.substitute(id, &mut at_index));
                nest.writes.push(write);
            }
        }
    }
    program.canonical(nest)
}

/// Whether a nest is loops from zero to a length that the call fixes, in the calls that meet some conditions.
pub fn is_plain(program: &Program, nest: &Nest) -> bool {
    let graph = &program.graph;
    let is_guard = |clause: &&Clause| matches!(clause, Clause::If(test) if graph.is_static(*test));
    nest.clauses.iter().skip_while(is_guard).all(|&clause| {
        matches!(clause, Clause::For(var, None) if graph.is_zero(graph.range(var).start)
            && (graph.has_static_range(var) || Some(var) == program.batch))
    })
}

/// In `y[i * stride + k] += ...`, the vectors of successive `k` overlap, and each would wait for the last store.
fn move_strided_loop_inwards(graph: &Graph, nest: &mut Nest) {
    let Some(&subscript) = nest.writes[0].subscripts.last().filter(|_| nest.folds()) else {
        return;
    };
    let stride = |clause: &Clause| {
        clause.var().map_or(Stride::NONE, |var| Stride::of(graph, subscript, var))
    };
    let is_strided =
        |clause: &Clause| matches!(stride(clause), Stride::Even | Stride::Literal(2..));
    let Some(from) = nest.clauses.iter().position(is_strided) else { return };
    let moved = nest.clauses[from].var().expect("only a loop has a stride");
    // Its bounds and those of the loops that it passes are evaluated under other conditions.
    let is_plain =
        |clause: &&Clause| clause.var().is_some_and(|var| graph.is_range_known_ahead(var));
    let passed = nest.clauses[from..].iter().take_while(is_plain).count();
    let is_costly = nest.writes.iter().any(|write| graph.traits(write.value).reduces);
    if !is_costly
        && nest.clauses[from..from + passed]
            .iter()
            .any(|clause| stride(clause) == Stride::Literal(1))
    {
        nest.clauses.remove(from);
        nest.clauses.insert(from + passed - 1, Clause::For(moved, None));
    }
}

/// The ways to cut a loop that would each do away with something.
pub fn cuts(program: &mut Program, nest: &Nest, var: Var) -> Vec<Cut> {
    let graph = &program.graph;
    if graph.magnitude(graph.range(var).stop).is_infinite() || !graph.has_static_range(var) {
        return Vec::new();
    }
    let parts = graph.reachable_through(nest.roots(graph), |id| graph.depends_on(id, var));
    let copies = (MOST_WRITES / nest.writes.len()) as i64;
    let cut = |id| match program.graph.node(id).clone() {
        Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod), operands) => {
            for_division(program, [operands[0], operands[1]], var, copies)
        }
        _ => for_comparison(program, id, var, copies),
    };
    parts.into_iter().filter_map(cut).collect()
}

fn has_index(graph: &Graph, id: NodeId, var: Var) -> bool {
    graph.terms(id).0.iter().any(|term| graph.as_var(term.0) == Some(var))
}

fn for_comparison(program: &mut Program, test: NodeId, var: Var, copies: i64) -> Option<Cut> {
    let graph = &mut program.graph;
    let (comparison, left, right) = int_comparison(graph, test)?;
    let (extent, difference) = (graph.range(var).stop, graph.subtract(left, right));
    match graph.terms(difference).0[..] {
        _ if !has_index(graph, difference, var) => None,
        [_] if comparison == Comparison::Equal => {
            let is_few = |parts: &i64| (1..=MOST_WRITTEN_OUT.min(copies)).contains(parts);
            Some(Cut::Parts { parts: graph.as_int(extent).filter(is_few)?, length: graph.int(1) })
        }
        [(first, _), (second, _)] => {
            let length = if graph.as_var(first) == Some(var) { second } else { first };
            let is_fixed = graph.is_measurable(length);
            let mut counts = (2..=MOST_PARTS.min(copies)).filter(|_| is_fixed);
            let parts = counts.find(|&parts| is_product(program, extent, length, parts))?;
            Some(Cut::Parts { parts, length })
        }
        _ => None,
    }
}

fn for_division(
    program: &mut Program,
    [top, divisor]: [NodeId; 2],
    var: Var,
    copies: i64,
) -> Option<Cut> {
    let graph = &mut program.graph;
    let (extent, ways) = (graph.range(var).stop, graph.as_int(divisor).filter(|&ways| ways > 1));
    if !has_index(graph, top, var) {
        return None;
    }
    let quotient = graph.exact_quotient(extent, divisor).or_else(|| {
        let quotient = program.graph.find(Prim::FloorDiv, [extent, divisor])?;
        is_product(program, extent, quotient, ways?).then_some(quotient)
    })?;
    Some(match ways.filter(|&ways| ways <= MOST_PARTS.min(copies)) {
        Some(ways) => Cut::Interleaved { ways, length: quotient },
        None => Cut::Groups { groups: quotient, length: divisor },
    })
}

/// It may follow from the op's `requires`.
fn is_product(program: &mut Program, whole: NodeId, length: NodeId, count: i64) -> bool {
    let Program { graph, prover, .. } = program;
    let product = graph.linear(&[(length, count)], 0);
    let is_at_most = |low, high| prover.is_below(graph, Prover::NOTHING, low, high, 0);
    product == whole || (is_at_most(product, whole) && is_at_most(whole, product))
}
