//! `name[indices] = value`.

use std::mem::discriminant;

use opsmith_signature::Rule;

use super::ranges::Uses;
use super::{Checker, State, build};
use crate::diagnostic::{Diagnostic, all, error};
use crate::model::{Expr, ExprKind, LocalId, Tensor};
use crate::size;
use crate::syntax::{self, Equation, Kind, Name};

impl Checker<'_> {
    /// `blocks` holds the header of each block around the statement.
    pub fn assign(&mut self, equation: &Equation, blocks: &[&syntax::Clause]) -> Option<()> {
        if let Some(error) = misplaced(equation, blocks) {
            return self.errors.fail(error);
        }
        self.require_rank(&equation.subscripts)?;
        let names = all(equation.subscripts.iter().map(|subscript| self.index_name(subscript)))?;
        let local = self.assigned(equation);
        if local.is_none() {
            self.abandon(&equation.target);
        }
        let (indices, shape, value) = self.scoped(|checker, bound| {
            let indices = all(names.iter().map(|name| checker.bind(name, bound)));
            let shape = local
                .filter(|_| indices.is_some())
                .and_then(|local| checker.shape(local, &names, equation));
            for ((index, axis), name) in
                indices.iter().flatten().zip(shape.iter().flatten()).zip(&names)
            {
                checker.context.push(build::count_up(*index, size::to_expr(axis, name.span)));
            }
            let value = match local {
                Some(local) => checker.assigned_value(local, &equation.value),
                None => checker.expr(&equation.value),
            };
            (indices, shape, value)
        });
        let (local, indices) = (local?, indices?);
        if shape.is_none() {
            self.report_rangeless(&names, equation, value.is_some());
        }
        let definition = self.classify(local, indices, value?)?;
        self.slots[local.0].shape = shape?;
        self.define(local, definition);
        Some(())
    }

    fn index_name(&mut self, subscript: &syntax::Expr) -> Option<Name> {
        let Some(name) = subscript.name() else {
            let error =
                error!(subscript.span, "on the left of `=`, each subscript is a new index name");
            return self.errors.fail(error.help(match subscript.kind {
                Kind::Ellipsis => "a formula speaks of one batch element, so leave `...` out",
                _ => "to treat some elements differently, use `a if i == 0 else b`; to scatter, use `+=`",
            }));
        };
        Some(Name { text: name.to_owned(), span: subscript.span })
    }

    fn assigned(&mut self, equation: &Equation) -> Option<LocalId> {
        let Equation { target, subscripts, place, .. } = equation;
        let local = self.target(target, subscripts.len(), false)?;
        if let Some(reason) = self.why_summed(local) {
            let error =
                error!(*place, "`{}` must be written with `+=`, since it {reason}", target.text);
            return self.errors.fail(error);
        }
        self.of_rank(
            &target.text,
            subscripts.iter().collect(),
            self.slots[local.0].shape.len(),
            *place,
        )?;
        self.slots[local.0].state = State::Assigning;
        Some(local)
    }

    fn shape(
        &mut self,
        local: LocalId,
        indices: &[Name],
        equation: &Equation,
    ) -> Option<Vec<Rule>> {
        if self.slots[local.0].is_declared {
            return Some(self.slots[local.0].shape.clone());
        }
        let mut uses = Uses::default();
        uses.add_reads(&equation.value, &equation.target);
        all(indices.iter().map(|index| self.range(index, &uses)))
    }

    fn report_rangeless(&mut self, indices: &[Name], equation: &Equation, value_passed: bool) {
        let mut uses = Uses::default();
        uses.add_reads(&equation.value, &equation.target);
        let Some(index) = indices.iter().find(|index| !uses.has(&index.text)) else { return };
        let mut is_mentioned = false;
        equation.value.walk(&mut |expr| is_mentioned |= expr.name() == Some(&index.text));
        // If the value has an error and lacks the index, a forgotten subscript explains both.
        if value_passed || is_mentioned {
            let axes = vec!["<size>"; indices.len()].join(", ");
            let help = format!(
                "it stands alone as no subscript on the right, so declare the shape first: `{}: float[{axes}]`",
                equation.target.text
            );
            self.errors
                .report(error!(index.span, "the range of `{}` is unknown", index.text).help(help));
        }
    }

    /// An undeclared recurrence takes the widest type of its steps, so it is checked until that settles.
    fn assigned_value(&mut self, local: LocalId, expr: &syntax::Expr) -> Option<Expr> {
        let before = (self.slots.len(), self.order.len(), self.meter.nodes, self.meter.inlined);
        loop {
            let value = self.expr(expr)?;
            self.count([&value], expr.span)?;
            let slot = &mut self.slots[local.0];
            if slot.is_declared || value.ty <= slot.ty {
                let (ty, name) = (slot.ty, slot.name.clone());
                return self.store(value, ty, &name);
            }
            slot.ty = value.ty;
            let reads_itself = |kind: &ExprKind| matches!(kind, ExprKind::Read(it, _) if *it == Tensor::Local(local));
            if !value.has_node(&reads_itself) {
                return Some(value);
            }
            self.slots.truncate(before.0);
            self.order.truncate(before.1);
            (self.meter.nodes, self.meter.inlined) = (before.2, before.3);
        }
    }
}

/// The error for an `=` inside a block, or one that means to be a scatter.
fn misplaced(equation: &Equation, blocks: &[&syntax::Clause]) -> Option<Diagnostic> {
    let Equation { target, subscripts, place, value } = equation;
    let is_target = |expr: &syntax::Expr| match &expr.kind {
        Kind::Subscript(name, read) => {
            name.text == target.text && are_alike(read.iter(), subscripts.iter())
        }
        _ => subscripts.is_empty() && expr.name() == Some(&target.text),
    };
    if let Kind::Call(function, arguments) = &value.kind
        && matches!(function.text.as_str(), "min" | "max")
        && arguments.iter().any(|argument| is_target(&argument.value))
        && (!blocks.is_empty() || !subscripts.is_empty())
    {
        return Some(error!(*place, "a scatter with `{}` is not supported yet", function.text));
    }
    let first = subscripts.first().and_then(syntax::Expr::name);
    match blocks {
        [] => None,
        [syntax::Clause::For { index, .. }] if first == Some(&index.text) => {
            let error = error!(*place, "a `for` block around `=` statements is not supported yet");
            Some(
                error.help(
                    "leave the `for` out: an index on the left of `=` runs over its whole axis",
                ),
            )
        }
        _ => {
            let error = error!(*place, "only `+=` can stand inside a block");
            Some(error.help("define it outside, with `a if condition else b` for a choice"))
        }
    }
}

/// Whether two lists of subscripts have the same names, integers and structure.
fn are_alike<'e>(
    a: impl ExactSizeIterator<Item = &'e syntax::Expr>,
    b: impl ExactSizeIterator<Item = &'e syntax::Expr>,
) -> bool {
    a.len() == b.len()
        && a.zip(b).all(|(a, b)| {
            let heads_match = match (&a.kind, &b.kind) {
                (Kind::Name(a), Kind::Name(b)) => a == b,
                (Kind::Int(a), Kind::Int(b)) => a == b,
                (Kind::Arithmetic(a, ..), Kind::Arithmetic(b, ..)) => a == b,
                (Kind::Subscript(a, _), Kind::Subscript(b, _)) => a.text == b.text,
                (a, b) => discriminant(a) == discriminant(b),
            };
            heads_match && are_alike(a.kind.children().into_iter(), b.kind.children().into_iter())
        })
}
