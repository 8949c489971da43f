//! Returns and locals whose type ends in `if condition else None`.

use opsmith_signature::{ArgId, Condition, Rule, Signature, SizeId};

use super::requires::rule;
use super::scope::Symbol;
use super::{Checker, build, given_by};
use crate::check::header::{ArgSet, Header, only};
use crate::diagnostic::{Errors, error};
use crate::model::{Clause, Expr, Local, LocalId, Span};
use crate::syntax::{self, Kind, Statement};
use crate::{print, size};

/// The condition of a return, as the formula and as a call evaluate it.
pub fn return_condition(
    expr: &syntax::Expr,
    header: &Header,
    errors: &mut Errors,
) -> Option<(Expr, Condition)> {
    let test = Checker::new(header, None, errors).type_condition(expr)?;
    let rule = rule(&test).ok()?;
    Some((test, Condition { text: print::rule(&header.signature, &rule), rule }))
}

impl Checker<'_> {
    pub fn type_condition(&mut self, expr: &syntax::Expr) -> Option<Expr> {
        let help = "it may use attributes, `is None`, comparisons and arithmetic";
        if let Some((name, span, what)) = self.first_non_attribute(expr) {
            let error =
                error!(span, "`{name}` is {what}, so the condition of a type cannot read it");
            return self.errors.fail(error.help(help));
        }
        let test = self.condition(expr)?;
        self.count([&test], expr.span)?;
        if let Err(unfit) = rule(&test) {
            let error = error!(unfit.span, "this cannot be part of the condition of a type");
            return self.errors.fail(error.help(help));
        }
        Some(test)
    }

    fn first_non_attribute<'e>(
        &self,
        expr: &'e syntax::Expr,
    ) -> Option<(&'e str, Span, &'static str)> {
        let name = match &expr.kind {
            Kind::IsNone(_) => return None,
            Kind::Name(name) => name,
            Kind::Subscript(name, _) => &name.text,
            kind => return kind.children().into_iter().find_map(|it| self.first_non_attribute(it)),
        };
        let what = match self.lookup(name)?.0 {
            Symbol::Arg(arg) => self.header.signature.args[arg.0].tensor().map(|_| "a tensor")?,
            Symbol::Failed => return None,
            symbol => self.describe(symbol),
        };
        Some((name, expr.span, what))
    }

    /// For the rest of the scope, takes the arguments to be given that `local` cannot exist without.
    /// One that failed might have needed any.
    pub fn assume_existing(&mut self, local: Option<LocalId>) {
        let Some(local) = local else { return self.assume(None) };
        let Some(condition) = &self.slots[local.0].condition else { return };
        self.assume_given(given_by(condition), condition.span);
    }

    /// A block's header may use an optional argument if nothing that the block writes exists without it.
    pub fn assume_for_block(&mut self, block: &Statement) {
        let header = block.exprs();
        let Some(first) = header.first() else { return };
        let mut used = header.iter().fold(0, |all, expr| all | self.used_by(expr));
        if used & !self.present == 0 {
            return;
        }
        // An undeclared member of a joint recurrence will be tied to the sizes of its loop.
        let mut of_steps = 0;
        header[header.len() - 1].walk(&mut |expr| {
            if let Some((Symbol::Size(size), _)) = expr.name().and_then(|name| self.lookup(name)) {
                of_steps |= self.sole_source(size);
            }
        });
        Statement::walk(std::slice::from_ref(block), &mut |statement| {
            if let Statement::Assign(equation) | Statement::Update(equation, _) = statement {
                let name = &equation.target.text;
                let is_tied =
                    matches!(statement, Statement::Assign(_)) && self.lookup(name).is_none();
                used &= if is_tied { of_steps } else { self.needs(name) };
            }
        });
        self.assume_given(used, first.span);
    }

    fn used_by(&self, expr: &syntax::Expr) -> ArgSet {
        let own = match &expr.kind {
            Kind::IsNone(_) => return 0,
            Kind::Name(name) => self.needs(name),
            Kind::Subscript(name, _) => self.needs(&name.text),
            _ => 0,
        };
        expr.kind.children().into_iter().fold(own, |all, child| all | self.used_by(child))
    }

    /// The arguments without which `name` may have no value.
    fn needs(&self, name: &str) -> ArgSet {
        match self.lookup(name).map(|(symbol, _)| symbol) {
            Some(Symbol::Arg(arg)) => only(arg),
            Some(Symbol::Size(size)) => self.header.fixed_by[size.0],
            Some(Symbol::Local(local)) => {
                self.slots[local.0].condition.as_ref().map_or(0, given_by)
            }
            _ => 0,
        }
    }

    fn assume_given(&mut self, args: ArgSet, span: Span) {
        for arg in optional_args(args & !self.present, &self.header.signature) {
            self.assume(Some(build::is_given(arg, span)));
        }
    }

    /// Makes `local` exist only with the optional arguments that alone fix a size in `axes`, and gives those.
    pub fn tie_to_sizes(&mut self, local: LocalId, axes: &[Rule], span: Span) -> ArgSet {
        let sizes = axes.iter().flat_map(size::sizes_in);
        let args = sizes.fold(0, |all, size| all | self.sole_source(size));
        self.slots[local.0].condition = all_given(args, &self.header.signature, span);
        args
    }

    /// The optional argument that alone fixes `size`, if there is one.
    fn sole_source(&self, size: SizeId) -> ArgSet {
        let args = self.header.fixed_by[size.0];
        if args.is_power_of_two() { args } else { 0 }
    }

    /// Checks that `local` can be computed here. If only attributes rule it out, it still can.
    pub fn require_existing(&mut self, local: LocalId, span: Span) -> Option<()> {
        let (slot, signature) = (&self.slots[local.0], &self.header.signature);
        let missing = slot.condition.as_ref().map_or(0, given_by) & !self.present;
        let Some(arg) = optional_args(missing, signature).next() else { return Some(()) };
        let (name, arg) = (&slot.name, &signature.args[arg.0].name);
        let error = error!(span, "`{name}` is None when `{arg}` is")
            .help(format!("guard the read: `... if {arg} is not None else 0`"));
        self.errors.fail(error)
    }
}

/// Where a local is read outside its condition, keeps of that only the arguments that it needs.
pub fn widen_to_reads(locals: &mut [Local], signature: &Signature) {
    let mut pending: Vec<_> = (0..locals.len()).collect();
    let mut is_widened = vec![false; locals.len()];
    if locals.iter().all(|local| local.condition.is_none()) {
        return;
    }
    while let Some(reader) = pending.pop() {
        let Local { condition, definition, .. } = &locals[reader];
        let mut found = Vec::new();
        let mut path = condition.iter().cloned().map(Clause::If).collect();
        definition.visit_local_reads(&mut path, &mut |read, _, _, path| {
            let is_outside = |condition| !is_implied(condition, path);
            if !is_widened[read.0] && locals[read.0].condition.as_ref().is_some_and(is_outside) {
                is_widened[read.0] = true;
                found.push(read.0);
            }
        });
        for read in found {
            let Some(condition) = locals[read].condition.take() else { continue };
            locals[read].condition = all_given(given_by(&condition), signature, condition.span);
            pending.push(read);
        }
    }
}

/// The test that none of `args` is None, unless that always holds.
fn all_given(args: ArgSet, signature: &Signature, span: Span) -> Option<Expr> {
    let tests = optional_args(args, signature).map(|arg| build::is_given(arg, span));
    tests.reduce(|a, b| build::select(a, b, build::boolean(false, span), span))
}

fn optional_args(among: ArgSet, signature: &Signature) -> impl Iterator<Item = ArgId> {
    let args = (0..signature.args.len()).map(ArgId);
    args.filter(move |arg| signature.args[arg.0].optional && among & only(*arg) != 0)
}

/// Whether each part of `condition` is among the tests on `path`.
fn is_implied(condition: &Expr, path: &[Clause]) -> bool {
    let parts = |test: &Expr| -> Vec<_> {
        test.conjuncts(true).into_iter().map(|(part, holds)| (rule(part).ok(), holds)).collect()
    };
    let tests = path.iter().filter(|clause| matches!(clause, Clause::If(_)));
    let known: Vec<_> = tests.flat_map(Clause::exprs).flat_map(parts).collect();
    parts(condition).iter().all(|part| known.contains(part))
}
