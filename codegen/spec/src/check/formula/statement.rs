//! Statements and blocks, and which names they define.

use std::collections::HashMap;

use opsmith_signature::Rule;

use super::scatter::operator;
use super::scope::Symbol;
use super::{Checker, Slot, State, joint};
use crate::check::axis;
use crate::check::header::Meaning;
use crate::diagnostic::{all, error, nearest};
use crate::model::{Clause, LocalId, Reduction, Scalar, Span};
use crate::syntax::{self, Name, Statement};

impl Checker<'_> {
    pub fn statements(&mut self, statements: &[Statement]) {
        self.block(statements, &[]);
    }

    /// `blocks` holds the header of each block around the statements.
    fn block(&mut self, statements: &[Statement], blocks: &[&syntax::Clause]) {
        let is_in_loop = blocks.iter().any(|header| matches!(header, syntax::Clause::For { .. }));
        for statement in statements {
            if self.meter.is_exhausted {
                return;
            }
            if !is_in_loop {
                self.summed_in_loop.clear();
            }
            let result = match statement {
                Statement::Declare { name, .. } if !blocks.is_empty() => {
                    self.errors.fail(error!(name.span, "a declaration cannot stand inside a block"))
                }
                Statement::Declare { name, element, axes, condition } => {
                    self.declare(name, element, axes, condition.as_ref())
                }
                Statement::Assign(equation) if !blocks.is_empty() => {
                    self.errors.fail(joint::misplaced(equation, blocks))
                }
                Statement::Assign(equation) => self.assign(equation),
                Statement::Block { header: Some(header), body, .. }
                    if blocks.is_empty() && joint::is_joint(header, body) =>
                {
                    self.joint(statement, header, body)
                }
                Statement::Update(equation, reduction) => {
                    self.update(equation, *reduction).map(|local| {
                        self.summed_in_loop.extend(is_in_loop.then_some(local));
                    })
                }
                Statement::Block { header: Some(header), body, otherwise } => {
                    self.scoped(|checker, _| {
                        checker.assume_for_block(statement);
                        checker.compound(header, body, otherwise, blocks);
                    });
                    Some(())
                }
                Statement::Block { header: None, .. } | Statement::Broken(_) => None,
            };
            if result.is_none() {
                Statement::walk(std::slice::from_ref(statement), &mut |failed| {
                    target(failed).into_iter().for_each(|name| self.abandon(name));
                });
            }
        }
    }

    fn compound(
        &mut self,
        header: &syntax::Clause,
        body: &[Statement],
        otherwise: &[Statement],
        blocks: &[&syntax::Clause],
    ) {
        let blocks = [blocks, &[header]].concat();
        let entered = self.scoped(|checker, bound| {
            let entered = checker.enter(std::slice::from_ref(header), bound);
            let entered = entered.and_then(|mut clauses| clauses.pop());
            checker.block(body, &blocks);
            entered
        });
        let condition = match entered {
            Some(Clause::If(condition)) => Some(condition),
            _ => None,
        };
        self.given(&condition, false, |checker| checker.block(otherwise, &blocks));
    }

    fn declare(
        &mut self,
        name: &Name,
        element: &Name,
        axes: &[syntax::Expr],
        condition: Option<&syntax::Expr>,
    ) -> Option<()> {
        let ty = match element.text.as_str() {
            "float" => Some(Scalar::Float),
            "int" => Some(Scalar::Int),
            "bool" => Some(Scalar::Bool),
            _ => self.errors.fail(error!(element.span, "a local is `float`, `int` or `bool`")),
        };
        self.require_rank(axes)?;
        let condition = condition.map(|condition| self.type_condition(condition));
        let shape = self.scoped(|checker, _| {
            condition.iter().for_each(|condition| checker.assume(condition.clone()));
            all(axes.iter().map(|axis| checker.declared_axis(axis)))
        });
        match self.lookup(&name.text) {
            Some((Symbol::Failed, _)) => None,
            Some((symbol, first)) => {
                let error = error!(
                    name.span,
                    "`{}` cannot be declared, since it is already {}",
                    name.text,
                    self.describe(symbol)
                );
                self.errors.report(error.label(first, "introduced here"));
                Some(())
            }
            None => {
                let condition = condition.map_or(Some(None), |checked| checked.map(Some))?;
                let local = self.new_local(name, ty?, shape?.concat());
                self.slots[local.0].condition = condition;
                self.slots[local.0].is_declared = true;
                Some(())
            }
        }
    }

    fn declared_axis(&mut self, axis: &syntax::Expr) -> Option<Vec<Rule>> {
        let mut local = None;
        axis.walk(&mut |expr| {
            local = local.or(expr.name().filter(|name| self.symbols.contains_key(*name)))
        });
        if let Some(local) = local {
            let error = error!(axis.span, "`{local}` is a local, so it cannot be in an axis");
            return self.errors.fail(error.help("write the axis in sizes and `int` attributes"));
        }
        let parts = axis::check(axis, self.present, self.header, self.errors)?;
        parts.iter().try_for_each(|part| self.require_sizes(part, axis.span))?;
        Some(parts.into_iter().map(|part| self.spellings.settle(part)).collect())
    }

    pub fn require_rank(&mut self, axes: &[syntax::Expr]) -> Option<()> {
        axis::require_rank(axes, self.errors)
    }

    fn new_local(&mut self, name: &Name, ty: Scalar, shape: Vec<Rule>) -> LocalId {
        let local = LocalId(self.slots.len());
        let Name { text: name, span } = name.clone();
        self.symbols.insert(name.clone(), (Symbol::Local(local), span));
        self.slots.push(Slot {
            name,
            span,
            ty,
            shape,
            is_declared: false,
            returned: None,
            condition: None,
            state: State::Awaited,
        });
        local
    }

    /// The slot that a statement writes, which is new if the name is. Only a scatter may go on with one.
    pub fn target(
        &mut self,
        name: &Name,
        rank: usize,
        scatter: Option<Reduction>,
    ) -> Option<LocalId> {
        let text = &name.text;
        let (symbol, first) = match self.lookup(text) {
            None => return Some(self.new_local(name, Scalar::Bool, vec![Rule::Int(0); rank])),
            Some((Symbol::Failed, _)) => return None,
            Some(found) => found,
        };
        let Symbol::Local(local) = symbol else {
            let error =
                error!(name.span, "`{text}` is {}, so it cannot be defined", self.describe(symbol));
            return self
                .errors
                .fail(error.label(first, "introduced here").help("give the new value a new name"));
        };
        match self.slots[local.0].state {
            State::Failed => None,
            State::Awaited => {
                self.slots[local.0].span = name.span;
                Some(local)
            }
            State::Adding(earlier, _) if scatter.is_some() => {
                let reduction = scatter?;
                if earlier == reduction {
                    return Some(local);
                }
                let [earlier, this] = [earlier, reduction].map(operator);
                let error =
                    error!(name.span, "`{text}` takes `{earlier}`, so it cannot take `{this}`");
                let error = error.label(self.slots[local.0].span, "first written here");
                self.errors.fail(
                    error.help("one name has one operator; give this scatter a name of its own"),
                )
            }
            _ => {
                let help = match scatter {
                    Some(Reduction::Sum) => {
                        "a name that takes `+=` starts at zero, so it needs no `=`"
                    }
                    Some(_) => {
                        "a scatter with `max` or `min` starts from no terms, so it needs no other `=`"
                    }
                    None => "each name is defined once; give the new value a new name",
                };
                let error = error!(name.span, "`{text}` is already defined");
                self.errors
                    .fail(error.label(self.slots[local.0].span, "first defined here").help(help))
            }
        }
    }

    pub fn report_undefined(&mut self, statements: &[Statement]) {
        if self.outline.is_incomplete || self.meter.is_exhausted {
            return;
        }
        let mut strays = Vec::new();
        Statement::walk(statements, &mut |statement| strays.extend(target(statement)));
        strays.retain(|name| self.header.meaning(&name.text).is_none());
        for Slot { name, span, state, returned, .. } in &self.slots {
            if !matches!(state, State::Awaited)
                || self.header.meaning(name) == Some(Meaning::Failed)
            {
                continue;
            }
            let what = if returned.is_some() { "the return" } else { "the local" };
            let mut error = error!(*span, "the formula never defines {what} `{name}`");
            let similar = nearest(name, strays.iter().map(|stray| stray.text.as_str()));
            if let Some(stray) = strays.iter().find(|stray| Some(stray.text.as_str()) == similar) {
                error = error.label(stray.span, format!("did you mean `{name}` here?"));
            }
            self.errors.report(error);
        }
    }
}

fn target(statement: &Statement) -> Option<&Name> {
    match statement {
        Statement::Assign(equation) | Statement::Update(equation, _) => Some(&equation.target),
        Statement::Declare { name, .. } | Statement::Broken(Some(name)) => Some(name),
        _ => None,
    }
}

/// What a statement needs to know of those after it.
#[derive(Default)]
pub struct Outline {
    /// For each name, its first statement, and the last one of its scatter.
    writes: HashMap<String, (Span, Option<Span>)>,
    /// Whether a statement did not parse, and so might have defined anything.
    is_incomplete: bool,
}

impl Outline {
    pub fn new(statements: &[Statement]) -> Self {
        let mut outline = Self::default();
        Statement::walk(statements, &mut |statement| match statement {
            Statement::Assign(equation) | Statement::Update(equation, _) => {
                let Name { text, span } = &equation.target;
                let (_, last_update) = outline.writes.entry(text.clone()).or_insert((*span, None));
                if let Statement::Update(..) = statement {
                    *last_update = Some(*span);
                }
            }
            Statement::Broken(_) => outline.is_incomplete = true,
            _ => {}
        });
        outline
    }

    pub fn defines(&self, name: &str) -> bool {
        self.writes.contains_key(name)
    }

    pub fn definition(&self, name: &str) -> Option<Span> {
        self.writes.get(name).map(|(first, _)| *first)
    }

    pub fn last_update(&self, name: &str) -> Option<Span> {
        self.writes.get(name)?.1
    }
}
