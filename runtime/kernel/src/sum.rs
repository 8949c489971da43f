//! A sum whose error does not grow with its length.

use crate::real::{abs, lt, mul_add, select};
use crate::simd::{Real, rarely};

/// How many terms are added plainly before they move into the total.
const BLOCK: u32 = 64;

#[derive(Clone, Copy)]
pub struct Sum<R: Real> {
    partial: R,
    flushed: R,
    room: u32,
}

impl<R: Real> Sum<R> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { partial: R::constant(0.0), flushed: R::constant(0.0), room: BLOCK }
    }

    #[inline(always)]
    pub fn add(&mut self, x: R) {
        self.advance(self.partial + x);
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: R, b: R) {
        self.advance(mul_add(a, b, self.partial));
    }

    #[inline(always)]
    pub fn add_where(&mut self, mask: R::Mask, x: R) {
        self.advance(select(mask, self.partial + x, self.partial));
    }

    #[inline(always)]
    pub fn add_product_where(&mut self, mask: R::Mask, a: R, b: R) {
        self.advance(select(mask, mul_add(a, b, self.partial), self.partial));
    }

    #[inline(always)]
    pub fn total(&self) -> R {
        self.flushed + self.partial
    }

    #[inline(always)]
    fn advance(&mut self, partial: R) {
        self.partial = partial;
        self.room -= 1;
        if self.room == 0 {
            rarely();
            // What the total's rounding loses starts the next block. Past an infinity it is not a number.
            let total = self.flushed + partial;
            let lost = partial - (total - self.flushed);
            self.partial =
                select(lt(abs(lost), R::constant(f64::INFINITY)), lost, R::constant(0.0));
            self.flushed = total;
            self.room = BLOCK;
        }
    }
}

impl<R: Real> Default for Sum<R> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}
