//! From the checked op to a [`Program`]. The arithmetic is kept as written, so that bits match.

use std::collections::HashMap;

use opsmith_signature::{ArgId, Comparison, Rule, RuleOp, Signature, TensorType};
use opsmith_spec::model::{
    self, Definition, Expr, ExprKind, Formula, IndexId, LocalId, Prim, Reduction, Scalar,
};

use super::algebra::{apply, boolean, index, int, pinned, pinned_as};
use super::{Body, Clause, Hint, Index, Kind, Local, Program, Scope, Term, Update};

/// The `formula` of `forward`, in the op with the given `signature`. Each local keeps its id.
pub fn import(signature: Signature, forward: &Signature, formula: &Formula) -> Program {
    let mut program = Program::new(signature);
    program.joints =
        formula.joints.iter().map(|joint| joint.clone().map(LocalId).collect()).collect();
    let mut bodies = Vec::new();
    for local in &formula.locals {
        let signature = &program.signature;
        let mut importer =
            Importer { signature, formula, loops: Vec::new(), named: HashMap::new() };
        let axes = importer.terms(&local.shape);
        let condition = local.condition.as_ref().map_or(boolean(true), |test| importer.term(test));
        let (names, body) = match &local.definition {
            Definition::Assign { indices, value }
            | Definition::Recurrence { indices, value, .. } => {
                importer.loops.clone_from(indices);
                let names = indices.iter().map(|index| formula.index_names[index.0].as_str());
                (names.collect(), Body::Value(importer.term(value)))
            }
            Definition::Scatter { reduction, updates } => {
                let updates = updates.iter().map(|it| importer.update(it, *reduction, &condition));
                (Vec::new(), Body::Updates(updates.collect()))
            }
        };
        let id = program.declare(local.name.clone(), &Local::loops_over(axes, &names), local.span);
        let imported = &mut program.locals[id.0];
        (imported.returned, imported.condition) = (local.returned, condition);
        imported.is_whole =
            local.returned.is_some_and(|it| forward.returns[it.0].condition.is_none());
        match &local.definition {
            Definition::Assign { .. } => {}
            Definition::Recurrence { directions, .. } => imported.directions.clone_from(directions),
            Definition::Scatter { reduction, .. } => imported.reduction = *reduction,
        }
        bodies.push((id, body));
    }
    bodies.into_iter().for_each(|(id, body)| program.set_body(id, body));
    program
}

pub fn import_axes(signature: &Signature, ty: &TensorType) -> Vec<Term> {
    ty.parts().map(|rule| axis(signature, rule)).collect()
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
    fn update(&mut self, update: &model::Update, reduction: Reduction, condition: &Term) -> Update {
        self.loops.clear();
        let clauses =
            Scope::default().given(condition).within(&self.enter(&update.clauses)).clauses;
        let (subscripts, mut value) = (self.terms(&update.subscripts), self.term(&update.value));
        // Winners are found by equality, so every use of the value must give the same bits.
        if reduction != Reduction::Sum && value.ty() == Scalar::Float {
            value = pinned(&value);
        }
        Update { clauses, subscripts, value }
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
            ExprKind::BatchIndex => Kind::BatchIndex,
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
            ExprKind::Named(value, name) => return self.named(value, name.as_deref()),
        };
        Term::new(kind, expr.ty)
    }

    fn named(&mut self, value: &Expr, name: Option<&str>) -> Term {
        let key = (std::sync::Arc::as_ptr(&value.kind), self.loops.clone());
        if let Some(done) = self.named.get(&key) {
            return done.clone();
        }
        let mut term = self.term(value);
        // Only floats have bits to keep, and a name would hide an affine subscript.
        if term.ty() == Scalar::Float {
            term = pinned_as(&term, Hint(name.unwrap_or_default().into()));
        }
        self.named.insert(key, term.clone());
        term
    }
}
