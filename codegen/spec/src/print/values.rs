//! Puts back the `for name in [value]` clauses, which the model keeps only as shared expressions.

use super::expr::Printer;
use crate::model::{Clause, Expr, ExprKind, Tensor};

impl Printer<'_> {
    /// The clauses, with one before each for the named values that it needs, and at the end for
    /// those that the expressions `inside` them need. All stay in scope.
    pub fn clauses<'e>(
        &mut self,
        clauses: &[Clause],
        inside: impl IntoIterator<Item = &'e Expr>,
    ) -> Vec<String> {
        let mut printed = Vec::new();
        for clause in clauses {
            clause.exprs().into_iter().for_each(|expr| self.name_values(expr, false, &mut printed));
            printed.push(self.clause(clause));
        }
        inside.into_iter().for_each(|expr| self.name_values(expr, false, &mut printed));
        printed
    }

    /// A name is lazy, so its value may leave a branch, unless that proves an argument to be given.
    fn name_values(&mut self, expr: &Expr, is_in_branch: bool, printed: &mut Vec<String>) {
        match &*expr.kind {
            // A reduction names its own.
            ExprKind::Reduce { .. } => {}
            ExprKind::Named(..) if self.names.value(expr).is_some() => {}
            ExprKind::Named(value, Some(wanted)) => {
                self.name_values(value, is_in_branch, printed);
                if !(is_in_branch && self.may_be_none(value)) {
                    let code = self.expr(value).text;
                    printed
                        .push(format!("for {} in [{code}]", self.names.bind_value(expr, wanted)));
                }
            }
            kind => {
                for (at, child) in expr.children().into_iter().enumerate() {
                    let is_branch = at > 0 && matches!(kind, ExprKind::If { .. });
                    self.name_values(child, is_in_branch || is_branch, printed);
                }
            }
        }
    }

    /// Whether `value` reads what some calls lack.
    fn may_be_none(&self, value: &Expr) -> bool {
        let (args, solve) = (&self.signature.args, &self.signature.solve);
        value.has_node(&|kind| match kind {
            ExprKind::Attr(arg)
            | ExprKind::IsChoice(arg, _)
            | ExprKind::Read(Tensor::Arg(arg), _) => args[arg.0].optional,
            ExprKind::Size(size) => {
                solve.iter().any(|step| step.size == *size && args[step.arg.0].optional)
            }
            ExprKind::Read(Tensor::Local(local), _) => {
                self.formula.locals[local.0].condition.is_some()
            }
            _ => false,
        })
    }
}

pub fn has_named_value(expr: &Expr) -> bool {
    expr.has_node(&|kind| matches!(kind, ExprKind::Named(_, Some(_))))
}
