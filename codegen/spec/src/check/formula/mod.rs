//! Resolves and types a formula, one statement at a time.

mod assign;
mod build;
mod call;
mod cast;
mod conditional;
mod expr;
mod inline;
mod joint;
mod lift;
mod meter;
mod op_call;
mod ranges;
mod read;
mod recurrence;
mod requires;
mod scatter;
mod scope;
mod side;
mod statement;

pub use conditional::return_condition;
pub use requires::requires;
pub use scope::given_by;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use opsmith_signature::{ReturnId, Rule};

use super::Library;
use super::header::{ArgSet, Header};
use crate::diagnostic::Errors;
use crate::model::traverse::Rewrite;
use crate::model::{
    Clause, Definition, Expr, ExprKind, Formula, Local, LocalId, Reduction, Scalar, Span, Tensor,
    Update,
};
use crate::size::{self, Spellings};
use crate::syntax::Statement;
use meter::Meter;
use scope::Symbol;
use statement::Outline;

/// The formula, and how many expression nodes it has.
pub fn check(
    statements: &[Statement],
    text: &str,
    header: &Header,
    library: &Library,
    errors: &mut Errors,
) -> Option<(Formula, usize)> {
    let before = errors.count();
    let mut checker = Checker::new(header, Some(library), errors);
    checker.outline = Outline::new(statements);
    checker.statements(statements);
    checker.report_undefined(statements);
    let nodes = checker.meter.nodes;
    if checker.errors.count() > before {
        return None;
    }
    Some((checker.finish(text)?, nodes))
}

struct Checker<'a> {
    header: &'a Header,
    /// Absent in `requires`, which cannot call an op.
    library: Option<&'a Library>,
    errors: &'a mut Errors,
    outline: Outline,
    /// The locals and indices in scope, each with the place that introduces it.
    symbols: HashMap<String, (Symbol, Span)>,
    index_names: Vec<String>,
    /// What each `for name in [value]` has named.
    values: Vec<Expr>,
    /// By provisional [`LocalId`]. The returns come first.
    slots: Vec<Slot>,
    /// The slots whose definitions are complete, in that order.
    order: Vec<LocalId>,
    /// The runs in `order` that are one recurrence.
    joints: Vec<Range<usize>>,
    /// The scatters that the `for` block at hand adds to. Its next turn would add to them again.
    summed_in_loop: Vec<LocalId>,
    /// The names given to locals of inlined ops.
    lifted_names: HashSet<String>,
    /// The loops and conditions around the expression at hand, outermost first.
    context: Vec<Clause>,
    /// The optional arguments that are not None there.
    present: ArgSet,
    /// The argument of a `like` return that is being written. Its sizes are known.
    written_like: ArgSet,
    spellings: Spellings,
    meter: Meter,
}

/// A local or a return, on its way to being a [`Local`].
struct Slot {
    name: String,
    span: Span,
    ty: Scalar,
    shape: Vec<Rule>,
    /// Whether the type and the shape were given, and not inferred.
    is_declared: bool,
    returned: Option<ReturnId>,
    /// Where the type ends in `if condition else None`.
    condition: Option<Expr>,
    state: State,
}

enum State {
    Awaited,
    /// Its `=` statement is being checked, so a read makes it a recurrence.
    Assigning,
    /// More statements of a scatter follow.
    Adding(Reduction, Vec<Update>),
    Defined(Definition),
    Failed,
}

impl<'a> Checker<'a> {
    fn new(header: &'a Header, library: Option<&'a Library>, errors: &'a mut Errors) -> Self {
        let signature = &header.signature;
        let returns = signature.returns.iter().enumerate().map(|(at, result)| Slot {
            name: result.name.clone(),
            span: header.span_of(&result.name),
            ty: build::scalar(signature, result.ty.element),
            shape: result.ty.parts().cloned().collect(),
            is_declared: true,
            returned: Some(ReturnId(at)),
            condition: header.conditions.get(&ReturnId(at)).cloned(),
            state: State::Awaited,
        });
        Self {
            header,
            library,
            errors,
            outline: Outline::default(),
            symbols: HashMap::new(),
            index_names: Vec::new(),
            values: Vec::new(),
            slots: returns.collect(),
            order: Vec::new(),
            joints: Vec::new(),
            summed_in_loop: Vec::new(),
            lifted_names: HashSet::new(),
            context: Vec::new(),
            present: 0,
            written_like: 0,
            spellings: header.spellings.clone(),
            meter: Meter::default(),
        }
    }

    fn define(&mut self, local: LocalId, definition: Definition) {
        self.slots[local.0].state = State::Defined(definition);
        self.order.push(local);
    }

    /// Numbers the locals in the order of their definitions.
    fn finish(self, text: &str) -> Option<Formula> {
        if self.order.len() < self.slots.len() {
            return None;
        }
        let positions =
            self.order.iter().enumerate().map(|(at, old)| (*old, LocalId(at))).collect();
        let mut renumber = Renumber { positions, done: HashMap::new() };
        let locals = self.order.iter().map(|local| {
            let Slot { name, span, ty, shape, returned, condition, state, .. } =
                &self.slots[local.0];
            let State::Defined(definition) = state else { return None };
            Some(Local {
                name: name.clone(),
                ty: *ty,
                shape: shape.iter().map(|axis| size::to_expr(axis, *span)).collect(),
                returned: *returned,
                condition: condition.clone(),
                definition: renumber.definition(definition),
                span: *span,
            })
        });
        let mut locals = locals.collect::<Option<Vec<_>>>()?;
        conditional::widen_to_reads(&mut locals, &self.header.signature);
        Some(Formula {
            locals,
            joints: self.joints,
            index_names: self.index_names,
            text: text.to_owned(),
        })
    }
}

struct Renumber {
    positions: HashMap<LocalId, LocalId>,
    /// Keeps shared expressions shared.
    done: HashMap<usize, Expr>,
}

impl Rewrite for Renumber {
    fn expr(&mut self, expr: &Expr) -> Expr {
        if let Some(done) = self.done.get(&expr.address()) {
            return done.clone();
        }
        let renumbered = match &*expr.kind {
            ExprKind::Read(Tensor::Local(local), subscripts) => {
                let tensor = Tensor::Local(self.positions[local]);
                Expr::new(ExprKind::Read(tensor, self.exprs(subscripts)), expr.ty, expr.span)
            }
            _ => self.children(expr),
        };
        self.done.insert(expr.address(), renumbered.clone());
        renumbered
    }
}
