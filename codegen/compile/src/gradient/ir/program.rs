//! A formula as a set of locals, in no fixed order.

use std::collections::BTreeSet;

use opsmith_signature::{ArgId, ReturnId, Signature, SizeId};
use opsmith_spec::model::{LocalId, Scalar, Span, Tensor};

use super::algebra::{int, loops, read};
use super::{Clause, Hint, Index, Scope, Substitution, Term, import_axes};

pub struct Program {
    pub signature: Signature,
    pub locals: Vec<Local>,
    /// The core axes of each argument.
    arg_axes: Vec<Vec<Term>>,
}

#[derive(Clone)]
pub struct Local {
    /// Made unique on export.
    pub name: String,
    pub ty: Scalar,
    /// A loop over each axis, binding `Loop(0)`, `Loop(1)` and so on.
    pub loops: Vec<Clause>,
    pub body: Body,
    pub returned: Option<ReturnId>,
    /// Whether reading an element that is in range may raise an error.
    pub can_fail: bool,
    pub span: Span,
}

#[derive(Clone)]
pub enum Body {
    /// An `=` statement. It is a recurrence if it reads its own local.
    Value(Term),
    Updates(Vec<Update>),
}

/// `target[subscripts] += value`, wherever the clauses lead.
#[derive(Clone)]
pub struct Update {
    pub clauses: Vec<Clause>,
    pub subscripts: Vec<Term>,
    pub value: Term,
}

impl Program {
    pub fn new(signature: Signature) -> Self {
        let types = signature.args.iter().map(|arg| arg.tensor());
        let arg_axes =
            types.map(|ty| ty.map_or(Vec::new(), |ty| import_axes(&signature, ty))).collect();
        Self { signature, locals: Vec::new(), arg_axes }
    }

    /// Adds a local, and gives the read of it at its own indices.
    pub fn define(&mut self, name: String, loops: &[Clause], body: Body, span: Span) -> Term {
        let id = self.declare(name, loops, span);
        self.set_body(id, body);
        self.element(id)
    }

    /// Adds a float local whose body comes later.
    pub fn declare(&mut self, name: String, loops: &[Clause], span: Span) -> LocalId {
        self.locals.push(Local {
            name,
            ty: Scalar::Float,
            loops: loops.to_vec(),
            body: Body::Updates(Vec::new()),
            returned: None,
            can_fail: false,
            span,
        });
        LocalId(self.locals.len() - 1)
    }

    pub fn set_body(&mut self, id: LocalId, body: Body) {
        // Recurrences and scatters are computed whole, so they have failed before any read.
        let (ty, can_fail) = match &body {
            Body::Value(value) if value.reads().contains(&Tensor::Local(id)) => (value.ty(), false),
            Body::Value(value) => {
                (value.ty(), Scope::new(&self.locals[id.0].loops).can_fail(self, value))
            }
            Body::Updates(updates) => {
                (updates.first().map_or(Scalar::Float, |update| update.value.ty()), false)
            }
        };
        let local = &mut self.locals[id.0];
        (local.ty, local.can_fail, local.body) = (ty, can_fail, body);
    }

    /// The read of a local at its own indices.
    pub fn element(&self, id: LocalId) -> Term {
        let local = &self.locals[id.0];
        read(Tensor::Local(id), &loops(local.loops.len()), local.ty)
    }

    pub fn axes(&self, tensor: Tensor) -> Vec<&Term> {
        match tensor {
            Tensor::Arg(arg) => self.arg_axes[arg.0].iter().collect(),
            Tensor::Local(id) => self.locals[id.0].axes().collect(),
        }
    }

    /// An optional argument that fixes `size`, if no required one does.
    pub fn optional_source(&self, size: SizeId) -> Option<ArgId> {
        let steps = self.signature.solve.iter().filter(|step| step.size == size);
        let mut sources = steps.map(|step| step.arg);
        let all_optional = sources.clone().all(|arg| self.signature.args[arg.0].optional);
        sources.next().filter(|_| all_optional)
    }

    /// The locals that the returns need, each after those that it reads.
    pub fn order(&self) -> Vec<LocalId> {
        let ids = (0..self.locals.len()).rev().map(LocalId);
        let returns = ids.filter(|id| self.locals[id.0].returned.is_some());
        let mut stack: Vec<_> = returns.map(|id| (id, false)).collect();
        let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
        while let Some((id, inputs_done)) = stack.pop() {
            if inputs_done {
                order.push(id);
            } else if seen.insert(id) {
                stack.push((id, true));
                let inputs = self.locals[id.0].inputs();
                stack.extend(inputs.into_iter().rev().map(|input| (input, false)));
            }
        }
        order
    }
}

impl Local {
    /// A loop over each of `axes`, with the given names or else the usual ones.
    pub fn loops_over(axes: Vec<Term>, names: &[&str]) -> Vec<Clause> {
        let over = |(level, stop): (usize, Term)| {
            let name = names.get(level).unwrap_or(&["i", "j", "k", "l"][level % 4]);
            let name = Hint((*name).into());
            Clause::For { index: Index::Loop(level), name, start: int(0), stop }
        };
        axes.into_iter().enumerate().map(over).collect()
    }

    pub fn axes(&self) -> impl Iterator<Item = &Term> {
        self.loops.iter().map(|clause| clause.terms()[1])
    }

    /// The locals that it reads.
    pub fn inputs(&self) -> BTreeSet<LocalId> {
        let reads = self.body.terms().into_iter().flat_map(Term::reads);
        let local = |tensor: &Tensor| match tensor {
            Tensor::Local(id) => Some(*id),
            Tensor::Arg(_) => None,
        };
        reads.filter_map(local).collect()
    }
}

impl Body {
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Value(value) => vec![value],
            Self::Updates(updates) => updates.iter().flat_map(Update::terms).collect(),
        }
    }
}

impl Update {
    fn terms(&self) -> impl Iterator<Item = &Term> {
        let bounds = self.clauses.iter().flat_map(Clause::terms);
        bounds.chain(&self.subscripts).chain([&self.value])
    }

    pub fn substitute(&self, substitution: &mut Substitution) -> Self {
        Self {
            clauses: substitution.clauses(&self.clauses),
            subscripts: substitution.terms(&self.subscripts),
            value: substitution.term(&self.value),
        }
    }
}
