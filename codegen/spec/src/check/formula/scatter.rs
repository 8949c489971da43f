//! `name[subscripts] += value`, and `name[subscripts] = max(name[subscripts], value)`.

use std::collections::HashSet;

use opsmith_signature::{ArgId, Rule};

use super::ranges::Uses;
use super::scope::Bound;
use super::{Checker, Slot, State, build};
use crate::check::header::only;
use crate::diagnostic::{all, error, nearest};
use crate::limits::{self, MAX_DEPTH};
use crate::model::{Clause, Definition, LocalId, Reduction, Scalar, Update};
use crate::syntax::{self, Argument, Equation, Kind, Name};
use crate::{builtin, size};

impl Checker<'_> {
    /// Gives the local that it writes.
    pub fn update(&mut self, equation: &Equation, reduction: Reduction) -> Option<LocalId> {
        let Equation { target, subscripts, .. } = equation;
        self.require_rank(subscripts)?;
        let Some(local) = self.updated(equation, reduction) else {
            self.abandon(target);
            self.scoped(|checker, bound| {
                checker.assume_existing(None);
                checker.checked_updates(None, equation, reduction, bound)
            });
            return None;
        };
        let has_shape = self.slots[local.0].is_declared
            || matches!(self.slots[local.0].state, State::Adding(..));
        if let State::Awaited = self.slots[local.0].state {
            self.slots[local.0].state = State::Adding(reduction, Vec::new());
        }
        let like = self.optional_like(local);
        self.written_like = like.map_or(0, only);
        let (updates, present) = self.scoped(|checker, bound| {
            checker.assume_existing(Some(local));
            let target = Some((local, has_shape));
            (checker.checked_updates(target, equation, reduction, bound), checker.present)
        });
        self.written_like = 0;
        for mut update in updates? {
            if let Some(arg) = like.filter(|arg| present & only(*arg) == 0) {
                update.clauses.insert(0, Clause::If(build::is_given(arg, target.span)));
            }
            self.count(update.roots(), update.span)?;
            self.add(local, update, target)?;
        }
        if self.outline.last_update(&target.text) == Some(target.span) {
            self.finish_scatter(local);
        }
        Some(local)
    }

    fn updated(&mut self, equation: &Equation, reduction: Reduction) -> Option<LocalId> {
        let Equation { target, subscripts, place, .. } = equation;
        let local = self.target(target, subscripts.len(), Some(reduction))?;
        if self.slots[local.0].is_declared && self.slots[local.0].ty == Scalar::Bool {
            let error = error!(
                *place,
                "`{}` holds a bool, so it cannot take `{}`",
                target.text,
                operator(reduction)
            );
            return self.errors.fail(error.help("count in an int local, and compare that with 0"));
        }
        if reduction != Reduction::Sum {
            self.refuse_summed(local, equation)?;
        }
        self.of_rank(
            &target.text,
            subscripts.iter().collect(),
            self.slots[local.0].shape.len(),
            *place,
        )?;
        Some(local)
    }

    /// The argument whose being None makes this return None.
    fn optional_like(&self, local: LocalId) -> Option<ArgId> {
        let signature = &self.header.signature;
        let like = signature.returns[self.slots[local.0].returned?.0].like;
        like.filter(|arg| signature.args[arg.0].optional)
    }

    /// One for each term. `target` is the slot, unless it failed, and whether its shape is known yet.
    fn checked_updates(
        &mut self,
        target: Option<(LocalId, bool)>,
        equation: &Equation,
        reduction: Reduction,
        bound: &mut Bound,
    ) -> Option<Vec<Update>> {
        let mut uses = Uses::default();
        if target.is_none_or(|(_, has_shape)| has_shape) {
            uses.add_subscripts(&equation.target, &equation.subscripts);
        }
        equation.exprs().for_each(|expr| uses.add_reads(expr, &equation.target));
        let indices = self.implicit_indices(equation, &uses);
        if let Some(extra) = indices.get(MAX_DEPTH) {
            return self.errors.fail(limits::too_deep(extra.span));
        }
        let axes = all(indices.iter().map(|index| {
            let axis = if uses.has(&index.text) {
                self.range(index, &uses)
            } else {
                self.rangeless(index)
            };
            let id = self.bind(index, bound)?;
            self.context.push(build::count_up(id, size::to_expr(axis.as_ref()?, index.span)));
            axis
        }));
        let terms = match reduction {
            Reduction::Sum => vec![&equation.value],
            _ => equation.value.kind.children(),
        };
        let subscripts = self.subscripts(&equation.subscripts);
        let values = all(terms.into_iter().map(|term| self.expr(term)));
        let ((local, has_shape), axes) = (target?, axes?);
        if !has_shape {
            self.slots[local.0].shape = self.inferred_shape(equation, &indices, &axes)?;
        }
        let span = equation.place.to(equation.value.span);
        let (clauses, subscripts) = (&self.context, subscripts?);
        let update = |value| Update {
            clauses: clauses.clone(),
            subscripts: subscripts.clone(),
            value,
            span,
        };
        Some(values?.into_iter().map(update).collect())
    }

    /// The new names inside the statement's subscripts, in the order in which they first appear.
    fn implicit_indices(&self, equation: &Equation, uses: &Uses) -> Vec<Name> {
        let mut finder = Finder::default();
        equation.subscripts.iter().for_each(|subscript| finder.visit(subscript, true));
        finder.visit(&equation.value, false);
        let mut seen = HashSet::new();
        finder.found.retain(|Name { text, .. }| {
            let is_built_in = builtin::constant(text).is_some() || text == builtin::BATCH_INDEX;
            let has_other_meaning = self.lookup(text).is_some()
                || self.outline.defines(text)
                || self.header.is_doubtful(text)
                || (is_built_in && !uses.has(text));
            !has_other_meaning && seen.insert(text.clone())
        });
        finder.found
    }

    fn rangeless(&mut self, index: &Name) -> Option<Rule> {
        let name = &index.text;
        let signature = &self.header.signature;
        let known = signature.sizes.iter().chain(signature.args.iter().map(|arg| &arg.name));
        let help = match nearest(name, known.map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "it stands alone on no known axis, so put the statement inside `for {name} in range(...):`"
            ),
        };
        self.errors.fail(error!(index.span, "the range of `{name}` is unknown").help(help))
    }

    /// An undeclared target has an axis for each subscript that is an index with a range.
    fn inferred_shape(
        &mut self,
        equation: &Equation,
        indices: &[Name],
        axes: &[Rule],
    ) -> Option<Vec<Rule>> {
        let name = &equation.target.text;
        let shape = equation.subscripts.iter().map(|subscript| {
            indices
                .iter()
                .position(|index| Some(index.text.as_str()) == subscript.name())
                .map(|at| axes[at].clone())
        });
        let shape = shape.collect::<Option<Vec<_>>>().or_else(|| {
            let axes = vec!["<size>"; equation.subscripts.len()].join(", ");
            let error = error!(equation.place, "the shape of `{name}` is unknown");
            self.errors.fail(error.help(format!("declare it first: `{name}: float[{axes}]`")))
        })?;
        // A local exists in every call, even one in which this block does not run.
        let present = std::mem::take(&mut self.present);
        let known = shape.iter().try_for_each(|axis| self.require_sizes(axis, equation.place));
        self.present = present;
        known.map(|()| shape)
    }

    fn add(&mut self, local: LocalId, mut update: Update, target: &Name) -> Option<()> {
        let slot = &mut self.slots[local.0];
        if !slot.is_declared {
            slot.ty = slot.ty.max(update.value.ty).max(Scalar::Int);
        }
        let ty = slot.ty;
        if update.value.ty > ty {
            update.value = self.store(update.value, ty, &target.text)?;
        }
        let State::Adding(_, updates) = &mut self.slots[local.0].state else { return None };
        updates.push(update);
        Some(())
    }

    fn finish_scatter(&mut self, local: LocalId) {
        let Slot { state: State::Adding(reduction, updates), ty, .. } = &mut self.slots[local.0]
        else {
            return;
        };
        let widen = |update: Update| Update { value: build::convert(update.value, *ty), ..update };
        let updates = updates.drain(..).map(widen).collect();
        let definition = Definition::Scatter { reduction: *reduction, updates };
        self.define(local, definition);
    }
}

/// How a scatter is written.
pub fn operator(reduction: Reduction) -> &'static str {
    match reduction {
        Reduction::Max => "max",
        Reduction::Min => "min",
        _ => "+=",
    }
}

/// Collects the names inside subscripts that no generator binds.
#[derive(Default)]
struct Finder<'e> {
    bound: Vec<&'e str>,
    found: Vec<Name>,
}

impl<'e> Finder<'e> {
    fn visit(&mut self, expr: &'e syntax::Expr, in_subscript: bool) {
        match &expr.kind {
            Kind::Name(name) if in_subscript && !self.bound.contains(&name.as_str()) => {
                self.found.push(Name { text: name.clone(), span: expr.span });
            }
            Kind::Reduce(_, term, clauses) => {
                let outer = self.bound.len();
                for clause in clauses {
                    clause.exprs().into_iter().for_each(|expr| self.visit(expr, in_subscript));
                    self.bound.extend(clause.name().map(|name| name.text.as_str()));
                }
                self.visit(term, in_subscript);
                self.bound.truncate(outer);
            }
            Kind::Call(function, arguments) if function.text == builtin::CAST => {
                let is_dtype = |at, value: &syntax::Expr| at == 1 && value.name().is_some();
                for (at, Argument { value, .. }) in arguments.iter().enumerate() {
                    self.visit(value, in_subscript && !is_dtype(at, value));
                }
            }
            kind => {
                let in_subscript = in_subscript || matches!(kind, Kind::Subscript(..));
                kind.children().into_iter().for_each(|child| self.visit(child, in_subscript));
            }
        }
    }
}
