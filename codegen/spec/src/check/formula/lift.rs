//! Makes a callee's local with axes into a local of the caller.
//!
//! The call may stand inside loops, so the local gains an axis for each of them. It may
//! stand under conditions, so the local is zero wherever they fail, and reads nothing there.

use std::collections::HashMap;
use std::ops::Range;

use opsmith_signature::{MAX_RANK, Rule, RuleOp};

use super::{Checker, Slot, State, build};
use crate::diagnostic::error;
use crate::model::traverse::Rewrite;
use crate::model::{
    Clause, Definition, Expr, ExprKind, IndexId, Local, LocalId, Prim, Scalar, Span, Tensor,
};
use crate::size;
use crate::syntax::Name;

/// The loops and conditions around a call.
#[derive(Default)]
pub struct Frame {
    loops: Vec<Loop>,
    guards: Vec<Clause>,
    /// How many of the local's own axes come before the new ones: the steps of a joint stay first.
    position: usize,
}

struct Loop {
    /// The caller's index.
    outer: IndexId,
    /// The index of the new axis, which starts at zero.
    inner: IndexId,
    start: Expr,
    length: Rule,
}

impl Frame {
    pub fn new(checker: &mut Checker, local: &Local, position: usize, call: &Name) -> Option<Self> {
        let mut frame = Self { position, ..Self::default() };
        for clause in checker.context.clone() {
            let Clause::For { index, start, stop } = clause else {
                frame.guards.push(clause);
                continue;
            };
            let (Some(from), Some(to)) = (checker.fixed_axis(&start), checker.fixed_axis(&stop))
            else {
                return checker.refuse_lift(
                    local,
                    call,
                    "a `range` around the call depends on more than sizes",
                );
            };
            let length = match (from, to) {
                (Rule::Int(0), to @ (Rule::Size(_) | Rule::Int(0..))) => to,
                (Rule::Int(0), to) => size::binary(RuleOp::Max, to, Rule::Int(0)),
                (from, to) => {
                    size::binary(RuleOp::Max, size::binary(RuleOp::Sub, to, from), Rule::Int(0))
                }
            };
            let length = checker.spellings.settle(length);
            let inner = checker.new_index(&checker.index_names[index.0].clone());
            frame.loops.push(Loop { outer: index, inner, start, length });
        }
        Some(frame)
    }

    /// The new subscripts, as the local's own definition writes them.
    pub fn inner_subscripts(&self, span: Span) -> Vec<Expr> {
        self.loops.iter().map(|it| build::index(it.inner, span)).collect()
    }

    /// The new subscripts, as the place of the call writes them.
    pub fn outer_subscripts(&self, span: Span) -> Vec<Expr> {
        self.loops
            .iter()
            .map(|it| shifted(Prim::Sub, build::index(it.outer, span), &it.start))
            .collect()
    }

    /// Adds `local` to the caller. `shape` and `definition` are in the terms of the place of the call.
    pub fn lift(
        &self,
        checker: &mut Checker,
        local: &Local,
        shape: &[Expr],
        definition: &Definition,
        call: &Name,
    ) -> Option<()> {
        let guards = || self.guards.iter().flat_map(Clause::exprs);
        checker.count(definition.roots().into_iter().chain(guards()).chain(shape), call.span)?;
        if definition.roots().into_iter().chain(guards()).any(|expr| checker.reads_unfinished(expr))
        {
            return checker.refuse_lift(
                local,
                call,
                "the call depends on the recurrence that it is part of",
            );
        }
        let Some(mut shape) =
            shape.iter().map(|axis| checker.fixed_axis(axis)).collect::<Option<Vec<_>>>()
        else {
            return checker.refuse_lift(
                local,
                call,
                "its shape depends on more than sizes and attributes",
            );
        };
        if shape.iter().filter_map(size::constant).any(|length| length < 0) {
            return checker.refuse_lift(local, call, "the call gives it a negative axis");
        }
        shape = shape.into_iter().map(|axis| checker.spellings.settle(axis)).collect();
        shape.splice(self.place(), self.loops.iter().map(|it| it.length.clone()));
        if shape.len() > MAX_RANK {
            return checker.refuse_lift(
                local,
                call,
                "the loops around the call give it too many axes",
            );
        }
        let definition = self.close(checker, definition, call.span);
        let name =
            checker.lifted_name(&format!("{}_{}", call.text.trim_start_matches('_'), local.name));
        let (span, ty) = (call.span, local.ty);
        checker.slots.push(Slot {
            name,
            span,
            ty,
            shape,
            is_declared: true,
            returned: None,
            condition: None,
            state: State::Awaited,
        });
        checker.define(LocalId(checker.slots.len() - 1), definition);
        Some(())
    }

    fn place(&self) -> Range<usize> {
        self.position..self.position
    }

    /// `definition`, with the frame's loops and conditions made part of it.
    fn close(&self, checker: &mut Checker, definition: &Definition, span: Span) -> Definition {
        let moved =
            |it: &Loop| (it.outer, shifted(Prim::Add, build::index(it.inner, span), &it.start));
        let mut rebase = Rebase {
            indices: self.loops.iter().map(moved).collect(),
            done: HashMap::new(),
            checker,
        };
        let guards = rebase.clauses(&self.guards);
        let mut definition = rebase.definition(definition);
        let leading = self.loops.iter().map(|it| it.inner);
        if let Definition::Recurrence { directions, .. } = &mut definition {
            directions.splice(self.place(), self.loops.iter().map(|_| None));
        }
        match &mut definition {
            Definition::Assign { indices, value }
            | Definition::Recurrence { indices, value, .. } => {
                indices.splice(self.place(), leading);
                *value = build::guarded(value.clone(), &guards, &build::zero(value.ty, value.span));
            }
            Definition::Scatter { updates, .. } => {
                for update in updates {
                    let loops = self
                        .loops
                        .iter()
                        .map(|it| build::count_up(it.inner, size::to_expr(&it.length, span)));
                    update.clauses.splice(..0, loops.chain(guards.iter().cloned()));
                    update.subscripts.splice(..0, self.inner_subscripts(span));
                }
            }
        }
        definition
    }
}

fn shifted(prim: Prim, index: Expr, by: &Expr) -> Expr {
    match *by.kind {
        ExprKind::Int(0) => index,
        _ => build::apply(prim, vec![index, by.clone()], Scalar::Int, by.span),
    }
}

impl Checker<'_> {
    /// Whether `expr` makes sense only at the place of the call.
    pub fn depends_on_context(&self, expr: &Expr) -> bool {
        let is_outer = |index| {
            self.context
                .iter()
                .any(|it| matches!(it, Clause::For { index: outer, .. } if *outer == index))
        };
        (self.present | self.written_like) != 0
            || expr.has_node(&|kind| matches!(kind, ExprKind::Index(index) if is_outer(*index)))
    }

    fn reads_unfinished(&self, expr: &Expr) -> bool {
        expr.has_node(&|kind| match kind {
            ExprKind::Read(Tensor::Local(local), _) => {
                self.slots.get(local.0).is_some_and(|slot| matches!(slot.state, State::Assigning))
            }
            _ => false,
        })
    }

    /// `expr` as an axis that every call knows.
    fn fixed_axis(&self, expr: &Expr) -> Option<Rule> {
        let may_be_unknown = expr.has_node(&|kind| match kind {
            ExprKind::Size(size) => self.header.fixed_by[size.0] != 0,
            ExprKind::Attr(arg) => self.header.signature.args[arg.0].optional,
            _ => false,
        });
        if may_be_unknown { None } else { size::to_axis(expr) }
    }

    fn lifted_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.lookup(&name).is_some()
            || self.outline.defines(&name)
            || !self.lifted_names.insert(name.clone())
        {
            name = match name == wanted {
                true => format!("{wanted}_{}", self.slots.len()),
                false => name + "_",
            };
        }
        name
    }

    fn refuse_lift<T>(&mut self, local: &Local, call: &Name, reason: &str) -> Option<T> {
        let error = error!(
            call.span,
            "`{}` cannot be inlined here, since it has a local with axes, and {reason}", call.text
        );
        self.errors.fail(
            error
                .label(local.span, "this is the local")
                .help("write its statements out in this formula"),
        )
    }
}

/// Replaces the frame's indices. What is bound inside is a copy, and so gets new ids.
struct Rebase<'a, 'b> {
    indices: HashMap<IndexId, Expr>,
    done: HashMap<usize, Expr>,
    checker: &'a mut Checker<'b>,
}

impl Rewrite for Rebase<'_, '_> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        if let ExprKind::Index(index) = *expr.kind {
            return self.indices.get(&index).unwrap_or(expr).clone();
        }
        if let Some(done) = self.done.get(&expr.address()) {
            return done.clone();
        }
        let result = self.children(expr);
        self.done.insert(expr.address(), result.clone());
        result
    }

    fn binder(&mut self, index: IndexId) -> IndexId {
        if let Some(ExprKind::Index(renamed)) = self.indices.get(&index).map(|it| &*it.kind) {
            return *renamed;
        }
        let renamed = self.checker.new_index(&self.checker.index_names[index.0].clone());
        self.indices.insert(index, build::index(renamed, Span::default()));
        renamed
    }
}
