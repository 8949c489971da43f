//! What the enclosing loops and conditions prove. Every answer errs on the side of "unknown".

use std::collections::BTreeSet;

use opsmith_signature::Comparison;
use opsmith_spec::model::{Prim, Scalar, Tensor};

use super::affine::Affine;
use super::algebra::{all_of, int, is_given, less, not};
use super::bounds::bounds;
use super::{Clause, Index, Kind, Program, Substitution, Term};

/// How many sums one proof may try. Real subscripts need a handful.
const PROOF_STEPS: usize = 200;

/// The loops and conditions around a term, outermost first.
#[derive(Clone, Default)]
pub struct Scope {
    pub clauses: Vec<Clause>,
}

impl Scope {
    pub fn new(clauses: &[Clause]) -> Self {
        Self { clauses: clauses.to_vec() }
    }

    pub fn within(&self, clauses: &[Clause]) -> Self {
        Self { clauses: [&self.clauses, clauses].concat() }
    }

    pub fn given(&self, test: &Term) -> Self {
        self.within(&conjuncts(test).into_iter().map(Clause::If).collect::<Vec<_>>())
    }

    /// A reduction's clauses and term, with its indices as the next loops of this scope.
    pub fn open(&self, clauses: &[Clause], term: &Term) -> (Vec<Clause>, Term) {
        let mut rename = Substitution::renaming(clauses, (self.next_level()..).map(Index::Loop));
        (rename.clauses(clauses), rename.term(term))
    }

    /// The first level above all of this scope's loops.
    pub fn next_level(&self) -> usize {
        match self.clauses.iter().filter_map(Clause::index).max() {
            Some(Index::Loop(level)) => level + 1,
            _ => 0,
        }
    }

    /// Whether evaluating `term` here may raise an error, or use what may be None.
    pub fn can_fail(&self, program: &Program, term: &Term) -> bool {
        match term.kind() {
            Kind::If(test, then, otherwise) => {
                return self.can_fail(program, test)
                    || self.given(test).can_fail(program, then)
                    || self.given(&not(test)).can_fail(program, otherwise);
            }
            Kind::Reduce(_, clauses, term) => {
                let (clauses, term) = self.open(clauses, term);
                return self.clauses_can_fail(program, &clauses)
                    || self.within(&clauses).can_fail(program, &term);
            }
            Kind::Read(tensor, subscripts) => {
                let is_lazy = matches!(tensor, Tensor::Local(id) if program.locals[id.0].can_fail);
                if is_lazy || !self.in_range(subscripts, program.axes(*tensor)) {
                    return true;
                }
            }
            Kind::Apply(prim, operands) if term.ty() == Scalar::Int => {
                let least = match prim {
                    Prim::FloorDiv | Prim::Mod => Some(1),
                    Prim::Pow => Some(0),
                    _ => None,
                };
                if least.is_some_and(|least| !self.proves(Affine::of(&operands[1]).offset(-least)))
                {
                    return true;
                }
            }
            _ => {}
        }
        optional_use(program, term).is_some_and(|it| !self.holds(&test_for(program, it)))
            || term.kind().children().into_iter().any(|child| self.can_fail(program, child))
    }

    pub fn clause_can_fail(&self, program: &Program, clause: &Clause) -> bool {
        clause.terms().into_iter().any(|term| self.can_fail(program, term))
    }

    pub fn clauses_can_fail(&self, program: &Program, clauses: &[Clause]) -> bool {
        let mut each = clauses.iter().enumerate();
        each.any(|(done, clause)| self.within(&clauses[..done]).clause_can_fail(program, clause))
    }

    pub fn in_range(&self, subscripts: &[Term], axes: Vec<&Term>) -> bool {
        subscripts.iter().zip(axes).all(|(subscript, axis)| {
            self.proves(Affine::of(subscript))
                && self.proves(Affine::difference(axis, subscript).offset(-1))
        })
    }

    /// The condition that nothing is None which `term` uses without testing it itself.
    pub fn untested(program: &Program, term: &Term) -> Term {
        fn collect(program: &Program, scope: &Scope, term: &Term, found: &mut BTreeSet<Tensor>) {
            found.extend(
                optional_use(program, term).filter(|it| !scope.holds(&test_for(program, *it))),
            );
            match term.kind() {
                Kind::If(test, then, otherwise) => {
                    collect(program, scope, test, found);
                    collect(program, &scope.given(test), then, found);
                    collect(program, &scope.given(&not(test)), otherwise, found);
                }
                Kind::Reduce(_, clauses, term) => {
                    for (position, clause) in clauses.iter().enumerate() {
                        for part in clause.terms() {
                            collect(program, &scope.within(&clauses[..position]), part, found);
                        }
                    }
                    collect(program, &scope.within(clauses), term, found);
                }
                kind => {
                    kind.children().iter().for_each(|part| collect(program, scope, part, found))
                }
            }
        }
        let mut found = BTreeSet::new();
        let has_optional = program.signature.args.iter().any(|arg| arg.optional);
        if has_optional || term.reads().iter().any(|it| is_conditional(program, *it)) {
            collect(program, &Scope::default(), term, &mut found);
        }
        let mut tests = Vec::new();
        for test in found.into_iter().flat_map(|it| conjuncts(&test_for(program, it))) {
            if !tests.contains(&test) {
                tests.push(test);
            }
        }
        all_of(&tests)
    }

    /// Whether `test` is known to be true here.
    pub fn holds(&self, test: &Term) -> bool {
        let facts = self.facts();
        conjuncts(test).iter().all(|part| facts.contains(part) || self.holds_by_range(part))
    }

    fn holds_by_range(&self, test: &Term) -> bool {
        let failures = conjuncts(&not(test));
        if failures.len() > 1 {
            return failures.iter().any(|failure| self.holds(&not(failure)));
        }
        match compared(test) {
            Some((Comparison::NotEqual, a, b)) => [(a, b), (b, a)]
                .iter()
                .any(|(a, b)| self.proves(Affine::difference(a, b).offset(-1))),
            Some(_) => margins(test).into_iter().all(|margin| self.proves(margin)),
            None => false,
        }
    }

    /// Whether `goal` is known to be zero or more here.
    pub fn proves(&self, goal: Affine) -> bool {
        let mut steps = PROOF_STEPS;
        if bounds(&self.clauses, &goal, &mut steps) {
            return true;
        }
        let mut known = Vec::new();
        for fact in self.facts() {
            known.extend(margins(&fact));
            if let Some((Comparison::NotEqual, a, b)) = compared(&fact) {
                let gaps = [Affine::difference(a, b), Affine::difference(b, a)].into_iter();
                known.extend(
                    gaps.filter(|gap| bounds(&self.clauses, gap, &mut steps)).map(|g| g.offset(-1)),
                );
            }
        }
        known
            .iter()
            .any(|margin| bounds(&self.clauses, &goal.clone().plus(&margin.term(), -1), &mut steps))
    }

    /// The conditions that hold here. Inside a loop, that includes its range not being empty.
    fn facts(&self) -> Vec<Term> {
        let fact = |clause: &Clause| match clause {
            Clause::If(test) => conjuncts(test),
            Clause::For { start, stop, .. } => {
                let mut facts = vec![less(start, stop)];
                if let (Kind::Int(0), Kind::Apply(Prim::Mul, factors)) = (start.kind(), stop.kind())
                {
                    let sizes =
                        factors.iter().filter(|factor| matches!(factor.kind(), Kind::Size(_)));
                    facts.extend(sizes.map(|size| less(&int(0), size)));
                }
                facts
            }
        };
        self.clauses.iter().flat_map(fact).collect()
    }
}

/// The tests that make up `a and b and ...`, in the order of evaluation.
pub fn conjuncts(test: &Term) -> Vec<Term> {
    let both = |a: &Term, b: &Term| [conjuncts(a), conjuncts(b)].concat();
    match test.kind() {
        Kind::Bool(true) => Vec::new(),
        Kind::If(a, b, otherwise) if *otherwise.kind() == Kind::Bool(false) => both(a, b),
        Kind::Apply(Prim::Not, operands) => match operands[0].kind() {
            Kind::If(a, then, b) if *then.kind() == Kind::Bool(true) => both(&not(a), &not(b)),
            Kind::Apply(Prim::Not, inner) => conjuncts(&inner[0]),
            _ => vec![not(&operands[0])],
        },
        _ => vec![test.clone()],
    }
}

fn compared(test: &Term) -> Option<(Comparison, &Term, &Term)> {
    match test.kind() {
        Kind::Apply(Prim::Compare(comparison), operands) if operands[0].ty() == Scalar::Int => {
            Some((*comparison, &operands[0], &operands[1]))
        }
        _ => None,
    }
}

/// The sums that are zero or more exactly when a comparison of integers holds.
pub fn margins(test: &Term) -> Vec<Affine> {
    let Some((comparison, a, b)) = compared(test) else { return Vec::new() };
    let (above, below) = (Affine::difference(a, b), Affine::difference(b, a));
    match comparison {
        Comparison::Less => vec![below.offset(-1)],
        Comparison::LessEqual => vec![below],
        Comparison::Greater => vec![above.offset(-1)],
        Comparison::GreaterEqual => vec![above],
        Comparison::Equal => vec![above, below],
        Comparison::NotEqual => Vec::new(),
    }
}

/// The optional argument or local without which this node, apart from its children, has no value.
fn optional_use(program: &Program, term: &Term) -> Option<Tensor> {
    match term.kind() {
        Kind::Read(Tensor::Arg(arg), _) | Kind::Attr(arg, _) | Kind::IsChoice(arg, _) => {
            program.signature.args[arg.0].optional.then_some(Tensor::Arg(*arg))
        }
        Kind::Read(local, _) => is_conditional(program, *local).then_some(*local),
        Kind::Size(size) => program.optional_source(*size).map(Tensor::Arg),
        _ => None,
    }
}

fn is_conditional(program: &Program, tensor: Tensor) -> bool {
    matches!(tensor, Tensor::Local(id) if *program.locals[id.0].condition.kind() != Kind::Bool(true))
}

/// The condition that an optional argument or local is not None.
fn test_for(program: &Program, optional: Tensor) -> Term {
    match optional {
        Tensor::Arg(arg) => is_given(arg),
        Tensor::Local(id) => program.locals[id.0].condition.clone(),
    }
}
