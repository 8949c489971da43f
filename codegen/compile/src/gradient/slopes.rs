//! The derivative of each operator and function.
//!
//! Every slope but a literal goes through `chain`, since even a bounded one is NaN at NaN. An operand
//! that takes no part in the result gets a plain zero, so an infinite gradient cannot leak into it.
//! Each rule is differentiated again for order 2, so it must also be right near the point.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E};

use opsmith_spec::model::Prim;

use super::ir::Term;
use super::ir::algebra::{
    add, add_all, and, apply, at_least, chain, div, equal, float, less, literal, mul, neg, not, or,
    ordinary_literal, pinned, reciprocal, scale, select, sub, to_float,
};

/// The gradient of `operands[position]`, where `y` is `prim` of the operands and has the gradient `g`.
pub fn operand_gradient(
    prim: Prim,
    operands: &[Term],
    position: usize,
    y: &Term,
    g: &Term,
) -> Term {
    let x = &operands[position];
    let is_first = position == 0;
    let other = || &operands[1 - position];
    let of = |prim, operand: &Term| apply(prim, [operand]);
    let (zero, one) = (float(0.0), float(1.0));
    match prim {
        Prim::Add | Prim::Cast(_) => g.clone(),
        Prim::Sub | Prim::Mod if is_first => g.clone(),
        Prim::Sub | Prim::Neg => neg(g),
        Prim::Mod => neg(&chain(g, &apply(Prim::FloorDiv, operands))),
        Prim::Mul | Prim::Chain => chain(g, other()),
        Prim::Div if is_first => divided(g, other()),
        // The divisor comes last, so that it can leave a sum.
        Prim::Div => neg(&divided(&chain(g, y), x)),
        Prim::Pow if is_first => base_gradient(x, other(), g),
        Prim::Pow => exponent_gradient(other(), x, y, g),
        Prim::Abs => chain(g, &of(Prim::Sign, x)),
        Prim::Min | Prim::Max => extreme_gradient(prim, operands, position, g),
        Prim::Clamp => clamp_gradient(operands, position, y, g),
        Prim::Sqrt => chain(g, &div(&float(0.5), y)),
        // `y ** 3` alone would overflow or vanish long before the product does.
        Prim::Rsqrt => chain(&chain(&scale(g, -0.5), y), &mul(y, y)),
        Prim::Exp => chain(g, y),
        Prim::Expm1 => chain(g, &of(Prim::Exp, x)),
        Prim::Log => divided(g, x),
        Prim::Log2 => chain(g, &div(&float(LOG2_E), x)),
        Prim::Log1p => divided(g, &add(&one, x)),
        Prim::Sin => chain(g, &of(Prim::Cos, x)),
        Prim::Cos => neg(&chain(g, &of(Prim::Sin, x))),
        Prim::Tan => chain(g, &add(&one, &mul(y, y))),
        Prim::Tanh => {
            // Equal to `1 - y * y`, which loses every digit in the tails.
            let near = add(&one, &of(Prim::Abs, y));
            let decay = of(Prim::Exp, &mul(&float(-2.0), &of(Prim::Abs, x)));
            chain(g, &mul(&mul(&near, &near), &decay))
        }
        Prim::Atan => divided(g, &add(&one, &mul(x, x))),
        Prim::Atan2 => {
            // Scaled by the larger operand, so that the squares neither overflow nor vanish.
            let sizes = [x, other()].map(|operand| of(Prim::Abs, operand));
            let unit = of(Prim::StopGradient, &apply(Prim::Max, &sizes));
            let [a, b] = [x, other()].map(|operand| div(operand, &unit));
            let slope = div(&div(&b, &add(&mul(&a, &a), &mul(&b, &b))), &unit);
            if is_first { chain(g, &slope) } else { neg(&chain(g, &slope)) }
        }
        Prim::Erf | Prim::Erfc => {
            let height = if prim == Prim::Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI };
            chain(&scale(g, height), &of(Prim::Exp, &neg(&mul(x, x))))
        }
        Prim::Sigmoid => {
            // `1 - y` loses every digit in the upper tail. `exp(-x)` is what `y` is computed from.
            let tail = mul(y, &of(Prim::Exp, &neg(x)));
            chain(g, &mul(y, &select(&less(&zero, x), &tail, &sub(&one, y))))
        }
        Prim::Softplus => chain(g, &of(Prim::Sigmoid, x)),
        Prim::LogAddExp => {
            let share = of(Prim::Sigmoid, &sub(&pinned(x), &pinned(other())));
            select(&equal(&pinned(x), &float(f64::NEG_INFINITY)), &zero, &chain(g, &share))
        }
        Prim::FloorDiv | Prim::Sign | Prim::Floor | Prim::Ceil | Prim::Round => zero,
        Prim::StopGradient | Prim::ToFloat | Prim::ToInt => zero,
        Prim::BitAnd | Prim::BitOr | Prim::BitXor | Prim::ShiftLeft | Prim::ShiftRight => zero,
        Prim::Uniform | Prim::Compare(_) | Prim::IsNan | Prim::IsInf | Prim::Not => zero,
    }
}

/// The gradient of a term of a `max` or `min`, whose result is `best`, shared by `winners` terms.
pub fn shared(is_max: bool, term: &Term, best: &Term, winners: &Term, g: &Term) -> Term {
    let share = select(&apply(Prim::IsNan, [best]), &float(f64::NAN), &reciprocal(winners));
    select(&loses(is_max, term, best), &float(0.0), &chain(g, &share))
}

fn loses(is_max: bool, a: &Term, b: &Term) -> Term {
    if is_max { less(a, b) } else { less(b, a) }
}

fn divided(g: &Term, divisor: &Term) -> Term {
    match ordinary_literal(divisor) {
        Some(_) => div(g, divisor),
        None => chain(g, &reciprocal(divisor)),
    }
}

fn base_gradient(base: &Term, exponent: &Term, g: &Term) -> Term {
    let power = |exponent: &Term| apply(Prim::Pow, [base, exponent]);
    match ordinary_literal(exponent) {
        Some(1.0) => g.clone(),
        Some(2.0) => chain(&scale(g, 2.0), base),
        Some(value) => chain(&scale(g, value), &power(&float(value - 1.0))),
        None if literal(exponent) == Some(0.0) => float(0.0),
        None => chain(g, &chain(exponent, &power(&sub(exponent, &float(1.0))))),
    }
}

fn exponent_gradient(base: &Term, exponent: &Term, y: &Term, g: &Term) -> Term {
    if let Some(value) = ordinary_literal(base).filter(|value| *value > 0.0) {
        return chain(&chain(g, &float(value.ln())), y);
    }
    let zero = float(0.0);
    let is_flat = and(&equal(base, &zero), &at_least(exponent, &zero));
    select(&is_flat, &zero, &chain(g, &chain(y, &apply(Prim::Log, [base]))))
}

fn extreme_gradient(prim: Prim, operands: &[Term], position: usize, g: &Term) -> Term {
    let is_max = prim == Prim::Max;
    let operands: Vec<Term> = operands.iter().map(pinned).collect();
    let own = &operands[position];
    if operands.len() == 2 {
        let other = &operands[1 - position];
        let tie = select(&equal(own, other), &float(0.5), &float(f64::NAN));
        let share = select(&loses(is_max, other, own), &float(1.0), &tie);
        return select(&loses(is_max, own, other), &float(0.0), &chain(g, &share));
    }
    let best = apply(prim, &operands);
    let wins: Vec<Term> = operands.iter().map(|operand| to_float(&equal(operand, &best))).collect();
    shared(is_max, own, &best, &add_all(&wins), g)
}

fn clamp_gradient(operands: &[Term], position: usize, y: &Term, g: &Term) -> Term {
    let [x, low, high] = [0, 1, 2].map(|position| pinned(&operands[position]));
    let is_below = less(&x, &low);
    let wins = match position {
        0 => not(&or(&is_below, &less(&high, &x))),
        1 => and(&is_below, &at_least(&high, &low)),
        _ => or(&less(&high, &x), &less(&high, &low)),
    };
    let undefined = chain(g, &float(f64::NAN));
    select(&apply(Prim::IsNan, [y]), &undefined, &select(&wins, g, &float(0.0)))
}
