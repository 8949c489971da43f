//! The places that a view gives.
//!
//! All have the same methods, which need each lane that is on to be an element of the tensor:
//!
//! | method | dtypes | what it does |
//! |---|---|---|
//! | `load` | any | converts to a float |
//! | `load_int` | integers, bool | widens; a bool is 0 or 1 |
//! | `store` | floats | rounds once, to nearest even |
//! | `store_int` | integers, bool | saturates; a bool is whether the value is not 0 |
//! | `store_truncated` | integers, bool | `store_int` of `to_int` |
//! | `add` | float32, float64 | adds, in lane order where places repeat |
//! | `add_int` | int64 | the same, wrapping |
//!
//! A row of a temporary has `store_cached`, which never goes past the cache.
//! Where places may repeat, `update` and `update_int` combine each lane with its element, in lane order.
#![expect(clippy::missing_safety_doc, reason = "the module states the one rule")]

use core::marker::PhantomData;

use super::{Access, BF16, E4M3, E5M2, Element, F16, F64, Own, Places, Streams, general, single};
use crate::abi::DType;
use crate::real::select;
use crate::simd::{Integer, Lanes, Scalar, Vector, copied, rarely};

/// One element.
#[derive(Clone, Copy)]
pub struct At<A> {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) access: PhantomData<A>,
}

/// Consecutive elements along one axis.
#[derive(Clone, Copy)]
pub struct Row<A> {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) stride: i64,
    pub(super) lanes: Lanes,
    pub(super) streams: Streams,
    pub(super) access: PhantomData<A>,
}

/// Evenly spaced elements.
#[derive(Clone, Copy)]
pub struct Line<A> {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) stride: i64,
    /// The step on the last axis. It is usually a literal, and so picks the one quick path to keep.
    pub(super) last_step: i64,
    pub(super) lanes: Lanes,
    pub(super) access: PhantomData<A>,
}

/// An element for each lane, anywhere.
#[derive(Clone, Copy)]
pub struct Scattered<V: Vector> {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) offsets: V::Int,
    pub(super) lanes: Lanes,
}

/// Defines methods that hand their caller's promise on to the functions that they call.
macro_rules! accesses {
    ($(
        $name:ident $(<$R:ident: $bound:path>)? ($this:ident $(, $x:ident: $type:ty)?)
        $(-> $result:ty)? $body:block
    )*) => {$(
        #[inline(always)]
        pub unsafe fn $name $(<$R: $bound>)? ($this $(, $x: $type)?) $(-> $result)? {
            // SAFETY: the caller vouches for the lanes that are on, and the body touches no others.
            unsafe { $body }
        }
    )*};
}

impl<A: Access> At<A> {
    accesses! {
        load<R: Scalar>(self) -> R { single::load::<R, A>(self.data, self.dtype) }
        load_int<R: Scalar>(self) -> i64 { single::load_int::<A>(self.data, self.dtype) }
        store<R: Scalar>(self, x: R) { single::store::<R, A>(self.data, self.dtype, x) }
        store_int<R: Scalar>(self, x: i64) { single::store_int::<A>(self.data, self.dtype, x) }
        store_truncated<R: Scalar>(self, x: R) { self.store_int::<R>(R::to_integer(x)) }
        add<R: Scalar>(self, x: R) { single::add::<R, A>(self.data, self.dtype, x) }
        add_int<R: Scalar>(self, x: i64) { single::add_int(self.data, self.dtype, x) }
    }
}

impl<A: Access> Row<A> {
    accesses! {
        load<V: Vector>(self) -> V {
            if A::DENSE {
                V::read::<A::Element>(self.data, self.lanes)
            } else if self.is_run_of::<Own<V>>() {
                V::read::<Own<V>>(self.data, self.lanes)
            } else if const { mixes_halves::<V, A>() } && self.is_run_of::<BF16>() {
                V::read::<BF16>(self.data, self.lanes)
            } else if const { mixes_halves::<V, A>() } && self.is_run_of::<F16>() {
                V::read::<F16>(self.data, self.lanes)
            } else if V::AVX512 && self.stride == 0 && self.lanes.any() {
                general::broadcast(self.data, self.dtype, self.lanes)
            } else {
                rarely();
                copied(V::load_any(&self.places()))
            }
        }

        load_int<V: Vector>(self) -> V::Int {
            if A::DENSE {
                V::read_int::<A::Element>(self.data, self.lanes)
            } else {
                V::load_int_any(&self.places())
            }
        }

        store<V: Vector>(self, x: V) {
            if A::DENSE {
                self.streams.write::<V, A::Element>(self.data, self.lanes, x)
            } else if self.is_run_of::<Own<V>>() {
                self.streams.write::<V, Own<V>>(self.data, self.lanes, x)
            } else if const { mixes_halves::<V, A>() } && self.is_run_of::<BF16>() {
                self.streams.write::<V, BF16>(self.data, self.lanes, x)
            } else if const { mixes_halves::<V, A>() } && self.is_run_of::<F16>() {
                self.streams.write::<V, F16>(self.data, self.lanes, x)
            } else if const { V::AVX512 && A::IS_MIXED } && self.is_run_of::<E4M3>() {
                V::write::<E4M3>(self.data, self.lanes, x)
            } else if const { V::AVX512 && A::IS_MIXED } && self.is_run_of::<E5M2>() {
                V::write::<E5M2>(self.data, self.lanes, x)
            } else {
                rarely();
                V::store_any(&self.places(), copied(x))
            }
        }

        store_cached<V: Vector>(self, x: V) {
            if A::DENSE { V::write::<A::Element>(self.data, self.lanes, x) } else { self.store(x) }
        }

        store_int<V: Vector>(self, x: V::Int) {
            if A::DENSE {
                V::write_int::<A::Element>(self.data, self.lanes, x)
            } else {
                V::store_int_any(&self.places(), x)
            }
        }

        store_truncated<V: Vector>(self, x: V) {
            if A::DENSE {
                V::write_truncated::<A::Element>(self.data, self.lanes, x)
            } else {
                V::store_truncated_any(&self.places(), copied(x))
            }
        }

        add<V: Vector>(self, x: V) {
            if const { matches!(A::DTYPE, Some(DType::Float64)) } {
                V::add_to_f64(self.data, self.lanes, x)
            } else if A::DENSE {
                V::write::<A::Element>(self.data, self.lanes, self.load::<V>() + x)
            } else if self.is_run_of::<Own<V>>() {
                let total = V::read::<Own<V>>(self.data, self.lanes) + x;
                V::write::<Own<V>>(self.data, self.lanes, total)
            } else {
                rarely();
                V::add_any(&self.places(), copied(x))
            }
        }

        add_int<V: Vector>(self, x: V::Int) {
            if A::DENSE {
                self.store_int::<V>(V::Int::plus(self.load_int::<V>(), x))
            } else {
                general::add_int(&self.places(), x.as_slice())
            }
        }
    }

    /// Lane `k` of `evens` goes `2 * k` elements along the row, and that of `odds` to the element after it.
    #[inline(always)]
    pub unsafe fn store_pairs<V: Vector>(self, evens: V, odds: V) {
        let is_even = V::mask(Lanes(0x5555_5555) & Lanes::all::<V>());
        let (evens, odds, (low, high)) =
            (V::spread(evens), V::spread(odds), every_other::<V>(self.lanes));
        let data = self.data.wrapping_offset(self.stride.wrapping_mul(V::LANES) as isize);
        // SAFETY: the caller vouches for both elements of each lane that is on, and these are just those.
        unsafe {
            Self { lanes: low | Lanes(low.0 << 1), ..self }.store(select(is_even, evens.0, odds.0));
            let rest = Self { data, lanes: high | Lanes(high.0 << 1), ..self };
            rest.store(select(is_even, evens.1, odds.1));
        }
    }

    #[inline(always)]
    fn is_run_of<E: Element>(self) -> bool {
        (self.dtype as u32 == E::DTYPE as u32) & (self.stride == E::BYTES as i64)
    }

    #[inline(always)]
    fn places(self) -> Places<'static> {
        let Self { data, dtype, stride, lanes, .. } = self;
        Places { data, dtype, stride, offsets: None, lanes }
    }
}

/// Whether half rows get inline paths too, for calls that mix them with float32. Without masked
/// accesses, those paths would be too much code for every tensor to have.
const fn mixes_halves<V: Vector, A: Access>() -> bool {
    (V::AVX512 || A::IS_MIXED) && !V::DOUBLE
}

impl<A: Access> Line<A> {
    accesses! {
        load<V: Vector>(self) -> V {
            if A::DENSE {
                self.load_likely::<V, A::Element>()
            } else {
                self.load_likely::<V, Own<V>>()
            }
        }

        store<V: Vector>(self, x: V) {
            if A::DENSE {
                self.store_likely::<V, A::Element>(x)
            } else {
                self.store_likely::<V, Own<V>>(x)
            }
        }

        load_int<V: Vector>(self) -> V::Int { V::load_int_any(&self.places()) }
        store_int<V: Vector>(self, x: V::Int) { V::store_int_any(&self.places(), x) }
        store_truncated<V: Vector>(self, x: V) { V::store_truncated_any(&self.places(), copied(x)) }
        add_int<V: Vector>(self, x: V::Int) { general::add_int(&self.places(), x.as_slice()) }

        add<V: Vector>(self, x: V) {
            // With a small step, no place repeats.
            let is_wide = const { matches!(A::DTYPE, Some(DType::Float64)) };
            if is_wide && self.small_step::<F64>() == 1 {
                V::add_to_f64(self.data, self.lanes, x)
            } else if is_wide && self.small_step::<F64>() == 2 {
                let (lanes, x) = (every_other::<V>(self.lanes), V::spread(x));
                V::add_to_f64(self.data, lanes.0, x.0);
                V::add_to_f64(self.data.wrapping_add(V::COUNT * F64::BYTES), lanes.1, x.1)
            } else if !is_wide && self.small_step::<Own<V>>() != 0 {
                self.store_likely::<V, Own<V>>(self.load_likely::<V, Own<V>>() + x)
            } else {
                rarely();
                V::add_any(&self.places(), copied(x))
            }
        }
    }

    #[inline(always)]
    pub unsafe fn update<V: Vector>(self, x: V, combine: impl Fn(f64, f64) -> f64) {
        // SAFETY: the rule is the caller's own.
        unsafe { general::update(&self.places(), &copied(x), combine) }
    }

    #[inline(always)]
    pub unsafe fn update_int<V: Vector>(self, x: V::Int, combine: impl Fn(i64, i64) -> i64) {
        // SAFETY: the rule is the caller's own.
        unsafe { general::update_int(&self.places(), x.as_slice(), combine) }
    }

    #[inline(always)]
    unsafe fn load_likely<V: Vector, E: Element>(self) -> V {
        // SAFETY: the caller vouches for the lanes that are on, and each arm reads just those.
        unsafe {
            match self.small_step::<E>() {
                1 => V::read::<E>(self.data, self.lanes),
                -1 => {
                    let (start, lanes) = general::backwards::<V>(self.data, E::BYTES, self.lanes);
                    V::reversed(V::read::<E>(start, lanes))
                }
                2 => {
                    // Both runs stay between the first element and the last, so if all lanes are on,
                    // the gaps are within the tensor's memory, and need no mask.
                    let whole = self.lanes == Lanes::all::<V>();
                    let (low, high) = every_other::<V>(self.lanes);
                    let (low, high) =
                        if whole { (self.lanes, self.lanes) } else { (low, Lanes(high.0 << 1)) };
                    let next = self.data.wrapping_add((V::COUNT - 1) * E::BYTES);
                    V::evens_and_odds(V::read::<E>(self.data, low), V::read::<E>(next, high))
                }
                _ => {
                    rarely();
                    copied(V::load_any(&self.places()))
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store_likely<V: Vector, E: Element>(self, x: V) {
        // SAFETY: the caller vouches for the lanes that are on, and each arm writes just those.
        unsafe {
            match self.small_step::<E>() {
                1 => V::write::<E>(self.data, self.lanes, x),
                -1 => {
                    let (start, lanes) = general::backwards::<V>(self.data, E::BYTES, self.lanes);
                    V::write::<E>(start, lanes, V::reversed(x));
                }
                // Without masked stores, one scatter is quicker than two.
                2 if V::AVX512 || E::BYTES >= 4 => {
                    let (lanes, x) = (every_other::<V>(self.lanes), V::spread(x));
                    V::write::<E>(self.data, lanes.0, x.0);
                    V::write::<E>(self.data.wrapping_add(V::COUNT * E::BYTES), lanes.1, x.1);
                }
                _ => {
                    rarely();
                    V::store_any(&self.places(), copied(x))
                }
            }
        }
    }

    /// The step in elements if they are `E`s and it is 1, -1 or 2, and otherwise 0.
    #[inline(always)]
    fn small_step<E: Element>(self) -> i64 {
        let step = self.last_step;
        let small = step == 1 || step == -1 || step == 2;
        let matches = self.dtype as u32 == E::DTYPE as u32;
        if small && matches && self.stride == step * E::BYTES as i64 { step } else { 0 }
    }

    #[inline(always)]
    fn places(self) -> Places<'static> {
        let Self { data, dtype, stride, lanes, .. } = self;
        Places { data, dtype, stride, offsets: None, lanes }
    }
}

/// The lanes of two vectors that hold these at twice their positions.
#[inline]
fn every_other<V: Vector>(lanes: Lanes) -> (Lanes, Lanes) {
    let mut bits = u64::from(lanes.0);
    if lanes == Lanes::all::<V>() {
        let evens = Lanes(0x5555_5555) & lanes;
        return (evens, evens);
    }
    for width in [16, 8, 4, 2, 1] {
        bits = (bits | bits << width) & (u64::MAX / ((1 << width) + 1));
    }
    (Lanes(bits as u32) & Lanes::all::<V>(), Lanes((bits >> V::COUNT) as u32))
}

impl<V: Vector> Scattered<V> {
    accesses! {
        load<R: Vector<Int = V::Int>>(self) -> R { copied(R::load_any(&self.places())) }
        load_int<R: Vector<Int = V::Int>>(self) -> R::Int { R::load_int_any(&self.places()) }
        store<R: Vector<Int = V::Int>>(self, x: R) { R::store_any(&self.places(), copied(x)) }
        store_int<R: Vector<Int = V::Int>>(self, x: R::Int) { R::store_int_any(&self.places(), x) }
        store_truncated<R: Vector<Int = V::Int>>(self, x: R) {
            R::store_truncated_any(&self.places(), copied(x))
        }
        add<R: Vector<Int = V::Int>>(self, x: R) { R::add_any(&self.places(), copied(x)) }
        add_int<R: Vector<Int = V::Int>>(self, x: R::Int) {
            general::add_int(&self.places(), x.as_slice())
        }
    }

    #[inline(always)]
    pub unsafe fn update<R: Vector<Int = V::Int>>(self, x: R, combine: impl Fn(f64, f64) -> f64) {
        // SAFETY: the rule is the caller's own.
        unsafe { general::update(&self.places(), &copied(x), combine) }
    }

    #[inline(always)]
    pub unsafe fn update_int<R: Vector<Int = V::Int>>(
        self,
        x: R::Int,
        combine: impl Fn(i64, i64) -> i64,
    ) {
        // SAFETY: the rule is the caller's own.
        unsafe { general::update_int(&self.places(), x.as_slice(), combine) }
    }

    #[inline(always)]
    fn places(&self) -> Places<'_> {
        let &Self { data, dtype, lanes, .. } = self;
        Places { data, dtype, stride: 0, offsets: Some(self.offsets.as_slice()), lanes }
    }
}
