//! From the checked op to a [`Program`]. The arithmetic is kept as written, so that bits match.

use std::collections::HashMap;

use opsmith_signature::{ArgId, Comparison, Rule, RuleOp, Signature, TensorType};
use opsmith_spec::model::{self, Definition, Expr, ExprKind, Formula, IndexId, Prim, Scalar};

use super::algebra::{apply, index, int};
use super::{Body, Clause, Hint, Index, Kind, Local, Program, Term, Update};

/// Each local keeps its id.
pub fn import(signature: Signature, formula: &Formula) -> Program {
    let mut program = Program::new(signature);
    for local in &formula.locals {
        let signature = &program.signature;
        let mut importer =
            Importer { signature, formula, loops: Vec::new(), named: HashMap::new() };
        let axes = importer.terms(&local.shape);
        let (names, body) = match &local.definition {
            Definition::Assign { indices, value }
            | Definition::Recurrence { indices, value, .. } => {
                importer.loops.clone_from(indices);
                let names = indices.iter().map(|index| formula.index_names[index.0].as_str());
                (names.collect(), Body::Value(importer.term(value)))
            }
            Definition::Scatter { updates, .. } => {
                let updates = updates.iter().map(|update| importer.update(update));
                (Vec::new(), Body::Updates(updates.collect()))
            }
        };
        let id = program.declare(local.name.clone(), &Local::loops_over(axes, &names), local.span);
        program.set_body(id, body);
        program.locals[id.0].returned = local.returned;
    }
    program
}

pub fn import_axes(signature: &Signature, ty: &TensorType) -> Vec<Term> {
    ty.axes.iter().map(|rule| axis(signature, rule)).collect()
}

fn attribute(signature: &Signature, arg: ArgId) -> Kind {
    let floors = signature.requires.iter().map(|condition| least(&condition.rule, arg));
    Kind::Attr(arg, floors.max().unwrap_or(i64::MIN))
}

/// The least integer that `arg` can be where `condition` holds.
fn least(condition: &Rule, arg: ArgId) -> i64 {
    use Comparison::{Greater, GreaterEqual, Less, LessEqual};
    let (comparison, low, high) = match condition {
        Rule::Binary(RuleOp::And, a, b) => return least(a, arg).max(least(b, arg)),
        Rule::Compare(comparison @ (Less | LessEqual), low, high)
        | Rule::Compare(comparison @ (Greater | GreaterEqual), high, low) => {
            (comparison, low, high)
        }
        _ => return i64::MIN,
    };
    match **low {
        Rule::Int(low) if **high == Rule::Attr(arg) => {
            low.saturating_add(matches!(comparison, Less | Greater).into())
        }
        _ => i64::MIN,
    }
}

fn axis(signature: &Signature, rule: &Rule) -> Term {
    let axis = |rule| axis(signature, rule);
    match rule {
        Rule::Int(value) => int(*value),
        Rule::Size(size) => Term::new(Kind::Size(*size), Scalar::Int),
        Rule::Attr(arg) => Term::new(attribute(signature, *arg), Scalar::Int),
        Rule::Neg(operand) => apply(Prim::Neg, [&axis(operand)]),
        Rule::Binary(operator, left, right) => {
            apply(Prim::in_axis(*operator), [&axis(left), &axis(right)])
        }
        _ => unreachable!("a checked axis has no {rule:?}"),
    }
}

struct Importer<'a> {
    signature: &'a Signature,
    formula: &'a Formula,
    /// The enclosing loops, by level.
    loops: Vec<IndexId>,
    /// An inlined op shares a value between its uses, so it is converted once under each nest.
    named: HashMap<(*const ExprKind, Vec<IndexId>), Term>,
}

impl Importer<'_> {
    fn update(&mut self, update: &model::Update) -> Update {
        self.loops.clear();
        Update {
            clauses: self.enter(&update.clauses),
            subscripts: self.terms(&update.subscripts),
            value: self.term(&update.value),
        }
    }

    fn enter(&mut self, clauses: &[model::Clause]) -> Vec<Clause> {
        let enter = |clause: &model::Clause| match clause {
            model::Clause::If(test) => Clause::If(self.term(test)),
            model::Clause::For { index, start, stop } => {
                let (start, stop) = (self.term(start), self.term(stop));
                let name = Hint(self.formula.index_names[index.0].as_str().into());
                self.loops.push(*index);
                Clause::For { index: Index::Loop(self.loops.len() - 1), name, start, stop }
            }
        };
        clauses.iter().map(enter).collect()
    }

    fn terms(&mut self, exprs: &[Expr]) -> Vec<Term> {
        exprs.iter().map(|expr| self.term(expr)).collect()
    }

    fn term(&mut self, expr: &Expr) -> Term {
        let kind = match &*expr.kind {
            ExprKind::Bool(value) => Kind::Bool(*value),
            ExprKind::Int(value) => Kind::Int(*value),
            ExprKind::Float(value) => Kind::FloatBits(value.to_bits()),
            ExprKind::Size(size) => Kind::Size(*size),
            ExprKind::Attr(arg) => attribute(self.signature, *arg),
            ExprKind::BatchIndex => unreachable!("the front end refuses `batch_index`"),
            ExprKind::IsNone(arg) => Kind::IsNone(*arg),
            ExprKind::IsChoice(arg, choice) => Kind::IsChoice(*arg, *choice),
            ExprKind::Index(id) => {
                let level = self.loops.iter().rposition(|held| held == id);
                return index(Index::Loop(level.expect("a checked index is in scope")));
            }
            ExprKind::Read(tensor, subscripts) => Kind::Read(*tensor, self.terms(subscripts)),
            ExprKind::Apply(prim, operands) => Kind::Apply(*prim, self.terms(operands)),
            ExprKind::If { condition, then, otherwise } => {
                Kind::If(self.term(condition), self.term(then), self.term(otherwise))
            }
            ExprKind::Reduce { reduction, clauses, term } => {
                let outer = self.loops.len();
                let (clauses, term) = (self.enter(clauses), self.term(term));
                self.loops.truncate(outer);
                return Term::reduce(*reduction, &clauses, &term);
            }
            ExprKind::Named(value, _) => return self.named(value),
        };
        Term::new(kind, expr.ty)
    }

    fn named(&mut self, value: &Expr) -> Term {
        let key = (std::sync::Arc::as_ptr(&value.kind), self.loops.clone());
        if let Some(done) = self.named.get(&key) {
            return done.clone();
        }
        let mut term = self.term(value);
        // Only floats have bits to keep, and a name would hide an affine subscript.
        if term.ty() == Scalar::Float {
            term = super::algebra::pinned(&term);
        }
        self.named.insert(key, term.clone());
        term
    }
}
