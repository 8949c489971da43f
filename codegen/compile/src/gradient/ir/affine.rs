//! Integer expressions as sums of multiples. The arithmetic wraps, as a formula's does.

use opsmith_spec::model::Prim;

use super::algebra::{apply, int, loops};
use super::{Index, Kind, Term};

#[derive(Clone, Debug, Default)]
pub struct Affine {
    /// Distinct terms that are not sums themselves, each with a factor other than zero.
    pub atoms: Vec<(Term, i64)>,
    pub constant: i64,
}

impl Affine {
    pub fn of(term: &Term) -> Self {
        Self::default().plus(term, 1)
    }

    pub fn difference(left: &Term, right: &Term) -> Self {
        Self::of(left).plus(right, -1)
    }

    /// Adds `factor * term`.
    pub fn plus(mut self, term: &Term, factor: i64) -> Self {
        let negated = factor.wrapping_neg();
        match term.kind() {
            Kind::Int(value) => return self.offset(value.wrapping_mul(factor)),
            Kind::Apply(prim, operands) => match (prim, operands.as_slice()) {
                (Prim::Add, [a, b]) => return self.plus(a, factor).plus(b, factor),
                (Prim::Sub, [a, b]) => return self.plus(a, factor).plus(b, negated),
                (Prim::Neg, [a]) => return self.plus(a, negated),
                (Prim::Mul, [a, b]) => {
                    for (scale, other) in [(a, b), (b, a)] {
                        if let Kind::Int(scale) = scale.kind() {
                            return self.plus(other, factor.wrapping_mul(*scale));
                        }
                    }
                }
                _ => {}
            },
            _ => {}
        }
        match self.atoms.iter_mut().find(|(atom, _)| is_same_atom(atom, term)) {
            Some((_, held)) => *held = held.wrapping_add(factor),
            None => self.atoms.push((term.clone(), factor)),
        }
        self.atoms.retain(|(_, factor)| *factor != 0);
        self
    }

    /// Adds `factor * sum * multiplier`, multiplied out.
    pub fn plus_product(self, sum: &Self, multiplier: &Term, factor: i64) -> Self {
        let start = self.plus(multiplier, sum.constant.wrapping_mul(factor));
        sum.atoms.iter().fold(start, |all, (atom, own)| {
            all.plus(&apply(Prim::Mul, [atom, multiplier]), own.wrapping_mul(factor))
        })
    }

    pub fn offset(mut self, amount: i64) -> Self {
        self.constant = self.constant.wrapping_add(amount);
        self
    }

    /// Everything but the atom at `position`.
    pub fn without(&self, position: usize) -> Self {
        let mut rest = self.clone();
        rest.atoms.remove(position);
        rest
    }

    /// The only atom that depends on `index`, its factor, and everything else.
    pub fn isolate(&self, index: Index) -> Option<(Term, i64, Term)> {
        let mut holders =
            self.atoms.iter().enumerate().filter(|(_, (atom, _))| atom.free().contains(&index));
        let (position, (atom, factor)) = holders.next()?;
        holders.next().is_none().then(|| (atom.clone(), *factor, self.without(position).term()))
    }

    /// Written as a person would: what is added, then what is subtracted.
    pub fn term(&self) -> Term {
        let constant = (self.constant != 0).then(|| (int(1), self.constant));
        let mut parts: Vec<_> = self.atoms.iter().cloned().chain(constant).collect();
        if let Some(first) = parts.iter().position(|(_, factor)| *factor > 0) {
            parts[..=first].rotate_right(1);
        }
        let multiple = |atom: Term, factor: i64| match (atom.kind(), factor) {
            (Kind::Int(_), _) => int(factor),
            (_, 1) => atom,
            (_, -1) => apply(Prim::Neg, [&atom]),
            _ => apply(Prim::Mul, [&int(factor), &atom]),
        };
        let mut parts = parts.into_iter();
        let first = parts.next().map_or(int(0), |(atom, factor)| multiple(atom, factor));
        parts.fold(first, |sum, (atom, factor)| match factor {
            ..0 => apply(Prim::Sub, [&sum, &multiple(atom, factor.wrapping_neg())]),
            _ => apply(Prim::Add, [&sum, &multiple(atom, factor)]),
        })
    }
}

/// The first axis on which `subscripts` are not the outermost loops' own indices, and by how much.
pub fn first_shift(subscripts: &[Term]) -> Option<(usize, Affine)> {
    let shifts = subscripts
        .iter()
        .zip(loops(subscripts.len()))
        .map(|(at, own)| Affine::difference(at, &own));
    shifts.enumerate().find(|(_, shift)| shift.constant != 0 || !shift.atoms.is_empty())
}

fn is_same_atom(a: &Term, b: &Term) -> bool {
    match (a.kind(), b.kind()) {
        (Kind::Apply(Prim::Mul, a), Kind::Apply(Prim::Mul, b)) => {
            a == b || a.iter().eq(b.iter().rev())
        }
        _ => a == b,
    }
}
