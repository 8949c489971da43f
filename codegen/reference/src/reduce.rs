//! The ten reductions, over terms that are already evaluated.

use opsmith_spec::model::{Prim, Reduction, Scalar};

use crate::bounds::{Estimate, Precision, extreme, unknown};
use crate::ints;
use crate::machine::Machine;
use crate::number::Number;
use crate::sum::{REDUCTION_ROUNDINGS, Sum};

impl Machine<'_> {
    /// Combines `terms` of type `ty`. `places` holds the loop variable of each.
    pub fn reduce(
        &mut self,
        reduction: Reduction,
        ty: Scalar,
        terms: &[Number],
        places: &[i64],
    ) -> Number {
        let place = |winner: Option<usize>| Number::Int(winner.map_or(-1, |at| places[at]));
        if ty == Scalar::Float {
            let terms: Vec<_> = terms.iter().map(|term| term.float()).collect();
            return Number::Float(match reduction {
                Reduction::Sum => sum(self.precision, &terms),
                Reduction::Prod => product(self.precision, &terms),
                Reduction::Max => self.apply_float(Prim::Max, &terms),
                Reduction::Min => self.apply_float(Prim::Min, &terms),
                Reduction::Mean => {
                    let count = self.precision.constant(terms.len() as f64);
                    self.precision.apply(Prim::Div, &[sum(self.precision, &terms), count])
                }
                Reduction::LogSumExp => log_sum_exp(self.precision, &terms),
                Reduction::ArgMax | Reduction::ArgMin => {
                    let prim = if reduction == Reduction::ArgMax { Prim::Max } else { Prim::Min };
                    let best = extreme(prim, &terms);
                    let wins = |term: &Estimate| term.value == best.value || term.value.is_nan();
                    let close = terms.iter().any(|term| term.is_close_to(best));
                    return self.decide(place(terms.iter().position(wins)), close);
                }
                Reduction::Any | Reduction::All => panic!("{reduction:?} takes bools"),
            });
        }
        let terms: Vec<_> = terms.iter().map(|term| term.int()).collect();
        let best = |prim| ints::apply(prim, &terms).expect("an extreme raises nothing");
        let first = |best: i64| place(terms.iter().position(|&term| term == best));
        match reduction {
            Reduction::Sum => Number::Int(terms.iter().copied().fold(0, i64::wrapping_add)),
            Reduction::Prod => Number::Int(terms.iter().copied().fold(1, i64::wrapping_mul)),
            Reduction::Max => Number::Int(best(Prim::Max)),
            Reduction::Min => Number::Int(best(Prim::Min)),
            Reduction::ArgMax => first(best(Prim::Max)),
            Reduction::ArgMin => first(best(Prim::Min)),
            Reduction::Any => Number::Bool(terms.contains(&1)),
            Reduction::All => Number::Bool(!terms.contains(&0)),
            Reduction::Mean | Reduction::LogSumExp => panic!("{reduction:?} takes floats"),
        }
    }
}

pub fn sum(precision: Precision, terms: &[Estimate]) -> Estimate {
    let mut sum = Sum::default();
    terms.iter().for_each(|&term| sum.add(Number::Float(term)));
    sum.float(precision, REDUCTION_ROUNDINGS)
}

fn product(precision: Precision, terms: &[Estimate]) -> Estimate {
    let multiply = |product, &term| precision.apply(Prim::Mul, &[product, term]);
    let product = terms.iter().fold(Estimate::exact(1.0), multiply);
    // Another grouping may multiply all the large factors first, or all the small ones.
    let sizes = || terms.iter().map(|term| term.value.abs()).filter(|size| size.is_normal());
    let largest: f64 = sizes().map(|size| size.max(1.0)).product();
    let smallest: f64 = sizes().map(|size| size.min(1.0)).product();
    let may_vanish = smallest < 2.0 * precision.tiny;
    if largest > precision.huge / 2.0 || may_vanish && !product.value.is_finite() {
        unknown(product.value)
    } else if may_vanish {
        Estimate { error: product.error + 2.0 * precision.tiny * largest, ..product }
    } else {
        product
    }
}

fn log_sum_exp(precision: Precision, terms: &[Estimate]) -> Estimate {
    let top = extreme(Prim::Max, terms);
    if !top.value.is_finite() || top.is_unknown() {
        return top;
    }
    let shares: Vec<_> =
        terms.iter().map(|term| Estimate::exact((term.value - top.value).exp())).collect();
    let value = top.value + sum(precision, &shares).value.ln();
    let error = terms.iter().map(|term| term.error).fold(0.0, f64::max);
    precision.log_sum(value, top.value, error, (terms.len() as f64).min(REDUCTION_ROUNDINGS))
}
