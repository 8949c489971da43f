//! Which lanes of a vector take part in a step of a loop.

use core::marker::PhantomData;
use core::ops::{BitAnd, BitOr};

use super::Vector;

/// Cuts `start..stop` into vectors, and gives each one's first index and its lanes within the range.
#[inline(always)]
pub fn vectors<V: Vector>(start: i64, stop: i64) -> impl Iterator<Item = (i64, Lanes)> {
    Vectors::<V> { next: start, left: stop.saturating_sub(start), vector: PhantomData }
}

/// A set of lanes. The bits past the vector's length are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes(pub(crate) u32);

impl Lanes {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn all<V: Vector>() -> Self {
        Self(u32::MAX >> (32 - V::LANES))
    }

    /// The first `count` lanes. Any count is allowed.
    #[inline(always)]
    pub fn below<V: Vector>(count: i64) -> Self {
        let count = if count < 0 { 0 } else { count };
        let count = if count < V::LANES { count } else { V::LANES };
        Self(((1u64 << count) - 1) as u32)
    }

    /// The lanes after `lane`, which need not exist.
    #[inline(always)]
    pub fn above<V: Vector>(lane: i64) -> Self {
        Self::all::<V>().without(Self::below::<V>(lane.saturating_add(1)))
    }

    /// That lane, if it exists.
    #[inline(always)]
    pub fn at<V: Vector>(lane: i64) -> Self {
        Self(if (0..V::LANES).contains(&lane) { 1 << lane } else { 0 })
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn count(self) -> i64 {
        self.0.count_ones().into()
    }

    /// The lowest lane of a set that is not empty.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    /// The lanes that are on, lowest first.
    #[inline]
    pub(crate) fn each(mut self) -> impl Iterator<Item = usize> {
        core::iter::from_fn(move || {
            let lane = self.any().then(|| self.first());
            self.0 &= self.0.wrapping_sub(1);
            lane
        })
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

struct Vectors<V> {
    next: i64,
    left: i64,
    vector: PhantomData<V>,
}

impl<V: Vector> Iterator for Vectors<V> {
    type Item = (i64, Lanes);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left <= 0 {
            return None;
        }
        let item = (self.next, Lanes::below::<V>(self.left));
        self.next = self.next.wrapping_add(V::LANES);
        self.left -= V::LANES;
        Some(item)
    }
}
