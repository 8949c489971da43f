//! Rewrites the ten reductions as sums, products, maxima and minima of one loop each.

use std::hash::{DefaultHasher, Hash, Hasher};

use opsmith_signature::Comparison;
use opsmith_spec::model::{self, Expr, ExprKind, Prim, Reduction, Scalar};

use super::Lowering;
use super::band::band;
use crate::loops::graph::{Fold, Graph, Node, NodeId, Operation, Origin, Ty, Var};
use crate::loops::program::Clause;

/// A loop this short is written out, unless the result would have more nodes than the second limit.
pub const SHORT_LOOP: i64 = 8;
const MOST_UNROLLED_NODES: usize = 400;

impl Lowering<'_> {
    /// Binds the clauses' indices, and lowers `inside` under them. Unless `keeps_ranges`, a loop may
    /// become another with a test.
    pub(super) fn under<T>(
        &mut self,
        clauses: &[model::Clause],
        keeps_ranges: bool,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> (Vec<Clause>, T) {
        let outer = (self.indices.clone(), std::mem::take(&mut self.lowered));
        let mut lowered = Vec::new();
        for clause in clauses {
            match clause {
                model::Clause::If(condition) => lowered.push(Clause::If(self.expr(condition))),
                model::Clause::For { index, start, stop } => {
                    let bounds = [self.expr(start), self.expr(stop)];
                    let (graph, name) =
                        (&mut self.program.graph, &self.formula.index_names[index.0]);
                    let band = if keeps_ranges { None } else { band(graph, bounds, name) };
                    let value = if let Some((clauses, value)) = band {
                        lowered.extend(clauses);
                        value
                    } else {
                        let var = graph.fresh_var(bounds[0], bounds[1], name);
                        lowered.push(Clause::For(var, None));
                        graph.index(var)
                    };
                    self.indices.insert(*index, value);
                    self.lowered.clear();
                }
            }
        }
        let result = inside(self);
        (self.indices, self.lowered) = outer;
        (lowered, result)
    }

    pub(super) fn reduce(
        &mut self,
        expr: &Expr,
        reduction: Reduction,
        clauses: &[model::Clause],
        term: &Expr,
    ) -> NodeId {
        let may_fuse = matches!(reduction, Reduction::Sum | Reduction::Mean)
            && matches!(clauses.last(), Some(model::Clause::For { .. }));
        let source_clauses = clauses;
        // These count the steps of a range, or give its index.
        let keeps_ranges =
            matches!(reduction, Reduction::Mean | Reduction::ArgMax | Reduction::ArgMin);
        let (clauses, term_node) =
            self.under(clauses, keeps_ranges, |this| this.term(term, may_fuse));
        let next = Origin(self.origins_used);
        let origin = *self.origins.entry(outline(expr, source_clauses)).or_insert(next);
        self.origins_used += clauses.len();
        let graph = &mut self.program.graph;
        let fold = |graph: &mut Graph, fold, term| fold_over(graph, fold, &clauses, term, origin);
        match reduction {
            Reduction::Sum => fold(graph, Fold::Sum, term_node),
            Reduction::Prod => fold(graph, Fold::Prod, term_node),
            Reduction::Max => fold(graph, Fold::Max, term_node),
            Reduction::Min => fold(graph, Fold::Min, term_node),
            Reduction::Mean => {
                let (total, count) =
                    (fold(graph, Fold::Sum, term_node), count(graph, &clauses, origin));
                let count = self.as_float(count);
                let count = self.graph().narrow(count);
                self.divide(total, count, self.exact.contains(expr))
            }
            Reduction::LogSumExp => {
                let top = fold(graph, Fold::Max, term_node);
                // With an infinite top the unshifted sum is already right, and the shifted one is NaN.
                let (is_infinite, zero) = (graph.prim(Prim::IsInf, &[top]), graph.zero(Ty::Real));
                let shift = graph.choose(is_infinite, zero, top);
                let shifted = graph.prim(Prim::Sub, &[term_node, shift]);
                let weight = graph.prim(Prim::Exp, &[shifted]);
                let total = fold(graph, Fold::Sum, weight);
                let log = graph.prim(Prim::Log, &[total]);
                graph.prim(Prim::Add, &[shift, log])
            }
            Reduction::ArgMax | Reduction::ArgMin => {
                let best = fold(
                    graph,
                    if reduction == Reduction::ArgMax { Fold::Max } else { Fold::Min },
                    term_node,
                );
                let mut wins = graph.compare(Comparison::Equal, term_node, best);
                if graph.ty(term_node) == Ty::Real {
                    let is_nan = graph.prim(Prim::IsNan, &[term_node]);
                    wins = graph.or(wins, is_nan);
                }
                let index = graph.index(clauses[0].var().expect("a generator starts with a loop"));
                let (nowhere, none) = (graph.int(i64::MAX), graph.int(-1));
                let place = graph.choose(wins, index, nowhere);
                let first = fold(graph, Fold::Min, place);
                let is_empty = graph.compare(Comparison::Equal, first, nowhere);
                graph.choose(is_empty, none, first)
            }
            Reduction::Any => any(graph, &clauses, term_node),
            Reduction::All => {
                let fails = graph.prim(Prim::Not, &[term_node]);
                let any_fails = any(graph, &clauses, fails);
                graph.prim(Prim::Not, &[any_fails])
            }
        }
    }

    pub(super) fn term(&mut self, term: &Expr, may_fuse: bool) -> NodeId {
        if let Some(factors) = self.factors(term).filter(|_| may_fuse) {
            return self.graph().apply(Operation::Product, &factors, Ty::Real);
        }
        let term = self.expr(term);
        self.graph().narrow(term)
    }
}

pub fn fold_over(
    graph: &mut Graph,
    fold: Fold,
    clauses: &[Clause],
    term: NodeId,
    origin: Origin,
) -> NodeId {
    let identity = graph.identity(fold, graph.ty(term));
    clauses.iter().enumerate().rev().fold(term, |term, (depth, clause)| match *clause {
        Clause::If(condition) => graph.choose(condition, term, identity),
        Clause::For(var, _) => {
            let is_anonymous = origin == Origin::ANY_ORDER || matches!(fold, Fold::Max | Fold::Min);
            let own = if is_anonymous { Origin::ANY_ORDER } else { Origin(origin.0 + depth) };
            unrolled(graph, fold, var, term).unwrap_or_else(|| {
                let (var, term) = interleaved(graph, fold, var, term).unwrap_or((var, term));
                graph.reduce(fold, var, term, own)
            })
        }
    })
}

pub fn any(graph: &mut Graph, clauses: &[Clause], condition: NodeId) -> NodeId {
    let flag = graph.prim(Prim::ToInt, &[condition]);
    let (highest, zero) =
        (fold_over(graph, Fold::Max, clauses, flag, Origin::ANY_ORDER), graph.int(0));
    graph.compare(Comparison::Greater, highest, zero)
}

fn unrolled(graph: &mut Graph, fold: Fold, var: Var, term: NodeId) -> Option<NodeId> {
    let [start, stop] = graph.bounds(var).map(|bound| graph.as_int(bound));
    let (start, steps) = (start?, stop?.checked_sub(start?)?);
    let size =
        || graph.reachable([term]).into_iter().filter(|&id| graph.depends_on(id, var)).count();
    if !(1..=SHORT_LOOP).contains(&steps) || size() * steps as usize > MOST_UNROLLED_NODES {
        return None;
    }
    let mut result = None;
    for step in start..start + steps {
        let step = graph.int(step);
        let next = graph.substitute_one(term, var, step);
        result = Some(match (result, fold, graph.node(next).clone()) {
            (None, ..) => next,
            (Some(sum), Fold::Sum, Node::Apply(Operation::Product, factors)) => {
                graph.apply(Operation::MulAdd, &[factors[0], factors[1], sum], Ty::Real)
            }
            (Some(so_far), ..) => graph.prim(fold.prim(), &[so_far, next]),
        });
    }
    result
}

/// A loop whose term takes a few steps of this one at a time, if that does away with `i // 2` or `i % 2`.
fn interleaved(graph: &mut Graph, fold: Fold, var: Var, term: NodeId) -> Option<(Var, NodeId)> {
    let ([start, stop], index) = (graph.bounds(var), graph.index(var));
    if !graph.is_zero(start) || !graph.has_static_range(var) || !graph.traits(term).has_cases {
        return None;
    }
    let mut parts = graph.reachable_through([term], |id| graph.depends_on(id, var)).into_iter();
    let ways = parts.find_map(|id| match graph.node(id) {
        Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod), operands)
            if operands[0] == index =>
        {
            graph.as_int(operands[1]).map(|_| operands[1])
        }
        _ => None,
    })?;
    let (length, name) = (graph.exact_quotient(stop, ways)?, graph.range(var).name.clone());
    let [outer, way] = [length, ways].map(|length| graph.fresh_var(start, length, &name));
    let steps = [(graph.index(outer), graph.as_int(ways)?), (graph.index(way), 1)];
    let whole = graph.linear(&steps, 0);
    let term = graph.substitute_one(term, var, whole);
    Some((outer, unrolled(graph, fold, way, term)?))
}

/// The number of terms that pass the filters.
fn count(graph: &mut Graph, clauses: &[Clause], origin: Origin) -> NodeId {
    let (zero, one) = (graph.int(0), graph.int(1));
    clauses.iter().rev().fold(one, |inner, &clause| match clause {
        Clause::For(var, _) if !graph.depends_on(inner, var) && !graph.traits(inner).may_fail => {
            let [start, stop] = graph.bounds(var);
            let end = graph.prim(Prim::Max, &[start, stop]);
            let steps = graph.subtract(end, start);
            graph.prim(Prim::Mul, &[steps, inner])
        }
        Clause::If(condition) => graph.choose(condition, inner, zero),
        Clause::For(..) => fold_over(graph, Fold::Sum, &[clause], inner, origin),
    })
}

/// A hash of a reduction's float arithmetic, and of the axes that it runs along. Copies of one sum share it.
fn outline(expr: &Expr, clauses: &[model::Clause]) -> u64 {
    let is_own = |index| {
        clauses.iter().position(
            |clause| matches!(clause, model::Clause::For { index: own, .. } if *own == index),
        )
    };
    let (mut hasher, mut pending, mut budget) = (DefaultHasher::new(), vec![expr], 64);
    clauses.len().hash(&mut hasher);
    while let Some(expr) = pending.pop().filter(|_| budget > 0) {
        budget -= 1;
        match &*expr.kind {
            ExprKind::Read(tensor, subscripts) => {
                let loops = subscripts.iter().map(|subscript| match *subscript.kind {
                    ExprKind::Index(index) => is_own(index),
                    _ => None,
                });
                (tensor, loops.collect::<Vec<_>>()).hash(&mut hasher);
            }
            ExprKind::Apply(prim, _) => prim.hash(&mut hasher),
            ExprKind::Reduce { reduction, .. } => reduction.hash(&mut hasher),
            _ => {}
        }
        pending.extend(expr.children().into_iter().filter(|child| child.ty == Scalar::Float));
    }
    hasher.finish()
}
