//! Moves plain numbers in and out of lanes.

use std::any::type_name;

use opsmith_kernel::simd::{Function, Integer, Lanes, Real, Vector};

/// A `Function` of two arguments.
macro_rules! function {
    ($name:ident, |$a:pat_param, $b:pat_param| $body:expr) => {
        struct $name;

        impl opsmith_kernel::simd::Function for $name {
            #[inline(always)]
            fn apply<R: opsmith_kernel::simd::Real>($a: R, $b: R) -> R {
                $body
            }
        }
    };
}
pub(crate) use function;

pub fn floats<R: Real>(mut lane: impl FnMut(usize) -> f64) -> R {
    let mut x = R::constant(0.0);
    (0..R::COUNT).for_each(|k| x.set(k, lane(k)));
    x
}

pub fn ints<I: Integer>(mut lane: impl FnMut(usize) -> i64) -> I {
    let mut x = I::splat(0);
    x.as_mut_slice().iter_mut().enumerate().for_each(|(k, slot)| *slot = lane(k));
    x
}

pub fn lanes_of<V: Vector>(bits: u32) -> Lanes {
    let flags = ints::<V::Int>(|k| (bits >> k & 1).into());
    V::lanes(V::Int::equal(flags, V::Int::splat(1)))
}

pub fn round_to(double: bool, x: f64) -> f64 {
    if double { x } else { (x as f32).into() }
}

/// Equal bits, or both NaN.
pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

pub type Evaluator = fn(&[(f64, f64)]) -> Vec<f64>;

/// One vector type's way to compute a function.
pub struct Variant {
    pub name: &'static str,
    pub double: bool,
    pub fused: bool,
    pub avx512: bool,
    vector: Evaluator,
    scalar: Evaluator,
}

impl Variant {
    /// The results of the vector, once they are known to be those of its scalar too.
    pub fn evaluate(&self, inputs: &[(f64, f64)]) -> Vec<f64> {
        let results = (self.vector)(inputs);
        for ((lane, single), input) in results.iter().zip((self.scalar)(inputs)).zip(inputs) {
            assert!(same(*lane, single), "{}: {input:?} gives {lane:e} and {single:e}", self.name);
        }
        results
    }
}

pub fn variants<F: Function>() -> Vec<Variant> {
    fn push<V: Vector, F: Function>(variants: &mut Vec<Variant>) {
        variants.push(Variant {
            name: type_name::<(F, V)>(),
            double: V::DOUBLE,
            fused: V::FUSED,
            avx512: V::AVX512,
            vector: evaluate::<V, F>,
            scalar: evaluate::<V::Scalar, F>,
        });
    }

    let mut variants = Vec::new();
    on_each_vector!(push::<F>(&mut variants));
    // Attributes are computed in plain `f64`, which must round as the portable vector does.
    variants[1].scalar = evaluate::<f64, F>;
    variants
}

fn evaluate<R: Real, F: Function>(inputs: &[(f64, f64)]) -> Vec<f64> {
    let mut results = Vec::with_capacity(inputs.len());
    for chunk in inputs.chunks(R::COUNT) {
        let input = |k: usize| chunk.get(k).copied().unwrap_or_default();
        let result = R::out_of_line::<F>(floats(|k| input(k).0), floats(|k| input(k).1));
        results.extend((0..chunk.len()).map(|k| result.get(k)));
    }
    results
}
