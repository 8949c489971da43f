//! Expressions.

use opsmith_signature::Signature;

use super::code::{Code, list};
use super::names::Names;
use super::signature::{element_name, is_choice};
use crate::builtin::{BATCH_INDEX, FUNCTIONS, REDUCTIONS};
use crate::model::{Clause, Expr, ExprKind, Formula, Prim, Reduction, Scalar, Tensor};
use crate::syntax::Precedence;

pub struct Printer<'a> {
    pub signature: &'a Signature,
    pub formula: &'a Formula,
    pub names: Names<'a>,
}

impl<'a> Printer<'a> {
    pub fn new(signature: &'a Signature, formula: &'a Formula) -> Self {
        Self { signature, formula, names: Names::new(signature, formula) }
    }

    /// Code that has the same type as `expr`.
    pub fn expr(&mut self, expr: &Expr) -> Code {
        let args = &self.signature.args;
        match &*expr.kind {
            ExprKind::Bool(value) => Code::boolean(*value),
            ExprKind::Int(value) => Code::int(*value),
            ExprKind::Float(value) => Code::float(*value, |constant| self.names.is_taken(constant)),
            ExprKind::Size(size) => Code::atom(&self.signature.sizes[size.0]),
            ExprKind::Attr(arg) => Code::atom(&args[arg.0].name),
            ExprKind::Index(index) => Code::atom(self.names.index(*index)),
            ExprKind::BatchIndex => Code::atom(BATCH_INDEX),
            ExprKind::IsNone(arg) => Code::is_none(&args[arg.0].name, true),
            ExprKind::IsChoice(arg, at) => is_choice(self.signature, *arg, *at, true),
            ExprKind::Read(tensor, subscripts) => Code::atom(self.element(*tensor, subscripts)),
            ExprKind::Apply(prim, operands) => self.apply(*prim, operands),
            ExprKind::If { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise)
            }
            ExprKind::Reduce { reduction, clauses, term } => self.reduce(*reduction, clauses, term),
            ExprKind::Named(value, _) => match self.names.value(expr) {
                Some(name) => Code::atom(name),
                None => self.expr(value),
            },
        }
    }

    /// Code for a place that makes a float of it anyway.
    pub fn widened(&mut self, expr: &Expr) -> Code {
        self.expr(before_widening(expr).unwrap_or(expr))
    }

    pub fn element(&mut self, tensor: Tensor, subscripts: &[Expr]) -> String {
        let subscripts = list(subscripts.iter().map(|subscript| match subscript.bare_kind() {
            // Alone on an axis of a scatter, it would be a new index.
            ExprKind::BatchIndex => Code::apply(Prim::ToInt, vec![self.expr(subscript)]),
            _ => self.never_negative_literal(subscript),
        }));
        let name = match tensor {
            Tensor::Arg(arg) => &self.signature.args[arg.0].name,
            Tensor::Local(local) => self.names.local(local),
        };
        if subscripts.is_empty() { name.to_owned() } else { format!("{name}[{subscripts}]") }
    }

    /// `for i in range(n)` or `if c`. The index stays in scope.
    pub fn clause(&mut self, clause: &Clause) -> String {
        match clause {
            Clause::If(condition) => format!("if {}", self.expr(condition).at(Precedence::Or)),
            Clause::For { index, start, stop } => {
                let start =
                    Some(start).filter(|start| !matches!(start.bare_kind(), ExprKind::Int(0)));
                let bounds = list(start.into_iter().chain([stop]).map(|bound| self.expr(bound)));
                format!("for {} in range({bounds})", self.names.bind(*index))
            }
        }
    }

    /// A negative literal is refused as a subscript, and makes a float of a power.
    fn never_negative_literal(&mut self, expr: &Expr) -> Code {
        let code = self.expr(expr);
        let is_literal =
            code.text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        if is_literal && code.text.starts_with('-') {
            Code::apply(Prim::ToInt, vec![code])
        } else {
            code
        }
    }

    fn apply(&mut self, prim: Prim, operands: &[Expr]) -> Code {
        let operands = match (prim, operands[0].bare_kind()) {
            (Prim::Not, ExprKind::IsNone(arg)) => {
                return Code::is_none(&self.signature.args[arg.0].name, false);
            }
            (Prim::Not, ExprKind::IsChoice(arg, at)) => {
                return is_choice(self.signature, *arg, *at, false);
            }
            (Prim::Pow, _) if operands[0].ty == Scalar::Int => {
                vec![self.expr(&operands[0]), self.never_negative_literal(&operands[1])]
            }
            (Prim::Cast(element), _) => {
                vec![self.expr(&operands[0]), Code::atom(element_name(self.signature, element))]
            }
            _ => {
                let takes_floats =
                    FUNCTIONS.iter().any(|it| it.prim == prim && it.narrowest == Scalar::Float);
                self.alike(operands.iter().collect(), takes_floats || prim == Prim::Div)
            }
        };
        Code::apply(prim, operands)
    }

    /// Operands that are widened to one type. If nothing else would widen them, the first shows it.
    fn alike(&mut self, operands: Vec<&Expr>, takes_floats: bool) -> Vec<Code> {
        let is_implied =
            takes_floats || operands.iter().any(|operand| before_widening(operand).is_none());
        let codes = operands.iter().enumerate();
        codes
            .map(|(at, it)| if is_implied || at > 0 { self.widened(it) } else { self.expr(it) })
            .collect()
    }

    fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Code {
        let condition = self.expr(condition);
        match (then.bare_kind(), otherwise.bare_kind()) {
            (_, ExprKind::Bool(false)) => Code::and(condition, self.expr(then)),
            (ExprKind::Bool(true), _) => Code::or(condition, self.expr(otherwise)),
            _ => {
                let mut branches = self.alike(vec![then, otherwise], false);
                Code::conditional(condition, branches.remove(0), branches.remove(0))
            }
        }
    }

    fn reduce(&mut self, reduction: Reduction, clauses: &[Clause], term: &Expr) -> Code {
        // A generator starts with a `for`, so conditions that come first go around it.
        if let [Clause::If(condition), rest @ ..] = clauses {
            let (condition, inner) = (self.expr(condition), self.reduce(reduction, rest, term));
            return Code::conditional(
                condition,
                inner,
                self.expr(&reduction.empty(term.ty, term.span)),
            );
        }
        let depth = self.names.depth();
        let mut clauses = self.clauses(clauses, [term]);
        if clauses.is_empty() {
            clauses.push(format!("for {} in range(1)", self.names.fresh("_")));
        }
        let takes_floats = matches!(reduction, Reduction::Mean | Reduction::LogSumExp);
        let term = if takes_floats { self.widened(term) } else { self.expr(term) };
        self.names.unbind_to(depth);
        let (name, _) = REDUCTIONS.iter().find(|it| it.1 == reduction).expect("each has a name");
        Code::atom(format!("{name}({} {})", term.text, clauses.join(" ")))
    }
}

/// The operand of a conversion to float.
fn before_widening(expr: &Expr) -> Option<&Expr> {
    match expr.bare_kind() {
        ExprKind::Apply(Prim::ToFloat, operands) => Some(&operands[0]),
        _ => None,
    }
}
