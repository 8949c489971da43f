//! `name[indices] = value`.

use opsmith_signature::Rule;

use super::ranges::Uses;
use super::recurrence::Member;
use super::scope::Bound;
use super::{Checker, State, build};
use crate::diagnostic::{all, error};
use crate::model::{Expr, ExprKind, IndexId, LocalId, Tensor};
use crate::size;
use crate::syntax::{self, Equation, Kind, Name};

/// How far a formula's check has come, so that a recurrence can be checked again with wider types.
#[derive(Clone, Copy)]
pub struct Progress {
    slots: usize,
    order: usize,
    joints: usize,
    nodes: usize,
    inlined: usize,
}

impl Checker<'_> {
    pub fn assign(&mut self, equation: &Equation) -> Option<()> {
        let names = self.index_names(equation)?;
        let local = self.assigned(equation);
        if local.is_none() {
            self.abandon(&equation.target);
        }
        let (indices, shape, value, loops) = self.scoped(|checker, bound| {
            checker.assume_existing(local);
            let indices = checker.bind_all(&names, bound);
            let shape = local
                .filter(|_| indices.is_some())
                .and_then(|local| checker.shape(local, &names, equation));
            if let Some((indices, shape)) = indices.as_ref().zip(shape.as_ref()) {
                checker.enter_axes(indices, shape, equation);
            }
            let value = match local {
                Some(local) => checker.assigned_value(local, &equation.value),
                None => checker.expr(&equation.value),
            };
            (indices, shape, value, checker.context.clone())
        });
        let (local, indices) = (local?, indices?);
        if shape.is_none() {
            let mut uses = Uses::default();
            uses.add_reads(&equation.value, &equation.target);
            self.report_rangeless(&names, &uses, equation, value.is_some());
        }
        let definition =
            self.classify(Member { local, indices, loops, value: value? }, &[local], None)?;
        self.slots[local.0].shape = shape?;
        self.define(local, definition);
        Some(())
    }

    pub fn index_names(&mut self, equation: &Equation) -> Option<Vec<Name>> {
        self.require_rank(&equation.subscripts)?;
        all(equation.subscripts.iter().map(|subscript| self.index_name(subscript, &equation.value)))
    }

    fn index_name(&mut self, subscript: &syntax::Expr, value: &syntax::Expr) -> Option<Name> {
        let Some(name) = subscript.name() else {
            let error =
                error!(subscript.span, "on the left of `=`, each subscript is a new index name");
            return self.errors.fail(error.help(match (&subscript.kind, &value.kind) {
                (Kind::Ellipsis, _) => "a formula speaks of one batch element, so leave `...` out",
                (_, Kind::Call(function, _)) if matches!(function.text.as_str(), "max" | "min") => {
                    "to scatter, repeat the target exactly: `out[ids[r]] = max(out[ids[r]], x[r])`"
                }
                _ => "to treat some elements differently, use `a if i == 0 else b`; to scatter, use `+=`, `max` or `min`",
            }));
        };
        Some(Name { text: name.to_owned(), span: subscript.span })
    }

    pub fn assigned(&mut self, equation: &Equation) -> Option<LocalId> {
        let Equation { target, subscripts, place, .. } = equation;
        let local = self.target(target, subscripts.len(), None)?;
        self.refuse_summed(local, equation)?;
        self.of_rank(
            &target.text,
            subscripts.iter().collect(),
            self.slots[local.0].shape.len(),
            *place,
        )?;
        self.slots[local.0].state = State::Assigning;
        Some(local)
    }

    pub fn refuse_summed(&mut self, local: LocalId, equation: &Equation) -> Option<()> {
        let Some(reason) = self.why_summed(local) else { return Some(()) };
        let name = &equation.target.text;
        self.errors
            .fail(error!(equation.place, "`{name}` must be written with `+=`, since it {reason}"))
    }

    pub fn bind_all(&mut self, names: &[Name], bound: &mut Bound) -> Option<Vec<IndexId>> {
        all(names.iter().map(|name| self.bind(name, bound)))
    }

    /// Enters the loop over each axis of the target.
    pub fn enter_axes(&mut self, indices: &[IndexId], shape: &[Rule], equation: &Equation) {
        for ((index, axis), name) in indices.iter().zip(shape).zip(&equation.subscripts) {
            self.context.push(build::count_up(*index, size::to_expr(axis, name.span)));
        }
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
        let axes: Vec<_> =
            indices.iter().filter_map(|index| self.first_axis(index, &uses)).collect();
        self.scoped(|checker, _| {
            checker.present |= checker.tie_to_sizes(local, &axes, equation.target.span);
            all(indices.iter().map(|index| checker.range(index, &uses)))
        })
    }

    pub fn report_rangeless(
        &mut self,
        indices: &[Name],
        uses: &Uses,
        equation: &Equation,
        value_passed: bool,
    ) {
        let Some(index) = indices.iter().find(|index| !uses.has(&index.text)) else { return };
        let mut is_mentioned = false;
        equation.value.walk(&mut |expr| is_mentioned |= expr.name() == Some(&index.text));
        // If the value has an error and lacks the index, a forgotten subscript explains both.
        if value_passed || is_mentioned {
            let axes = vec!["<size>"; equation.subscripts.len()].join(", ");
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
        let before = self.progress();
        loop {
            let (value, has_widened) = self.widening_value(local, expr)?;
            let reads_itself = |kind: &ExprKind| matches!(kind, ExprKind::Read(it, _) if *it == Tensor::Local(local));
            if !has_widened || !value.has_node(&reads_itself) {
                return Some(value);
            }
            self.go_back(before);
        }
    }

    /// The value for `local`, and whether that has made the local's type wider.
    pub fn widening_value(&mut self, local: LocalId, expr: &syntax::Expr) -> Option<(Expr, bool)> {
        let value = self.expr(expr)?;
        self.count([&value], expr.span)?;
        let slot = &mut self.slots[local.0];
        if slot.is_declared || value.ty <= slot.ty {
            let (ty, name) = (slot.ty, slot.name.clone());
            return Some((self.store(value, ty, &name)?, false));
        }
        slot.ty = value.ty;
        Some((value, true))
    }

    pub fn progress(&self) -> Progress {
        Progress {
            slots: self.slots.len(),
            order: self.order.len(),
            joints: self.joints.len(),
            nodes: self.meter.nodes,
            inlined: self.meter.inlined,
        }
    }

    pub fn go_back(&mut self, Progress { slots, order, joints, nodes, inlined }: Progress) {
        self.slots.truncate(slots);
        self.order.truncate(order);
        self.joints.truncate(joints);
        (self.meter.nodes, self.meter.inlined) = (nodes, inlined);
    }
}
