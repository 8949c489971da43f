//! Proves linear inequalities, to drop range checks and to move code safely.
//!
//! Integers wrap, so a sum is opened into its terms only where it cannot. Any other is one opaque value.

use std::collections::{BTreeMap, HashMap};

use opsmith_signature::{ArgId, Comparison, id};
use opsmith_spec::model::Prim;

use super::graph::{Graph, Node, NodeId, Operation, Ty, Var};

id!(
    /// Everything known at some place.
    Facts
);

/// The steps that one proof may take before it gives up.
const FUEL: u32 = 400;
const MOST_FACTS_IN_A_PROOF: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// The loop has at least one step.
    Inside(Var),
    Is(NodeId, bool),
}

/// A sum in exact arithmetic. As a goal or a fact, it says that the sum is at least zero.
#[derive(Clone, Default)]
struct Sum {
    terms: BTreeMap<NodeId, i128>,
    constant: i128,
}

#[derive(Clone, Default)]
struct Known {
    inequalities: Vec<Sum>,
    conditions: Vec<(NodeId, bool)>,
}

pub struct Prover {
    known: Vec<Known>,
    interned: HashMap<(Facts, Assumption), Facts>,
}

impl Prover {
    /// Only what each variable's own range says, and what is taken for granted.
    pub const NOTHING: Facts = Facts(0);

    pub fn new() -> Self {
        Self { known: vec![Known::default()], interned: HashMap::new() }
    }

    /// For what holds in every call. It must come before any assumption.
    pub fn take_for_granted(&mut self, graph: &Graph, condition: NodeId) {
        self.known[Self::NOTHING.0].learn(graph, condition, true);
    }

    pub fn assume(&mut self, graph: &Graph, facts: Facts, assumption: Assumption) -> Facts {
        if let Some(&interned) = self.interned.get(&(facts, assumption)) {
            return interned;
        }
        let mut known = self.known[facts.0].clone();
        match assumption {
            Assumption::Inside(var) => {
                // The loop may hide an outer one with the same variable.
                known
                    .inequalities
                    .retain(|sum| sum.terms.keys().all(|&atom| !graph.depends_on(atom, var)));
                known.conditions.retain(|&(condition, _)| !graph.depends_on(condition, var));
                let [start, stop] = graph.bounds(var);
                known.inequalities.push(Sum::between(graph, start, stop, 1));
            }
            Assumption::Is(condition, holds) => known.learn(graph, condition, holds),
        }
        self.known.push(known);
        self.interned.insert((facts, assumption), Facts(self.known.len() - 1));
        Facts(self.known.len() - 1)
    }

    /// Whether `low + gap <= high`.
    pub fn is_below(
        &self,
        graph: &Graph,
        facts: Facts,
        low: NodeId,
        high: NodeId,
        gap: i64,
    ) -> bool {
        self.known[facts.0].proves(graph, &Sum::between(graph, low, high, gap))
    }

    pub fn is_at_least(&self, graph: &Graph, facts: Facts, value: NodeId, least: i64) -> bool {
        self.known[facts.0].proves(graph, &Sum::of(graph, value).plus(-i128::from(least)))
    }

    pub fn is_in_range(&self, graph: &Graph, facts: Facts, value: NodeId, size: NodeId) -> bool {
        self.is_at_least(graph, facts, value, 0) && self.is_below(graph, facts, value, size, 1)
    }

    pub fn is_nonzero(&self, graph: &Graph, facts: Facts, value: NodeId) -> bool {
        graph.as_int(value).is_some_and(|value| value != 0)
            || self.is_at_least(graph, facts, value, 1)
    }

    pub fn is_present(&self, graph: &Graph, facts: Facts, arg: ArgId) -> bool {
        let says_so =
            |&(id, holds): &(NodeId, bool)| !holds && *graph.node(id) == Node::IsNone(arg);
        self.known[facts.0].conditions.iter().any(says_so)
    }

    /// The value of a condition, if it is settled and evaluating it could add no error.
    pub fn decide(&self, graph: &Graph, facts: Facts, condition: NodeId) -> Option<bool> {
        let known = &self.known[facts.0];
        if let Some(&(_, holds)) = known.conditions.iter().find(|known| known.0 == condition) {
            return Some(holds);
        }
        let (comparison, left, right) = int_comparison(graph, condition)?;
        let holds = |comparison| {
            let sums = Sum::from_comparison(graph, comparison, left, right);
            !sums.is_empty() && sums.iter().all(|sum| known.proves(graph, sum))
        };
        match comparison {
            _ if graph.traits(condition).may_fail => None,
            _ if known.rules_out_remainder(graph, condition, true) => Some(false),
            _ if known.rules_out_remainder(graph, condition, false) => Some(true),
            Comparison::Equal | Comparison::NotEqual
                if holds(Comparison::Less) || holds(Comparison::Greater) =>
            {
                Some(comparison == Comparison::NotEqual)
            }
            _ if holds(comparison) => Some(true),
            _ => holds(comparison.opposite()).then_some(false),
        }
    }
}

impl Known {
    fn learn(&mut self, graph: &Graph, condition: NodeId, holds: bool) {
        if self.conditions.contains(&(condition, holds)) {
            return;
        }
        self.conditions.push((condition, holds));
        match graph.node(condition) {
            Node::Apply(Operation::Prim(Prim::Not), operands) => {
                self.learn(graph, operands[0], !holds)
            }
            // The result is not that of a constant branch, so the other branch was taken.
            &Node::If(first, second, constant) if graph.as_bool(constant) == Some(!holds) => {
                self.learn(graph, first, true);
                self.learn(graph, second, holds);
            }
            &Node::If(first, constant, second) if graph.as_bool(constant) == Some(!holds) => {
                self.learn(graph, first, false);
                self.learn(graph, second, holds);
            }
            _ => {}
        }
        let Some((comparison, left, right)) = int_comparison(graph, condition) else { return };
        let comparison = if holds { comparison } else { comparison.opposite() };
        self.inequalities.extend(Sum::from_comparison(graph, comparison, left, right));
        if let Some(equation) = Sum::from_remainder(graph, comparison, left, right) {
            self.learn_remainder(graph, left, equation);
        }
        if comparison == Comparison::NotEqual {
            for (low, high) in [(left, right), (right, left)] {
                if self.proves(graph, &Sum::between(graph, low, high, 0)) {
                    self.inequalities.push(Sum::between(graph, low, high, 1));
                }
            }
        }
    }

    /// A bound on an index is also one on its quotient, and rounds: an even `i < 2 * h` has `i // 2 < h`.
    fn learn_remainder(&mut self, graph: &Graph, remainder: NodeId, equation: [Sum; 2]) {
        let top = graph.terms(graph.node(remainder).operands()[0]).0;
        if let [(index, _)] = top[..] {
            let bounds = self.inequalities.iter().filter(|bound| bound.terms.contains_key(&index));
            let rounded: Vec<Sum> = bounds
                .filter_map(|bound| equation.iter().find_map(|side| bound.with(index, side)))
                .collect();
            self.inequalities.extend(rounded);
        }
        self.inequalities.extend(equation);
    }

    /// Whether this outcome of a test of a remainder would leave its index no value.
    fn rules_out_remainder(&self, graph: &Graph, condition: NodeId, holds: bool) -> bool {
        let equation = int_comparison(graph, condition).and_then(|(comparison, left, right)| {
            let comparison = if holds { comparison } else { comparison.opposite() };
            Some((left, Sum::from_remainder(graph, comparison, left, right)?))
        });
        let Some((remainder, equation)) = equation else { return false };
        let mut supposed = self.clone();
        supposed.learn_remainder(graph, remainder, equation);
        let mut learnt = supposed.inequalities[self.inequalities.len()..].iter();
        learnt.any(|fact| supposed.proves(graph, &fact.times(-1).plus(-1)))
    }

    fn proves(&self, graph: &Graph, goal: &Sum) -> bool {
        // Short proofs are the usual ones, so they get the fuel first.
        (0..=MOST_FACTS_IN_A_PROOF.min(self.inequalities.len()))
            .any(|facts| Search { graph, known: self, fuel: FUEL }.prove(goal, facts))
    }
}

struct Search<'a> {
    graph: &'a Graph,
    known: &'a Known,
    fuel: u32,
}

impl Search<'_> {
    /// Eliminates the newest term, whose own bounds are made of older ones.
    fn prove(&mut self, goal: &Sum, facts_left: usize) -> bool {
        let goal = &goal.reduced();
        let Some((&atom, &scale)) = goal.terms.last_key_value() else { return goal.constant >= 0 };
        if self.fuel == 0 {
            return false;
        }
        self.fuel -= 1;
        let (graph, known) = (self.graph, self.known);
        let mut by = |fact: &Sum, facts_left| {
            goal.without(atom, fact).is_some_and(|rest| self.prove(&rest, facts_left))
        };
        if facts_left > 0 && known.inequalities.iter().rev().any(|fact| by(fact, facts_left - 1)) {
            return true;
        }
        let value = Sum::single(atom);
        let above = |low: &Sum| value.minus(low);
        let below = |high: &Sum| high.minus(&value);
        let sum = |id| Sum::of(graph, id);
        let zero = Sum::default();
        let mut any = |facts: &[Sum]| facts.iter().any(|fact| by(fact, facts_left));
        // The atom is one of these, so the goal must hold for each.
        let cases = match graph.node(atom) {
            Node::Size(_) | Node::Rows => return any(&[value]),
            // Only an axis has a bound.
            Node::Attr(_) if graph.magnitude(atom).is_finite() => return any(&[value]),
            Node::Index(var) => {
                let [start, stop] = graph.bounds(*var);
                return any(&[above(&sum(start)), below(&sum(stop)).plus(-1)]);
            }
            Node::If(_, then, otherwise) => vec![*then, *otherwise],
            Node::Apply(Operation::Prim(prim), operands) => match (prim, &operands[..]) {
                (Prim::Min, _) if scale < 0 => {
                    return any(&[below(&sum(operands[0])), below(&sum(operands[1]))]);
                }
                (Prim::Max, _) if scale > 0 => {
                    return any(&[above(&sum(operands[0])), above(&sum(operands[1]))]);
                }
                (Prim::Min | Prim::Max, _) => operands.clone(),
                (Prim::Mul, _) => {
                    let is_size = |&(length, _): &(NodeId, NodeId)| {
                        matches!(graph.node(length), Node::Size(_))
                    };
                    let Some((length, whole)) = graph.as_group_start(operands).filter(is_size)
                    else {
                        return false;
                    };
                    return any(&[above(&zero), below(&sum(whole).minus(&sum(length)))]);
                }
                (Prim::BitAnd, _) => {
                    let Some(mask) = graph.as_mask(operands) else { return false };
                    return any(&[above(&zero), below(&sum(mask))]);
                }
                (Prim::Abs, _) if graph.magnitude(atom).is_finite() => return any(&[value]),
                (Prim::ToInt, &[flag]) if graph.ty(flag) == Ty::Bool => {
                    return any(&[above(&zero), below(&zero).plus(1)]);
                }
                (Prim::FloorDiv, &[top, bottom])
                    if graph.as_int(bottom).is_some_and(|bottom| bottom > 0) =>
                {
                    let bottom = sum(bottom).constant;
                    let remainder = sum(top).minus(&value.times(bottom));
                    return any(&[zero.minus(&remainder).plus(bottom - 1), remainder]);
                }
                // A division that has been evaluated had a divisor other than zero.
                (Prim::Mod, &[_, modulus]) if self.prove(&sum(modulus), facts_left) => {
                    let bounds = [above(&zero), below(&sum(modulus)).plus(-1)];
                    return bounds
                        .iter()
                        .filter_map(|fact| goal.without(atom, fact))
                        .any(|rest| self.prove(&rest, facts_left));
                }
                _ => return false,
            },
            _ => return false,
        };
        cases
            .into_iter()
            .all(|case| self.prove(&goal.minus(&value.minus(&sum(case)).times(scale)), facts_left))
    }
}

impl Sum {
    fn single(atom: NodeId) -> Self {
        Self { terms: BTreeMap::from([(atom, 1)]), constant: 0 }
    }

    fn of(graph: &Graph, id: NodeId) -> Self {
        let (terms, constant) = graph.terms(id);
        if !terms.is_empty() && !graph.cannot_wrap(&terms, constant) {
            return Self::single(id);
        }
        let terms =
            terms.into_iter().filter(|term| term.1 != 0).map(|(atom, scale)| (atom, scale.into()));
        Self { terms: terms.collect(), constant: constant.into() }
    }

    /// Says that `low + gap <= high`.
    fn between(graph: &Graph, low: NodeId, high: NodeId, gap: i64) -> Self {
        Self::of(graph, high).minus(&Self::of(graph, low)).plus(-i128::from(gap))
    }

    fn from_comparison(
        graph: &Graph,
        comparison: Comparison,
        left: NodeId,
        right: NodeId,
    ) -> Vec<Self> {
        let between = |low, high, gap| Self::between(graph, low, high, gap);
        match comparison {
            Comparison::Less => vec![between(left, right, 1)],
            Comparison::LessEqual => vec![between(left, right, 0)],
            Comparison::Greater => vec![between(right, left, 1)],
            Comparison::GreaterEqual => vec![between(right, left, 0)],
            Comparison::Equal => vec![between(left, right, 0), between(right, left, 0)],
            Comparison::NotEqual => Vec::new(),
        }
    }

    /// What follows from `top % modulus == remainder`: that `top` is so much past a multiple.
    fn from_remainder(
        graph: &Graph,
        comparison: Comparison,
        left: NodeId,
        right: NodeId,
    ) -> Option<[Self; 2]> {
        let Node::Apply(Operation::Prim(Prim::Mod), operands) = graph.node(left) else {
            return None;
        };
        let modulus = graph.as_int(operands[1]).filter(|&modulus| modulus > 0)?;
        let remainder = match (comparison, graph.as_int(right)?) {
            (Comparison::Equal, remainder) => remainder,
            (Comparison::NotEqual, other @ (0 | 1)) if modulus == 2 => 1 - other,
            _ => return None,
        };
        let quotient = Self::single(graph.find(Prim::FloorDiv, [operands[0], operands[1]])?);
        let (top, value) =
            (Self::of(graph, operands[0]), quotient.times(modulus.into()).plus(remainder.into()));
        Some([top.minus(&value), value.minus(&top)])
    }

    /// The same inequality over the integers, without a common factor.
    fn reduced(&self) -> Self {
        let common = self.terms.values().fold(0, |mut common: i128, &scale| {
            let mut rest = scale.abs();
            while rest != 0 {
                (common, rest) = (rest, common % rest);
            }
            common
        });
        let terms = self.terms.iter().map(|(&atom, scale)| (atom, scale / common));
        Self { terms: terms.collect(), constant: self.constant.div_euclid(common.max(1)) }
    }

    fn plus(mut self, constant: i128) -> Self {
        self.constant += constant;
        self
    }

    fn times(&self, factor: i128) -> Self {
        let terms = self.terms.iter().map(|(&atom, scale)| (atom, scale * factor));
        Self { terms: terms.collect(), constant: self.constant * factor }
    }

    fn minus(&self, other: &Self) -> Self {
        let mut result = self.clone().plus(-other.constant);
        for (&atom, scale) in &other.terms {
            *result.terms.entry(atom).or_default() -= scale;
        }
        result.terms.retain(|_, scale| *scale != 0);
        result
    }

    /// A goal without `atom` which, with `fact`, implies this one.
    fn without(&self, atom: NodeId, fact: &Self) -> Option<Self> {
        let (mine, theirs) = (self.terms[&atom], *fact.terms.get(&atom)?);
        if mine.signum() != theirs.signum() || !self.is_modest() || !fact.is_modest() {
            return None;
        }
        // Integers above -1 are at least 0, which gives back what scaling the goal loses.
        Some(self.times(theirs.abs()).plus(theirs.abs() - 1).minus(&fact.times(mine.abs())))
    }

    /// What follows from two facts, without `atom`, if a common factor makes it stronger than their sum.
    fn with(&self, atom: NodeId, other: &Self) -> Option<Self> {
        let (mine, theirs) = (self.terms[&atom], *other.terms.get(&atom)?);
        if mine.signum() == theirs.signum() || !self.is_modest() || !other.is_modest() {
            return None;
        }
        let sum = self.times(theirs.abs()).minus(&other.times(-mine.abs()));
        let reduced = sum.reduced();
        (reduced.terms != sum.terms).then_some(reduced)
    }

    /// Whether products of two such sums fit easily in 128 bits.
    fn is_modest(&self) -> bool {
        self.constant.abs() < 1 << 70 && self.terms.values().all(|scale| scale.abs() < 1 << 32)
    }
}

pub fn int_comparison(graph: &Graph, condition: NodeId) -> Option<(Comparison, NodeId, NodeId)> {
    match graph.node(condition) {
        Node::Apply(Operation::Prim(Prim::Compare(comparison)), operands)
            if graph.ty(operands[0]) == Ty::Int =>
        {
            Some((*comparison, operands[0], operands[1]))
        }
        _ => None,
    }
}
