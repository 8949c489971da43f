//! The derivative of each reduction.

use opsmith_spec::model::{Prim, Reduction};

use super::ir::algebra::{
    apply, chain, difference, div, equal, float, int, mul, not, pinned, reciprocal, select, sub,
    to_float,
};
use super::ir::{Clause, Term};
use super::slopes::shared;

/// The gradient of `term`, inside `clauses`, where their reduction has the gradient `g`.
pub fn term_gradient(reduction: Reduction, clauses: &[Clause], term: &Term, g: &Term) -> Term {
    // Winners are found by equality, so every use of the term must give the same bits.
    let term = pinned(term);
    match reduction {
        Reduction::Sum => g.clone(),
        Reduction::Mean => div(g, &count(clauses)),
        Reduction::Prod => chain(g, &product_of_others(clauses, &term)),
        Reduction::Max | Reduction::Min => {
            let best = Term::reduce(reduction, clauses, &term);
            let winners = count_where(clauses, &equal(&term, &best));
            shared(reduction == Reduction::Max, &term, &best, &winners, g)
        }
        Reduction::LogSumExp => {
            // `exp(term - result)` would inherit the rounding of a large result.
            let top = apply(Prim::StopGradient, [&Term::reduce(Reduction::Max, clauses, &term)]);
            let weight = apply(Prim::Exp, [&sub(&term, &top)]);
            let total = Term::reduce(Reduction::Sum, clauses, &weight);
            let gradient = chain(&chain(g, &reciprocal(&total)), &weight);
            select(&equal(&term, &float(f64::NEG_INFINITY)), &float(0.0), &gradient)
        }
        Reduction::ArgMax | Reduction::ArgMin | Reduction::Any | Reduction::All => float(0.0),
    }
}

/// The number of terms, given that there is one.
fn count(clauses: &[Clause]) -> Term {
    let indices: Vec<_> = clauses.iter().filter_map(Clause::index).collect();
    let length = |clause: &Clause| match clause {
        Clause::For { start, stop, .. } if !indices.iter().any(|i| clause.free().contains(i)) => {
            Some(to_float(&difference(stop, start)))
        }
        _ => None,
    };
    let lengths: Option<Vec<Term>> = clauses.iter().map(length).collect();
    let product = lengths.and_then(|lengths| lengths.into_iter().reduce(|a, b| mul(&a, &b)));
    product.unwrap_or_else(|| to_float(&Term::reduce(Reduction::Sum, clauses, &int(1))))
}

fn count_where(clauses: &[Clause], test: &Term) -> Term {
    Term::reduce(Reduction::Sum, clauses, &to_float(test))
}

/// The product of all terms but this one, without dividing by zero.
fn product_of_others(clauses: &[Clause], term: &Term) -> Term {
    let (zero, one) = (float(0.0), float(1.0));
    let is_zero = equal(term, &zero);
    let divisor = select(&not(&is_zero), term, &one);
    let nonzero = div(&Term::reduce(Reduction::Prod, clauses, &divisor), &divisor);
    let other_zeros = sub(&count_where(clauses, &is_zero), &to_float(&is_zero));
    // A single other zero stays a factor, though its value is known, so that order 2 sees it.
    let own_zero = select(&is_zero, term, &zero);
    let other_zero = sub(&Term::reduce(Reduction::Sum, clauses, &own_zero), &own_zero);
    let zeros = select(&equal(&other_zeros, &one), &other_zero, &zero);
    select(&equal(&other_zeros, &zero), &nonzero, &chain(&zeros, &nonzero))
}
