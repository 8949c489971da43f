//! Cuts a loop over `parts * length` in two, where that does away with conditions or divisions.
//!
//! A short loop is written out, so that its steps share their loads: the two halves of a rotation, say.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

use crate::loops::access::Stride;
use crate::loops::graph::{Graph, Node, NodeId, Operation, Substitution, Var};
use crate::loops::program::{Clause, Nest, Program};
use crate::loops::prove::int_comparison;

const MOST_WRITTEN_OUT: i64 = 8;
const MOST_WRITES: usize = 16;
const MOST_PARTS: i64 = 4;

enum Cut {
    /// The index is `part * length + inner`, for each of a few parts.
    Parts { parts: i64, length: NodeId },
    /// The index is `outer * ways + way`, for each of a few ways.
    Interleaved { ways: i64, length: NodeId },
    /// The index is `outer * length + inner`, in two loops.
    Groups { groups: NodeId, length: NodeId },
}

pub fn reshape(program: &mut Program, mut nest: Nest) -> Nest {
    move_strided_loop_inwards(&program.graph, &mut nest);
    let is_plain = |clause: &Clause| matches!(clause, Clause::For(var, None) if program.graph.is_zero(program.graph.range(*var).start));
    let is_whole = |nest: &Nest| {
        nest.vars().all(|var| program.graph.has_static_range(var) || Some(var) == program.batch)
    };
    if !nest.clauses.iter().all(is_plain) || !is_whole(&nest) {
        return nest;
    }
    for var in nest.vars().collect::<Vec<_>>().into_iter().rev() {
        let graph = &mut program.graph;
        let position = nest.vars().position(|other| other == var).expect("not cut yet");
        let Some(cut) = find_cut(graph, &nest, var) else { continue };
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

/// In `y[i * stride + k] += ...`, the vectors of successive `k` overlap, and each would wait for the last store.
fn move_strided_loop_inwards(graph: &Graph, nest: &mut Nest) {
    let Some(&subscript) = nest.writes[0].subscripts.last().filter(|_| nest.writes[0].adds) else {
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
    let is_plain = |clause: &&Clause| {
        clause.var().is_some_and(|var| {
            graph.has_static_range(var)
                && graph.bounds(var).iter().all(|&bound| !graph.traits(bound).may_fail)
        })
    };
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

fn find_cut(graph: &mut Graph, nest: &Nest, var: Var) -> Option<Cut> {
    let (index, extent) = (graph.index(var), graph.range(var).stop);
    if graph.magnitude(extent).is_infinite() || !graph.has_static_range(var) {
        return None;
    }
    let is_few = |count: i64, most| {
        (1..=most).contains(&count) && nest.writes.len() * count as usize <= MOST_WRITES
    };
    let has_index = |graph: &Graph, id| graph.terms(id).0.iter().any(|term| term.0 == index);
    for id in graph.reachable_through(nest.roots(graph), |id| graph.depends_on(id, var)) {
        if let Some((comparison, left, right)) = int_comparison(graph, id) {
            let difference = graph.subtract(left, right);
            let (terms, _) = graph.terms(difference);
            match (graph.terms(extent), &terms[..]) {
                _ if !has_index(graph, difference) => {}
                ((none, parts), [_])
                    if none.is_empty()
                        && comparison == Comparison::Equal
                        && is_few(parts, MOST_WRITTEN_OUT) =>
                {
                    return Some(Cut::Parts { parts, length: graph.int(1) });
                }
                ((whole, 0), [first, second]) => match whole[..] {
                    [(length, parts)]
                        if parts > 1
                            && is_few(parts, MOST_PARTS)
                            && [first.0, second.0].contains(&length) =>
                    {
                        return Some(Cut::Parts { parts, length });
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        let Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod), operands) = graph.node(id)
        else {
            continue;
        };
        let (top, divisor) = (operands[0], operands[1]);
        let Some(quotient) =
            exact_quotient(graph, extent, divisor).filter(|_| has_index(graph, top))
        else {
            continue;
        };
        return Some(match graph.as_int(divisor) {
            Some(ways) if is_few(ways, MOST_PARTS) => Cut::Interleaved { ways, length: quotient },
            _ => Cut::Groups { groups: quotient, length: divisor },
        });
    }
    None
}

/// The other factor of a product. Neither is negative unless the product is empty.
fn exact_quotient(graph: &mut Graph, product: NodeId, divisor: NodeId) -> Option<NodeId> {
    if let Some(divisor) = graph.as_int(divisor).filter(|&divisor| divisor > 1) {
        let (terms, constant) = graph.terms(product);
        let divides =
            terms.iter().map(|term| term.1).chain([constant]).all(|scale| scale % divisor == 0);
        let scaled: Vec<_> = terms.iter().map(|&(atom, scale)| (atom, scale / divisor)).collect();
        return (divides && graph.cannot_wrap(&terms, constant))
            .then(|| graph.linear(&scaled, constant / divisor));
    }
    let Node::Apply(Operation::Prim(Prim::Mul), factors) = graph.node(product) else { return None };
    let has_size = factors.iter().any(|&factor| matches!(graph.node(factor), Node::Size(_)));
    (has_size && factors.contains(&divisor)).then(|| factors[usize::from(factors[0] == divisor)])
}
