//! `uniform`: Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//!
//! The seed is the key. Counter `c` takes word `c & 3` of block `c >> 2`, and keeps its top 24 bits.
//! Each 32-bit word lies in an `i64` lane, whose upper half holds anything.

use crate::int;
use crate::simd::{Integer, Lanes, Real, Vector, copied};
use crate::view::I32;

const ROUNDS: usize = 10;
const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const LAST_BLOCK: i64 = (1 << 62) - 1;
const SPACING: f64 = 1.0 / (1 << 24) as f64;

/// A vector's two forms of [`uniform`]. They are compiled once, in this crate, and need its instruction set.
#[expect(clippy::missing_safety_doc, reason = "the trait states the one rule")]
pub trait Random: Real {
    unsafe fn uniform_any(seed: Self::Int, counter: Self::Int) -> Self;
    /// Lane `k` has the counter `first + k`.
    unsafe fn uniform_run(seed: i64, first: i64) -> Self;
}

/// The four words of one block, whose counter is four words too.
#[inline(always)]
pub fn philox<I: Integer>(mut key: [I; 2], mut words: [I; 4]) -> [I; 4] {
    for _ in 0..ROUNDS {
        let first = I::times_words(words[0], I::splat(MULTIPLIERS[0]));
        let second = I::times_words(words[2], I::splat(MULTIPLIERS[1]));
        words = [
            I::xor(upper(second), I::xor(words[1], key[0])),
            second,
            I::xor(upper(first), I::xor(words[3], key[1])),
            first,
        ];
        key = [I::plus(key[0], I::splat(KEY_STEPS[0])), I::plus(key[1], I::splat(KEY_STEPS[1]))];
    }
    words
}

#[inline(always)]
pub fn uniform<R: Real>(seed: R::Int, counter: R::Int) -> R {
    let words = block(seed, R::Int::shift_down(counter, R::Int::splat(2)));
    let is_even = R::Int::equal(R::Int::and(counter, R::Int::splat(1)), R::Int::splat(0));
    let is_low = R::Int::equal(R::Int::and(counter, R::Int::splat(2)), R::Int::splat(0));
    let low = int::select(is_even, words[0], words[1]);
    let high = int::select(is_even, words[2], words[3]);
    R::from_integer(top_bits(int::select(is_low, low, high))) * R::constant(SPACING)
}

/// Lane `k` has the counter `first + k * step`.
#[inline(always)]
pub fn uniform_line<V: Vector>(seed: i64, first: i64, step: i64) -> V {
    if step != 1 {
        return uniform_lanes(V::Int::splat(seed), V::ramp(first, step));
    }
    // SAFETY: a type is used only where its instruction set is known to exist.
    copied(unsafe { V::uniform_run(seed, first) })
}

#[inline(always)]
pub fn uniform_lanes<V: Vector>(seed: V::Int, counter: V::Int) -> V {
    // SAFETY: a type is used only where its instruction set is known to exist.
    copied(unsafe { V::uniform_any(seed, counter) })
}

/// Neighbouring counters share their blocks, so this uses only a quarter of the integer lanes.
#[inline(always)]
pub(crate) fn run<V: Vector>(seed: i64, first: i64) -> V {
    match first & 3 {
        0 => from_blocks(seed, first, V::COUNT / 4, 0),
        skipped => from_blocks(seed, first, V::COUNT / 4 + 1, skipped as usize),
    }
}

#[inline(always)]
fn from_blocks<V: Vector>(seed: i64, first: i64, blocks: usize, skipped: usize) -> V {
    let numbers = V::Int::and(V::ramp(first >> 2, 1), V::Int::splat(LAST_BLOCK));
    let words = block(V::Int::splat(seed), numbers);
    let (low, high) = (side_by_side(words[0], words[1]), side_by_side(words[2], words[3]));
    let mut pairs = [[0_i64; 2]; 9];
    for (k, pair) in pairs[..blocks].iter_mut().enumerate() {
        *pair = [low.as_slice()[k], high.as_slice()[k]];
    }
    // SAFETY: the blocks hold a vector's worth of words after those that are skipped.
    let whole = unsafe {
        V::read::<I32>(pairs.as_ptr().cast::<i32>().add(skipped).cast(), Lanes::all::<V>())
    };
    whole * V::constant(SPACING)
}

#[inline(always)]
fn block<I: Integer>(seed: I, number: I) -> [I; 4] {
    philox([seed, upper(seed)], [number, upper(number), I::splat(0), I::splat(0)])
}

#[inline(always)]
fn upper<I: Integer>(x: I) -> I {
    I::shift_down(x, I::splat(32))
}

#[inline(always)]
fn top_bits<I: Integer>(word: I) -> I {
    I::and(I::shift_down(word, I::splat(8)), I::splat(0xff_ffff))
}

/// The top bits of two words, as two `i32`s in memory.
#[inline(always)]
fn side_by_side<I: Integer>(first: I, second: I) -> I {
    let (low, high) =
        if cfg!(target_endian = "little") { (first, second) } else { (second, first) };
    I::or(top_bits(low), I::shift_up(top_bits(high), I::splat(32)))
}
