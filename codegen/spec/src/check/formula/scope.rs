//! What names mean, and what is known under loops and conditions.

use opsmith_signature::{ArgId, Rule, SizeId};

use super::{Checker, State, build};
use crate::check::header::{ArgSet, Meaning, only};
use crate::diagnostic::{all, error};
use crate::model::{Clause, Expr, ExprKind, IndexId, LocalId, Prim, Span};
use crate::size;
use crate::syntax::{self, Name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symbol {
    Arg(ArgId),
    Size(SizeId),
    Index(IndexId),
    /// A position among the values that a `for name in [value]` has named.
    Value(usize),
    /// A local or a return.
    Local(LocalId),
    /// Its error has been reported.
    Failed,
}

/// What to undo at the end of a scope.
#[derive(Default)]
pub struct Bound(Vec<(String, Option<(Symbol, Span)>)>);

impl Checker<'_> {
    pub fn lookup(&self, name: &str) -> Option<(Symbol, Span)> {
        self.symbols.get(name).copied().or_else(|| {
            let (meaning, span) = self.header.names.get(name)?;
            let symbol = match *meaning {
                Meaning::Arg(arg) => Symbol::Arg(arg),
                Meaning::Size(size) => Symbol::Size(size),
                Meaning::Return(result) => Symbol::Local(LocalId(result.0)),
                Meaning::Failed => Symbol::Failed,
            };
            Some((symbol, *span))
        })
    }

    /// Whether an error has been reported in what introduces `name`.
    pub fn has_failed(&self, name: &str) -> bool {
        self.lookup(name).is_some_and(|(symbol, _)| symbol == Symbol::Failed)
    }

    pub fn describe(&self, symbol: Symbol) -> &'static str {
        match symbol {
            Symbol::Arg(_) => "an argument",
            Symbol::Size(_) => "a size",
            Symbol::Index(_) => "an index",
            Symbol::Value(_) => "a named value",
            Symbol::Local(local) if self.slots[local.0].returned.is_some() => "a return",
            Symbol::Local(_) => "a local",
            Symbol::Failed => "in use",
        }
    }

    /// Gives up on a name whose statement has an error, unless it already has a meaning.
    pub fn abandon(&mut self, name: &Name) {
        match self.lookup(&name.text) {
            Some((Symbol::Local(local), _))
                if !matches!(self.slots[local.0].state, State::Defined(_)) =>
            {
                self.slots[local.0].state = State::Failed;
            }
            Some(_) => {}
            None => drop(self.symbols.insert(name.text.clone(), (Symbol::Failed, name.span))),
        }
    }

    /// Runs `check`, and then forgets the indices and the clauses that it has entered.
    pub fn scoped<T>(&mut self, check: impl FnOnce(&mut Self, &mut Bound) -> T) -> T {
        let (depth, present) = (self.context.len(), self.present);
        let mut bound = Bound::default();
        let result = check(self, &mut bound);
        for (name, hidden) in bound.0.into_iter().rev() {
            match hidden {
                Some(hidden) => self.symbols.insert(name, hidden),
                None => self.symbols.remove(&name),
            };
        }
        self.context.truncate(depth);
        self.present = present;
        result
    }

    pub fn new_index(&mut self, name: &str) -> IndexId {
        self.index_names.push(name.to_owned());
        IndexId(self.index_names.len() - 1)
    }

    pub fn bind(&mut self, name: &Name, bound: &mut Bound) -> Option<IndexId> {
        let index = self.require_new(name, "an index").map(|()| self.new_index(&name.text));
        self.introduce(name, index.map(Symbol::Index), bound);
        index
    }

    /// `for name in [value]`. Like a local, it is only a name for its expression.
    fn bind_value(&mut self, name: &Name, value: &syntax::Expr, bound: &mut Bound) -> Option<()> {
        let value = self.expr(value).filter(|value| self.measure(value, value.span).is_some());
        let symbol = self.require_new(name, "the value").and(value).map(|value| {
            self.values.push(build::named(value, Some(name.text.as_str().into())));
            Symbol::Value(self.values.len() - 1)
        });
        self.introduce(name, symbol, bound);
        symbol.map(drop)
    }

    fn require_new(&mut self, name: &Name, what: &str) -> Option<()> {
        let Some((symbol, first)) = self.lookup(&name.text) else { return Some(()) };
        let error = error!(name.span, "`{}` is already {}", name.text, self.describe(symbol));
        self.errors
            .fail(error.label(first, "introduced here").help(format!("{what} needs a new name")))
    }

    fn introduce(&mut self, name: &Name, symbol: Option<Symbol>, bound: &mut Bound) {
        let entry = (symbol.unwrap_or(Symbol::Failed), name.span);
        bound.0.push((name.text.clone(), self.symbols.insert(name.text.clone(), entry)));
    }

    /// Checks the clauses of a generator or a block, and enters them. A named value leaves no clause.
    pub fn enter(&mut self, clauses: &[syntax::Clause], bound: &mut Bound) -> Option<Vec<Clause>> {
        let entered = all(clauses.iter().map(|clause| match clause {
            syntax::Clause::If(condition) => {
                let condition = self.condition(condition);
                self.assume(condition.clone());
                Some(Some(Clause::If(condition?)))
            }
            syntax::Clause::Let { name, value } => {
                self.bind_value(name, value, bound).map(|()| None)
            }
            syntax::Clause::For { index, start, stop, reversed } => {
                if let Some(span) = reversed {
                    let error = error!(*span, "only a `for` around `=` statements can be reversed");
                    self.errors.report(error.help("the order of a reduction's terms is not fixed"));
                }
                let mut limit = |expr| self.integer(expr, "the bound of a `range`");
                let start = start.as_ref().map_or(Some(build::int(0, stop.span)), &mut limit);
                let stop = limit(stop);
                let clause =
                    Clause::For { index: self.bind(index, bound)?, start: start?, stop: stop? };
                self.context.push(clause.clone());
                Some(Some(clause))
            }
        }));
        Some(entered?.into_iter().flatten().collect())
    }

    /// Takes `condition` to hold for the rest of the scope. One that failed might prove anything.
    pub fn assume(&mut self, condition: Option<Expr>) {
        self.present |= condition.as_ref().map_or(ArgSet::MAX, given_by);
        self.context.extend(condition.map(Clause::If));
    }

    /// Runs `check` where `condition` has the value `holds`.
    pub fn given<T>(
        &mut self,
        condition: &Option<Expr>,
        holds: bool,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|checker, _| {
            checker.assume(
                condition
                    .clone()
                    .map(|it| if holds { it } else { build::not(it.clone(), it.span) }),
            );
            check(checker)
        })
    }

    pub fn require_present(&mut self, arg: ArgId, span: Span) -> Option<()> {
        let declared = &self.header.signature.args[arg.0];
        if declared.optional && self.present & only(arg) == 0 {
            let name = &declared.name;
            let error = error!(span, "`{name}` may be None here");
            return self
                .errors
                .fail(error.help(format!("guard the read: `... if {name} is not None else 0`")));
        }
        Some(())
    }

    /// Checks that the sizes and attributes in `axis` are known here.
    pub fn require_sizes(&mut self, axis: &Rule, span: Span) -> Option<()> {
        let unavailable =
            |size| self.header.unavailable(size, self.present | self.written_like, span);
        match size::sizes_in(axis).into_iter().find_map(unavailable) {
            Some(error) => self.errors.fail(error),
            None => size::attributes_in(axis)
                .into_iter()
                .try_for_each(|arg| self.require_present(arg, span)),
        }
    }
}

/// The optional arguments that are not None where `condition` holds.
pub fn given_by(condition: &Expr) -> ArgSet {
    proves(condition)[1]
}

/// The arguments that are not None when `condition` is false, and when it is true.
fn proves(condition: &Expr) -> [ArgSet; 2] {
    match condition.bare_kind() {
        // What never happens proves everything.
        ExprKind::Bool(true) => [ArgSet::MAX, 0],
        ExprKind::Bool(false) => [0, ArgSet::MAX],
        ExprKind::IsNone(arg) => [only(*arg), 0],
        ExprKind::Apply(Prim::Not, operands) => {
            let [when_false, when_true] = proves(&operands[0]);
            [when_true, when_false]
        }
        ExprKind::If { condition, then, otherwise } => {
            let [test, then, otherwise] = [condition, then, otherwise].map(proves);
            [0, 1].map(|outcome| (test[1] | then[outcome]) & (test[0] | otherwise[outcome]))
        }
        _ => [0, 0],
    }
}
