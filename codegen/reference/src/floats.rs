//! What each primitive means on floats.

use opsmith_spec::model::Prim;

/// Applies a primitive that gives a float.
pub fn apply(prim: Prim, operands: &[f64]) -> f64 {
    match (prim, operands) {
        (Prim::Min, _) => operands.iter().copied().fold(f64::INFINITY, min),
        (Prim::Max, _) => operands.iter().copied().fold(f64::NEG_INFINITY, max),
        (Prim::Clamp, &[x, low, high]) => min(max(x, low), high),
        (_, &[x]) => unary(prim, x),
        (_, &[a, b]) => binary(prim, a, b),
        _ => panic!("{prim:?} does not take {} floats", operands.len()),
    }
}

fn unary(prim: Prim, x: f64) -> f64 {
    match prim {
        Prim::Neg => -x,
        Prim::Abs => x.abs(),
        Prim::Sign if x == 0.0 => 0.0,
        Prim::Sign => x.signum(),
        Prim::Sqrt => x.sqrt(),
        Prim::Rsqrt => x.sqrt().recip(),
        Prim::Exp => x.exp(),
        Prim::Expm1 => x.exp_m1(),
        Prim::Log => x.ln(),
        Prim::Log2 => x.log2(),
        Prim::Log1p => x.ln_1p(),
        Prim::Sin => x.sin(),
        Prim::Cos => x.cos(),
        Prim::Tan => x.tan(),
        Prim::Tanh => x.tanh(),
        Prim::Atan => x.atan(),
        Prim::Erf => libm::erf(x),
        Prim::Erfc => libm::erfc(x),
        Prim::Sigmoid if x < 0.0 => x.exp() / (1.0 + x.exp()),
        Prim::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Prim::Softplus => log_add_exp(x, 0.0),
        Prim::Floor => x.floor(),
        Prim::Ceil => x.ceil(),
        Prim::Round => x.round_ties_even(),
        Prim::StopGradient => x,
        _ => panic!("{prim:?} does not take one float"),
    }
}

fn binary(prim: Prim, a: f64, b: f64) -> f64 {
    match prim {
        Prim::Add => a + b,
        Prim::Sub => a - b,
        Prim::Mul => a * b,
        Prim::Div => a / b,
        Prim::FloorDiv => floor_div(a, b),
        Prim::Mod => modulo(a, b),
        Prim::Pow => a.powf(b),
        Prim::Atan2 => a.atan2(b),
        Prim::LogAddExp => log_add_exp(a, b),
        Prim::Chain if a == 0.0 => 0.0,
        Prim::Chain => a * b,
        _ => panic!("{prim:?} does not take two floats"),
    }
}

fn min(a: f64, b: f64) -> f64 {
    if a.is_nan() || a <= b { a } else { b }
}

fn max(a: f64, b: f64) -> f64 {
    if a.is_nan() || a >= b { a } else { b }
}

/// The remainder with the sign of the divisor.
fn modulo(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { remainder + b } else { remainder }
}

/// The floor of the true quotient, which the rounded quotient can overshoot.
fn floor_div(a: f64, b: f64) -> f64 {
    if b == 0.0 {
        return a / b;
    }
    let remainder = a % b;
    let truncated = ((a - remainder) / b).round();
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) { truncated - 1.0 } else { truncated }
}

fn log_add_exp(a: f64, b: f64) -> f64 {
    let top = max(a, b);
    if top.is_finite() { top + (-(a - b).abs()).exp().ln_1p() } else { top }
}
