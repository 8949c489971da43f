//! The built-in functions, by name.

use crate::model::{Prim, Reduction, Scalar};

pub struct Function {
    pub name: &'static str,
    pub prim: Prim,
    /// How many operands it takes. `min` and `max` also take more.
    pub arity: usize,
    /// Narrower operands are widened to this.
    pub narrowest: Scalar,
}

const fn of_floats(name: &'static str, prim: Prim, arity: usize) -> Function {
    Function { name, prim, arity, narrowest: Scalar::Float }
}

const fn of_numbers(name: &'static str, prim: Prim, arity: usize) -> Function {
    Function { name, prim, arity, narrowest: Scalar::Int }
}

pub const FUNCTIONS: &[Function] = &[
    of_numbers("abs", Prim::Abs, 1),
    of_numbers("sign", Prim::Sign, 1),
    of_numbers("min", Prim::Min, 2),
    of_numbers("max", Prim::Max, 2),
    of_numbers("clamp", Prim::Clamp, 3),
    of_numbers("int", Prim::ToInt, 1),
    of_numbers("float", Prim::ToFloat, 1),
    of_numbers("stop_gradient", Prim::StopGradient, 1),
    of_floats("sqrt", Prim::Sqrt, 1),
    of_floats("rsqrt", Prim::Rsqrt, 1),
    of_floats("exp", Prim::Exp, 1),
    of_floats("expm1", Prim::Expm1, 1),
    of_floats("log", Prim::Log, 1),
    of_floats("log2", Prim::Log2, 1),
    of_floats("log1p", Prim::Log1p, 1),
    of_floats("sin", Prim::Sin, 1),
    of_floats("cos", Prim::Cos, 1),
    of_floats("tan", Prim::Tan, 1),
    of_floats("tanh", Prim::Tanh, 1),
    of_floats("atan", Prim::Atan, 1),
    of_floats("atan2", Prim::Atan2, 2),
    of_floats("erf", Prim::Erf, 1),
    of_floats("erfc", Prim::Erfc, 1),
    of_floats("sigmoid", Prim::Sigmoid, 1),
    of_floats("softplus", Prim::Softplus, 1),
    of_floats("logaddexp", Prim::LogAddExp, 2),
    of_floats("floor", Prim::Floor, 1),
    of_floats("ceil", Prim::Ceil, 1),
    of_floats("round", Prim::Round, 1),
    of_floats("isnan", Prim::IsNan, 1),
    of_floats("isinf", Prim::IsInf, 1),
    of_floats("chain", Prim::Chain, 2),
];

pub const REDUCTIONS: &[(&str, Reduction)] = &[
    ("sum", Reduction::Sum),
    ("prod", Reduction::Prod),
    ("max", Reduction::Max),
    ("min", Reduction::Min),
    ("mean", Reduction::Mean),
    ("logsumexp", Reduction::LogSumExp),
    ("argmax", Reduction::ArgMax),
    ("argmin", Reduction::ArgMin),
    ("any", Reduction::Any),
    ("all", Reduction::All),
];

/// The functions whose operands are not all widened to one type.
pub const CAST: &str = "cast";
pub const UNIFORM: &str = "uniform";

pub const BATCH_INDEX: &str = "batch_index";

const CONSTANTS: &[(&str, f64)] =
    &[("pi", std::f64::consts::PI), ("inf", f64::INFINITY), ("nan", f64::NAN)];

pub fn function(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

pub fn reduction(name: &str) -> Option<Reduction> {
    REDUCTIONS.iter().find(|(known, _)| *known == name).map(|(_, reduction)| *reduction)
}

pub fn constant(name: &str) -> Option<f64> {
    CONSTANTS.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// The names that can be called.
pub fn callable_names<'a>() -> impl Iterator<Item = &'a str> {
    let functions = FUNCTIONS.iter().map(|function| function.name);
    functions.chain(REDUCTIONS.iter().map(|(name, _)| *name)).chain([CAST, UNIFORM])
}
