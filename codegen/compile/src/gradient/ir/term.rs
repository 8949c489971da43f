//! Expressions that compare by structure, and substitution in them.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use opsmith_signature::{ArgId, SizeId};
use opsmith_spec::model::{LocalId, Prim, Reduction, Scalar, Tensor};

use super::affine::Affine;

/// A typed expression. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Term(Rc<Node>);

#[derive(Debug)]
struct Node {
    kind: Kind,
    ty: Scalar,
    hash: u64,
    size: usize,
    free: BTreeSet<Index>,
    reads: BTreeSet<Tensor>,
    has_batch_index: bool,
    /// One more than the highest [`Index::Bound`] that a reduction inside binds.
    binders: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool(bool),
    Int(i64),
    FloatBits(u64),
    Size(SizeId),
    /// With the least value that `requires` allows, if it is an `int`.
    Attr(ArgId, i64),
    Index(Index),
    BatchIndex,
    IsNone(ArgId),
    IsChoice(ArgId, usize),
    Read(Tensor, Vec<Term>),
    Apply(Prim, Vec<Term>),
    /// A condition, the value if it holds, and the value if not.
    If(Term, Term, Term),
    /// Built by [`Term::reduce`], and looked into through [`super::Scope::open`].
    Reduce(Reduction, Vec<Clause>, Term),
    /// With the name that a generator gave it, or an empty one.
    Named(Term, Hint),
}

/// Only `Loop` indices are ever free in a term that is passed around, and only `Bound` ones are ever
/// bound inside it. So no substitution can capture an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Index {
    /// An enclosing loop, counted from the outermost.
    Loop(usize),
    /// A reduction's own index, numbered above those of the reductions inside it.
    Bound(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    For { index: Index, name: Hint, start: Term, stop: Term },
    If(Term),
}

/// The name to print for an index or a value. It takes no part in comparisons.
#[derive(Clone, Debug, Default)]
pub struct Hint(pub Rc<str>);

/// Replaces indices, all at once.
pub struct Substitution {
    values: HashMap<Index, Term>,
    done: HashMap<Term, Term>,
    /// Whether the values are more than new names, so that sums of integers need tidying.
    computes: bool,
}

impl Term {
    pub fn new(kind: Kind, ty: Scalar) -> Self {
        let mut hasher = DefaultHasher::new();
        kind.hash(&mut hasher);
        let (mut free, mut reads) = (BTreeSet::new(), BTreeSet::new());
        let (mut size, mut binders) = (1_usize, 0);
        let mut has_batch_index = matches!(kind, Kind::BatchIndex);
        for child in kind.children() {
            has_batch_index |= child.0.has_batch_index;
            size = size.saturating_add(child.0.size);
            binders = binders.max(child.0.binders);
            free.extend(&child.0.free);
            reads.extend(&child.0.reads);
        }
        match &kind {
            Kind::Index(index) => free.extend([index]),
            Kind::Read(tensor, _) => reads.extend([tensor]),
            Kind::Reduce(_, clauses, _) => {
                for index in clauses.iter().filter_map(Clause::index) {
                    free.remove(&index);
                    if let Index::Bound(number) = index {
                        binders = binders.max(number + 1);
                    }
                }
            }
            _ => {}
        }
        Self(Rc::new(Node {
            kind,
            ty,
            hash: hasher.finish(),
            size,
            free,
            reads,
            has_batch_index,
            binders,
        }))
    }

    /// Reduces `term` over the `Loop` indices that `clauses` bind.
    pub fn reduce(reduction: Reduction, clauses: &[Clause], term: &Term) -> Self {
        let parts = clauses.iter().flat_map(Clause::terms).chain([term]);
        let first = parts.map(|part| part.0.binders).max().unwrap_or(0);
        let mut bind = Substitution::renaming(clauses, (first..).map(Index::Bound));
        let ty = match reduction {
            Reduction::ArgMax | Reduction::ArgMin => Scalar::Int,
            _ => term.ty(),
        };
        Self::new(Kind::Reduce(reduction, bind.clauses(clauses), bind.term(term)), ty)
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn ty(&self) -> Scalar {
        self.0.ty
    }

    /// The number of nodes when written out in full.
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn free(&self) -> &BTreeSet<Index> {
        &self.0.free
    }

    pub fn reads(&self) -> &BTreeSet<Tensor> {
        &self.0.reads
    }

    /// Whether it is the same in a whole call: it depends on sizes, attributes and literals only.
    pub fn is_uniform(&self) -> bool {
        self.free().is_empty() && self.reads().is_empty() && !self.has_batch_index()
    }

    pub fn has_batch_index(&self) -> bool {
        self.0.has_batch_index
    }

    pub fn reads_any(&self, locals: &[LocalId]) -> bool {
        locals.iter().any(|id| self.reads().contains(&Tensor::Local(*id)))
    }

    /// The same node over new children.
    pub fn map(&self, mut change: impl FnMut(&Term) -> Term) -> Term {
        let kind = match self.kind() {
            Kind::Read(tensor, subscripts) => {
                Kind::Read(*tensor, subscripts.iter().map(change).collect())
            }
            Kind::Apply(prim, operands) => {
                Kind::Apply(*prim, operands.iter().map(change).collect())
            }
            Kind::If(test, then, otherwise) => {
                Kind::If(change(test), change(then), change(otherwise))
            }
            Kind::Reduce(reduction, clauses, term) => {
                let clauses = clauses.iter().map(|clause| clause.map(&mut change)).collect();
                Kind::Reduce(*reduction, clauses, change(term))
            }
            Kind::Named(value, name) => Kind::Named(change(value), name.clone()),
            _ => return self.clone(),
        };
        Term::new(kind, self.ty())
    }

    /// The term with `Loop(n)` replaced by `subscripts[n]`.
    pub fn at(&self, subscripts: &[Term]) -> Term {
        Substitution::new((0..).map(Index::Loop).zip(subscripts.iter().cloned())).term(self)
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.0.kind == other.0.kind)
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Kind {
    pub fn children(&self) -> Vec<&Term> {
        match self {
            Self::Read(_, operands) | Self::Apply(_, operands) => operands.iter().collect(),
            Self::If(test, then, otherwise) => vec![test, then, otherwise],
            Self::Reduce(_, clauses, term) => {
                clauses.iter().flat_map(Clause::terms).chain([term]).collect()
            }
            Self::Named(value, _) => vec![value],
            _ => Vec::new(),
        }
    }
}

impl Clause {
    pub fn index(&self) -> Option<Index> {
        match self {
            Self::For { index, .. } => Some(*index),
            Self::If(_) => None,
        }
    }

    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::For { start, stop, .. } => vec![start, stop],
            Self::If(test) => vec![test],
        }
    }

    pub fn free(&self) -> BTreeSet<Index> {
        self.terms().into_iter().flat_map(Term::free).copied().collect()
    }

    pub fn map(&self, mut change: impl FnMut(&Term) -> Term) -> Self {
        match self {
            Self::For { index, name, start, stop } => Self::For {
                index: *index,
                name: name.clone(),
                start: change(start),
                stop: change(stop),
            },
            Self::If(test) => Self::If(change(test)),
        }
    }
}

impl PartialEq for Hint {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Hint {}

impl Hash for Hint {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Substitution {
    pub fn new(pairs: impl IntoIterator<Item = (Index, Term)>) -> Self {
        let changes = |(index, value): &(Index, Term)| *value.kind() != Kind::Index(*index);
        let values: HashMap<_, _> = pairs.into_iter().filter(changes).collect();
        let computes = values.values().any(|value| !matches!(value.kind(), Kind::Index(_)));
        Self { values, done: HashMap::new(), computes }
    }

    /// Also replaces `term`, which uses one of the indices, by what it is known to become.
    pub fn knowing(mut self, term: &Term, value: &Term) -> Self {
        self.done.insert(term.clone(), value.clone());
        self
    }

    /// Gives the indices that `clauses` bind the new names, in order.
    pub fn renaming(clauses: &[Clause], names: impl Iterator<Item = Index>) -> Self {
        let values = names.map(|index| Term::new(Kind::Index(index), Scalar::Int));
        Self::new(clauses.iter().filter_map(Clause::index).zip(values))
    }

    pub fn term(&mut self, term: &Term) -> Term {
        if !term.free().iter().any(|index| self.values.contains_key(index)) {
            return term.clone();
        }
        if let Kind::Index(index) = term.kind() {
            return self.values[index].clone();
        }
        if let Some(done) = self.done.get(term) {
            return done.clone();
        }
        let mut result = term.map(|child| self.term(child));
        let is_sum = matches!(term.kind(), Kind::Apply(Prim::Add | Prim::Sub, _));
        if self.computes && is_sum && term.ty() == Scalar::Int {
            result = Affine::of(&result).term();
        }
        self.done.insert(term.clone(), result.clone());
        result
    }

    pub fn terms(&mut self, terms: &[Term]) -> Vec<Term> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    /// A loop whose own index is renamed binds the new name.
    pub fn clauses(&mut self, clauses: &[Clause]) -> Vec<Clause> {
        let substitute = |clause: &Clause| {
            let mut clause = clause.map(|term| self.term(term));
            if let Clause::For { index, .. } = &mut clause
                && let Some(Kind::Index(renamed)) = self.values.get(index).map(Term::kind)
            {
                *index = *renamed;
            }
            clause
        };
        clauses.iter().map(substitute).collect()
    }
}
