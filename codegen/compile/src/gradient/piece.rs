//! A term as the body of a local would hold it: over one axis for each index that it uses.

use opsmith_signature::ArgId;
use opsmith_spec::model::{Prim, Scalar, Tensor};

use super::ir::affine::Affine;
use super::ir::algebra::{and, apply, boolean, index, int};
use super::ir::{Clause, Index, Kind, Program, Scope, Substitution, Term};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Piece {
    pub loops: Vec<Clause>,
    /// The calls in which its axes are valid.
    pub condition: Term,
    pub value: Term,
}

/// The lengths that are known to be valid, and so may be a new local's axes.
pub struct Axes {
    in_every_call: Vec<Term>,
    /// Each with the condition of the local that has it.
    conditional: Vec<(Term, Term)>,
}

impl Piece {
    /// The piece for `value`, and the subscripts that read `value` from it. There is none if the
    /// range of one of its indices has no known bound.
    pub fn cut(
        program: &Program,
        axes: &Axes,
        scope: &Scope,
        value: &Term,
    ) -> Option<(Self, Vec<Term>)> {
        let (mut loops, mut condition) = (Vec::new(), boolean(true));
        for wanted in value.free() {
            let own = scope.clauses.iter().find(|clause| clause.index() == Some(*wanted))?;
            let Clause::For { name, start, stop, .. } = own else { return None };
            let stop = axes.covering(program, scope, start, stop).or_else(|| {
                let is_valid = |(axis, test): &&(Term, Term)| axis == stop && scope.holds(test);
                let (_, test) = axes.conditional.iter().find(is_valid)?;
                condition = and(&condition, test);
                scope.proves(Affine::of(start)).then(|| stop.clone())
            })?;
            loops.push(Clause::For { index: *wanted, name: name.clone(), start: int(0), stop });
        }
        Some((
            Self::over(&loops, &condition, value),
            value.free().iter().copied().map(index).collect(),
        ))
    }

    /// The piece with its axes in order of first use, which its transposes share, and its own
    /// indices in that order.
    pub fn key(&self) -> (Self, Vec<Index>) {
        let mut order = Vec::new();
        first_uses(&self.value, &mut order);
        let mut loops = self.loops.clone();
        loops.sort_by_key(|clause| order.iter().position(|used| clause.index() == Some(*used)));
        (
            Self::over(&loops, &self.condition, &self.value),
            loops.iter().filter_map(Clause::index).collect(),
        )
    }

    pub fn scope(&self) -> Scope {
        Scope::default().given(&self.condition).within(&self.loops)
    }

    fn over(loops: &[Clause], condition: &Term, value: &Term) -> Self {
        let mut rename = Substitution::renaming(loops, (0..).map(Index::Loop));
        Self {
            loops: rename.clauses(loops),
            condition: condition.clone(),
            value: rename.term(value),
        }
    }
}

fn first_uses(term: &Term, order: &mut Vec<Index>) {
    let is_new = |index: &Index| matches!(index, Index::Loop(_)) && !order.contains(index);
    if !term.free().iter().any(is_new) {
        return;
    }
    match term.kind() {
        Kind::Index(index) => order.push(*index),
        kind => kind.children().into_iter().for_each(|child| first_uses(child, order)),
    }
}

impl Axes {
    pub fn of(program: &Program) -> Self {
        let args = (0..).map(ArgId).zip(&program.signature.args).filter(|(_, arg)| !arg.optional);
        let args = args.map(|(id, _)| (Tensor::Arg(id), boolean(true)));
        let locals = program.order().into_iter();
        let locals = locals.map(|id| (Tensor::Local(id), program.locals[id.0].condition.clone()));
        let (mut in_every_call, mut conditional) = (Vec::new(), Vec::new());
        for (tensor, condition) in args.chain(locals) {
            for axis in program.axes(tensor) {
                if condition != boolean(true) {
                    conditional.push((axis.clone(), condition.clone()));
                } else if !in_every_call.contains(axis)
                    && Scope::untested(program, axis) == condition
                {
                    in_every_call.push(axis.clone());
                }
            }
        }
        Self { in_every_call, conditional }
    }

    fn covering(
        &self,
        program: &Program,
        scope: &Scope,
        start: &Term,
        stop: &Term,
    ) -> Option<Term> {
        // Conditions are left out, so that the answer is the same in every branch.
        let mut scope = scope.clone();
        scope.clauses.retain(|clause| clause.index().is_some());
        if !scope.proves(Affine::of(start)) {
            return None;
        }
        let is_rule = is_axis(stop) && !Scope::default().can_fail(program, stop);
        if self.in_every_call.contains(stop)
            || (is_rule && Scope::default().proves(Affine::of(stop)))
        {
            return Some(stop.clone());
        }
        let covering =
            self.in_every_call.iter().find(|axis| scope.proves(Affine::difference(axis, stop)));
        covering.cloned().or_else(|| is_rule.then(|| apply(Prim::Max, [stop, &int(0)])))
    }
}

/// Whether the language allows `term` in a shape.
fn is_axis(term: &Term) -> bool {
    use Prim::{Add, FloorDiv, Max, Min, Mod, Mul, Neg, Sub};
    match term.kind() {
        Kind::Int(_) | Kind::Size(_) | Kind::Attr(..) => term.ty() == Scalar::Int,
        Kind::Apply(Add | Sub | Mul | Neg | FloorDiv | Mod | Min | Max, operands) => {
            operands.iter().all(is_axis)
        }
        _ => false,
    }
}
