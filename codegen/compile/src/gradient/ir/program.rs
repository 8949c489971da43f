//! A formula as a set of locals, in no fixed order.

use std::collections::BTreeSet;

use opsmith_signature::{ArgId, ReturnId, Signature, SizeId};
use opsmith_spec::model::{Direction, LocalId, Reduction, Scalar, Span, Tensor};

use super::algebra::{boolean, int, loops, read};
use super::{Clause, Hint, Index, Scope, Substitution, Term, import_axes};

pub struct Program {
    pub signature: Signature,
    pub locals: Vec<Local>,
    /// The sets of two or more locals that are one recurrence, each in the order of a step.
    pub joints: Vec<Vec<LocalId>>,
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
    /// A test of attributes and optional arguments, under which all its reads stand.
    pub condition: Term,
    pub body: Body,
    /// For a recurrence, the way that each index runs if a read needs one.
    pub directions: Vec<Option<Direction>>,
    /// For a scatter, how the updates combine.
    pub reduction: Reduction,
    pub returned: Option<ReturnId>,
    /// Whether it is a return of every call, so that the forward op has computed each element.
    pub is_whole: bool,
    /// Whether reading an element that is in range may raise an error.
    pub can_fail: bool,
    pub span: Span,
}

#[derive(Clone)]
pub enum Body {
    /// An `=` statement. It is a recurrence if it reads its own local, or is in a joint.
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
        Self { signature, locals: Vec::new(), joints: Vec::new(), arg_axes }
    }

    /// Adds a local with the shape and condition of `model`, and gives the read of it at its own indices.
    pub fn define_like(&mut self, model: LocalId, name: String, body: Body) -> Term {
        let id = self.declare_like(model, name);
        self.set_body(id, body);
        self.element(id)
    }

    pub fn declare_like(&mut self, model: LocalId, name: String) -> LocalId {
        let Local { loops, condition, span, .. } = self.locals[model.0].clone();
        let id = self.declare(name, &loops, span);
        self.locals[id.0].condition = condition;
        id
    }

    /// Adds a float local whose body comes later.
    pub fn declare(&mut self, name: String, loops: &[Clause], span: Span) -> LocalId {
        self.locals.push(Local {
            name,
            ty: Scalar::Float,
            loops: loops.to_vec(),
            condition: boolean(true),
            body: Body::Updates(Vec::new()),
            directions: Vec::new(),
            reduction: Reduction::Sum,
            returned: None,
            is_whole: false,
            can_fail: false,
            span,
        });
        LocalId(self.locals.len() - 1)
    }

    pub fn set_body(&mut self, id: LocalId, body: Body) {
        // Recurrences and scatters are computed whole, so they have failed before any read.
        let (ty, can_fail) = match &body {
            Body::Value(value) if self.is_recurrence(id, value) => (value.ty(), false),
            Body::Value(value) => (value.ty(), self.locals[id.0].scope().can_fail(self, value)),
            Body::Updates(updates) => {
                (updates.first().map_or(Scalar::Float, |update| update.value.ty()), false)
            }
        };
        let local = &mut self.locals[id.0];
        (local.ty, local.can_fail, local.body) = (ty, can_fail, body);
    }

    /// The locals that are computed together with `id`, which is among them.
    pub fn joint_of(&self, id: LocalId) -> Vec<LocalId> {
        self.joints.iter().find(|joint| joint.contains(&id)).cloned().unwrap_or(vec![id])
    }

    /// Whether `id` is a recurrence, if its body is `value`.
    pub fn is_recurrence(&self, id: LocalId, value: &Term) -> bool {
        value.reads_any(&[id]) || self.joint_of(id).len() > 1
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

    /// The locals that the returns need, each after those that it reads. A joint's come together.
    pub fn order(&self) -> Vec<LocalId> {
        let ids = (0..self.locals.len()).rev().map(LocalId);
        let returns: Vec<_> = ids.filter(|id| self.locals[id.0].returned.is_some()).collect();
        let (mut pending, mut needed) = (returns.clone(), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if needed.insert(id) {
                pending.extend(self.locals[id.0].inputs());
            }
        }
        let mut stack: Vec<_> = returns.into_iter().map(|id| (id, false)).collect();
        let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
        while let Some((id, inputs_done)) = stack.pop() {
            let mut joint = self.joint_of(id);
            joint.retain(|member| needed.contains(member));
            if inputs_done {
                order.extend(joint);
            } else if seen.insert(joint[0]) {
                stack.push((id, true));
                let inputs: BTreeSet<_> =
                    joint.iter().flat_map(|it| self.locals[it.0].inputs()).collect();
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

    /// Where its value is evaluated.
    pub fn scope(&self) -> Scope {
        Scope::default().given(&self.condition).within(&self.loops)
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
