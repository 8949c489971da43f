//! Gives pieces of a formula locals of their own, over just the indices that they use.

use std::collections::HashMap;

use opsmith_spec::model::{LocalId, Prim, Scalar};

use super::ir::algebra::{boolean, float, index, int, loops, not, select};
use super::ir::{Body, Clause, Kind, Program, Scope, Substitution, Term, Update};
use super::piece::{Axes, Piece};

/// The most expression nodes that one statement may have.
pub const MAX_NODES: usize = 200_000;

/// A smaller piece is left in place, however often it is repeated.
const SHARED_NODES: usize = 16;

/// A piece that is nested deeper is named, so that the printed formula is within the language's limit.
const MAX_DEPTH: usize = 64;

/// A statement has more than [`MAX_NODES`] nodes that cannot be named.
pub struct TooLarge;

/// Names the values of inlined ops, and each reduction that is the same throughout a loop around it.
/// Their gradients are then summed first and passed on once, rather than once for each use.
pub fn name_invariants(program: &mut Program) -> Result<(), TooLarge> {
    Namer::new(program, Mode::Repeated).name()
}

/// Does the same, and also names each large piece that is repeated.
pub fn name_repeats(program: &mut Program) -> Result<(), TooLarge> {
    let mut namer = Namer::new(program, Mode::Counting);
    namer.name()?;
    namer.mode = Mode::Repeated;
    namer.name()
}

/// Names each large slope in the updates that come from the recurrence whose gradient is `owner`.
/// The gradient's own steps and its other readers then share the slope, though at different shifts.
pub fn name_slopes<'u>(
    program: &mut Program,
    owner: LocalId,
    updates: impl Iterator<Item = &'u mut Update>,
) {
    let recurrence = program.joint_of(owner);
    let mut namer = Namer { owner, recurrence, ..Namer::new(program, Mode::Outermost) };
    updates.for_each(|update| *update = namer.update(update));
}

/// Names `value`, a share of the gradient of `owner`, or else its large pieces.
pub fn name_share(program: &mut Program, owner: LocalId, scope: &Scope, value: &Term) -> Term {
    Namer { owner, ..Namer::new(program, Mode::Outermost) }.term(scope, value, 0)
}

/// Which large pieces a walk names, beside those that always get a name.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// It only counts the uses of each, and changes nothing.
    Counting,
    Repeated,
    /// Each that is not inside another.
    Outermost,
}

struct Namer<'a> {
    program: &'a mut Program,
    mode: Mode,
    axes: Axes,
    /// By the key of a piece.
    uses: HashMap<Piece, usize>,
    /// The read of a named piece's local, at the indices of its key.
    names: HashMap<Piece, Term>,
    /// The local whose statement is being walked.
    owner: LocalId,
    /// The locals whose steps are under way there, so that no new local can read them.
    recurrence: Vec<LocalId>,
    nodes: usize,
}

impl<'a> Namer<'a> {
    fn new(program: &'a mut Program, mode: Mode) -> Self {
        let (axes, uses, names) = (Axes::of(program), HashMap::new(), HashMap::new());
        Self {
            program,
            mode,
            axes,
            uses,
            names,
            owner: LocalId(0),
            recurrence: Vec::new(),
            nodes: 0,
        }
    }

    fn name(&mut self) -> Result<(), TooLarge> {
        let order = self.program.order();
        for id in &order {
            let local = &self.program.locals[id.0];
            if let Body::Value(value) = &local.body
                && !self.program.is_recurrence(*id, value)
            {
                let piece = Piece {
                    loops: local.loops.clone(),
                    condition: local.condition.clone(),
                    value: value.clone(),
                };
                self.remember(&piece, &self.program.element(*id));
            }
        }
        for id in order {
            (self.owner, self.recurrence, self.nodes) = (id, self.program.joint_of(id), 0);
            let local = self.program.locals[id.0].clone();
            let body = match &local.body {
                Body::Value(value) => Body::Value(self.inside(&local.scope(), value, 0)),
                Body::Updates(updates) => {
                    Body::Updates(updates.iter().map(|update| self.update(update)).collect())
                }
            };
            if self.nodes > MAX_NODES {
                return Err(TooLarge);
            }
            self.program.set_body(id, body);
        }
        Ok(())
    }

    fn update(&mut self, update: &Update) -> Update {
        let clauses = self.clauses(&Scope::default(), &update.clauses, 0);
        let scope = Scope::new(&update.clauses);
        let subscripts = update.subscripts.iter().map(|term| self.term(&scope, term, 0)).collect();
        Update { clauses, subscripts, value: self.term(&scope, &update.value, 0) }
    }

    fn clauses(&mut self, outer: &Scope, clauses: &[Clause], depth: usize) -> Vec<Clause> {
        let rewrite = |(position, clause): (usize, &Clause)| {
            let scope = outer.within(&clauses[..position]);
            clause.map(|term| self.term(&scope, term, depth))
        };
        clauses.iter().enumerate().map(rewrite).collect()
    }

    /// `term`, or a read of the local that names it.
    fn term(&mut self, scope: &Scope, term: &Term, depth: usize) -> Term {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return term.clone();
        }
        let is_float = term.ty() == Scalar::Float;
        let (value, is_required, is_costly) = match term.kind() {
            Kind::Named(value, _) => (value, true, true),
            Kind::Reduce(..) => (term, term.free().len() < scope.next_level(), true),
            Kind::Apply(..) | Kind::If(..) if is_float => {
                (term, depth > MAX_DEPTH, term.size() >= SHARED_NODES)
            }
            _ => (term, false, false),
        };
        let is_candidate = (is_required || is_costly) && !term.reads_any(&self.recurrence);
        let cut = is_candidate.then(|| Piece::cut(self.program, &self.axes, scope, value));
        let Some((piece, subscripts)) = cut.flatten() else {
            return self.inside(scope, term, depth);
        };
        let (key, order) = piece.key();
        let known = self.names.get(&key).cloned();
        let uses = self.uses.entry(key).or_default();
        if self.mode == Mode::Counting {
            *uses += 1;
            if *uses == 1 && known.is_none() {
                self.inside(&piece.scope(), &piece.value, 0);
            }
            return term.clone();
        }
        if is_required || known.is_some() || *uses > 1 || self.mode == Mode::Outermost {
            // A statement must test for itself the optional arguments that it reads.
            let given = Scope::untested(self.program, value);
            if scope.holds(&given) {
                let element = match known {
                    Some(element) => element.at(&order.into_iter().map(index).collect::<Vec<_>>()),
                    None => self.define(&piece, &given, term),
                };
                return element.at(&subscripts);
            }
        }
        self.inside(scope, term, depth)
    }

    /// `term` with the pieces inside it named.
    fn inside(&mut self, scope: &Scope, term: &Term, depth: usize) -> Term {
        let depth = depth + 1;
        match term.kind() {
            Kind::If(test, then, otherwise) => {
                let then = self.term(&scope.given(test), then, depth);
                let otherwise = self.term(&scope.given(&not(test)), otherwise, depth);
                Term::new(Kind::If(self.term(scope, test, depth), then, otherwise), term.ty())
            }
            Kind::Reduce(reduction, clauses, term) => {
                let (clauses, term) = scope.open(clauses, term);
                let term = self.term(&scope.within(&clauses), &term, depth);
                Term::reduce(*reduction, &self.clauses(scope, &clauses, depth), &term)
            }
            // A name would keep a multiply from being fused with this add, which would change the bits.
            Kind::Apply(Prim::Add | Prim::Sub, _) => term.map(|operand| match operand.kind() {
                Kind::Apply(Prim::Mul, _) => self.inside(scope, operand, depth),
                _ => self.term(scope, operand, depth),
            }),
            _ => term.map(|child| self.term(scope, child, depth)),
        }
    }

    /// Gives `piece`, which is cut from `source`, a local that holds it wherever `given` is true.
    fn define(&mut self, piece: &Piece, given: &Term, source: &Term) -> Term {
        let mode = std::mem::replace(&mut self.mode, Mode::Repeated);
        let value = self.inside(&piece.scope().given(given), &piece.value, 0);
        self.mode = mode;
        let unused = match value.ty() {
            Scalar::Bool => boolean(false),
            Scalar::Int => int(0),
            Scalar::Float => float(0.0),
        };
        let name = match (source.kind(), piece.value.kind()) {
            (Kind::Named(_, name), _) if !name.0.is_empty() => name.0.to_string(),
            (_, Kind::Reduce(reduction, ..)) => format!("{reduction:?}").to_lowercase() + "_value",
            _ => "part".to_owned(),
        };
        let body = Body::Value(select(given, &value, &unused));
        let span = self.program.locals[self.owner.0].span;
        let id = self.program.declare(name, &piece.loops, span);
        self.program.locals[id.0].condition = piece.condition.clone();
        self.program.set_body(id, body);
        let element = self.program.element(id);
        self.remember(piece, &element);
        element
    }

    fn remember(&mut self, piece: &Piece, element: &Term) {
        let (key, order) = piece.key();
        let mut to_key = Substitution::new(order.into_iter().zip(loops(key.loops.len())));
        self.names.entry(key).or_insert_with(|| to_key.term(element));
    }
}
