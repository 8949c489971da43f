//! Float functions. Each is written once, so a scalar and a lane of its vector give the same bits,
//! and no lane depends on another. `docs/maths.md` has their measured errors.

use crate::simd::Real;

mod coefficients;
mod division;
mod erf;
mod exp;
mod log;
mod narrow;
mod polynomial;
mod pow;
mod trig;
mod wide;

pub use division::{floor_div, floor_mod};
pub use erf::{erf, erfc};
pub use exp::{exp, expm1, sigmoid, tanh};
pub use log::{log, log1p, log2, logaddexp, softplus};
#[cfg(target_arch = "x86_64")]
pub(crate) use narrow::Format;
pub use narrow::{cast, from_float8, to_float8};
pub use pow::pow;
pub use trig::{atan, atan2, cos, sin, tan};

macro_rules! simple {
    ($($(#[$doc:meta])* $name:ident($($x:ident),*) -> $result:ty = $value:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<R: Real>($($x: R),*) -> $result {
            $value
        }
    )*};
}

simple! {
    lt(a, b) -> R::Mask = R::less(a, b);
    le(a, b) -> R::Mask = R::less_equal(a, b);
    gt(a, b) -> R::Mask = R::less(b, a);
    ge(a, b) -> R::Mask = R::less_equal(b, a);
    eq(a, b) -> R::Mask = R::equal(a, b);
    ne(a, b) -> R::Mask = R::not_equal(a, b);
    is_nan(x) -> R::Mask = R::not_equal(x, x);
    is_inf(x) -> R::Mask = R::equal(abs(x), R::constant(f64::INFINITY));
    /// Rounds once where the instruction set can, and twice elsewhere.
    mul_add(a, b, c) -> R = R::multiply_add(a, b, c);
    /// A NaN wins, and a tie gives `a`.
    min(a, b) -> R = R::choose(R::equal(b, b), R::lesser(b, a), b);
    /// A NaN wins, and a tie gives `a`.
    max(a, b) -> R = R::choose(R::equal(b, b), R::greater(b, a), b);
    abs(x) -> R = R::and_bits(x, R::with_bits(u64::MAX >> if R::DOUBLE { 1 } else { 33 }));
    /// A NaN gives NaN, and either zero gives a positive one, as in NumPy.
    sign(x) -> R = select(lt(R::constant(0.0), abs(x)), times_sign(R::constant(1.0), x), abs(x));
    sqrt(x) -> R = R::square_root(x);
    floor(x) -> R = R::round_down(x);
    ceil(x) -> R = R::round_up(x);
    /// Ties go to the even neighbour.
    round(x) -> R = R::round_even(x);
    /// Zero where `gradient` is zero, whatever `slope` is, and their product elsewhere.
    chain(gradient, slope) -> R =
        if R::AVX512 {
            R::choose(ne(gradient, R::constant(0.0)), gradient * slope, R::constant(0.0))
        } else {
            R::choose(eq(gradient, R::constant(0.0)), R::constant(0.0), gradient * slope)
        };
    /// Truncates and saturates. A NaN gives 0.
    to_int(x) -> R::Int = R::to_integer(x);
}

#[inline(always)]
pub fn rsqrt<R: Real>(x: R) -> R {
    if R::AVX512 {
        let root = refine_rsqrt(x, R::rough_rsqrt(x));
        if R::DOUBLE { refine_rsqrt(x, root) } else { root }
    } else {
        R::constant(1.0) / sqrt(x)
    }
}

/// One step of Newton's method, which doubles the correct bits.
#[inline(always)]
fn refine_rsqrt<R: Real>(x: R, guess: R) -> R {
    // A guess of zero or infinity is exact. Its error comes out as NaN, and any positive one keeps it.
    let error = R::lesser(mul_add(-(x * guess), guess, R::constant(1.0)), R::constant(1.0));
    mul_add(guess * R::constant(0.5), error, guess)
}

#[inline(always)]
pub fn from_int<R: Real>(x: R::Int) -> R {
    R::from_integer(x)
}

#[inline(always)]
pub fn select<R: Real>(mask: R::Mask, a: R, b: R) -> R {
    R::choose(mask, a, b)
}

/// Picks the number that suits the width of `R`'s lanes.
#[inline(always)]
pub(crate) const fn by_width<R: Real>(single: f64, double: f64) -> f64 {
    if R::DOUBLE { double } else { single }
}

/// `x`, negated where `source` has its sign bit set.
#[inline(always)]
fn times_sign<R: Real>(x: R, source: R) -> R {
    R::xor_bits(x, R::and_bits(source, R::constant(-0.0)))
}

#[inline(always)]
fn copy_sign<R: Real>(x: R, source: R) -> R {
    times_sign(abs(x), source)
}

/// Adding this rounds a small number to a whole one, and leaves that in the sum's lowest bits.
#[inline(always)]
const fn rounder<R: Real>() -> f64 {
    1.5 / by_width::<R>(f32::EPSILON as f64, f64::EPSILON)
}

/// Defines a function that is too big, or too rarely hot, to copy into every kernel.
/// With `if`, only the types that meet the condition share a copy.
macro_rules! shared {
    (
        $(#[$doc:meta])* $visibility:vis fn $name:ident($a:ident $(, $b:ident)?)
        $(if ($shared:expr))? $body:block
    ) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name<R: Real>($a: R $(, $b: R)?) -> R {
            use $crate::simd::{Function, copied};

            struct Body;

            impl Function for Body {
                #[inline(always)]
                fn apply<R: Real>($a: R, _second: R) -> R {
                    $(let $b = _second;)?
                    $body
                }
            }

            let _second = $a;
            $(let _second = $b;)?
            $(if const { !$shared } {
                return <Body as Function>::apply($a, _second);
            })?
            copied(R::out_of_line::<Body>(copied($a), copied(_second)))
        }
    };
}
use shared;
