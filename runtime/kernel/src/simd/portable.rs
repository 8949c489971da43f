//! Vectors as plain arrays, which run anywhere. The compiler picks the instructions.

use core::mem::MaybeUninit;
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use super::{Integer, Lanes, Mask, Memory, Real, Scalar, Vector};
use crate::real::{max, min};
use crate::view::{self, Dense, Element, single};

pub type F32s = Floats<F32, 8>;
pub type F64s = Floats<F64, 4>;

scalar!(F32(f32, u32), x86: false, #[cfg(true)]);
scalar!(F64(f64, u64), x86: false, #[cfg(true)]);

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Floats<S, const N: usize>([S; N]);

#[derive(Clone, Copy, Debug)]
pub struct Ints<const N: usize>([i64; N]);

/// Each lane is 0 or -1, as a vector comparison leaves it.
#[derive(Clone, Copy, Debug)]
pub struct Flags<const N: usize>([i32; N]);

/// The array of `$value` for each lane `$k`. It makes far less code than `array::from_fn`.
macro_rules! each {
    ($k:ident => $value:expr) => {{
        let mut $k = 0;
        let mut lanes = [$value; N];
        while $k + 1 < N {
            $k += 1;
            lanes[$k] = $value;
        }
        lanes
    }};
}

/// Defines methods that apply the method of the same name in `$lane` to each lane.
macro_rules! lanewise {
    ($lane:ty: $($method:ident($($x:ident),*)),*) => {$(
        #[inline]
        fn $method($($x: Self),*) -> Self {
            Self(each!(k => <$lane>::$method($($x.0[k]),*)))
        }
    )*};
}

macro_rules! comparisons {
    ($lane:ty: $($method:ident),*) => {
        $(#[inline]
        fn $method(a: Self, b: Self) -> Flags<N> {
            Flags(each!(k => -i32::from(<$lane>::$method(a.0[k], b.0[k]))))
        })*

        #[inline]
        fn choose(mask: Flags<N>, a: Self, b: Self) -> Self {
            Self(each!(k => <$lane>::choose(mask.0[k] < 0, a.0[k], b.0[k])))
        }
    };
}

macro_rules! operator {
    ($type:ident $(<$lane:ident>)?: $trait:ident $method:ident($($other:ident)?)) => {
        impl<$($lane: Scalar,)? const N: usize> $trait for $type<$($lane,)? N> {
            type Output = Self;

            #[inline]
            fn $method(self $(, $other: Self)?) -> Self {
                Self(each!(k => self.0[k].$method($($other.0[k])?)))
            }
        }
    };
}

operator!(Floats<S>: Add add(other));
operator!(Floats<S>: Sub sub(other));
operator!(Floats<S>: Mul mul(other));
operator!(Floats<S>: Div div(other));
operator!(Floats<S>: Neg neg());
operator!(Flags: BitAnd bitand(other));
operator!(Flags: BitOr bitor(other));
operator!(Flags: BitXor bitxor(other));
operator!(Flags: Not not());

impl<const N: usize> Mask for Flags<N> {
    #[inline]
    fn splat(value: bool) -> Self {
        Self([-i32::from(value); N])
    }

    #[inline]
    fn any(self) -> bool {
        self.0.iter().fold(0, |seen, flag| seen | flag) < 0
    }

    #[inline]
    fn all(self) -> bool {
        !(!self).any()
    }
}

impl<const N: usize> Integer for Ints<N> {
    type Mask = Flags<N>;

    lanewise!(i64: plus(a, b), minus(a, b), times(a, b), times_words(a, b));
    lanewise!(i64: and(a, b), or(a, b), xor(a, b));
    lanewise!(i64: shift_up(x, count), shift_down(x, count), shift_down_signed(x, count));
    comparisons!(i64: less, equal);

    inlined! {
        fn splat(value: i64) -> Self { Self([value; N]) }
        fn as_slice(&self) -> &[i64] { &self.0 }
        fn as_mut_slice(&mut self) -> &mut [i64] { &mut self.0 }
    }
}

impl<S: Scalar, const N: usize> Real for Floats<S, N> {
    type Mask = Flags<N>;
    type Int = Ints<N>;
    const DOUBLE: bool = S::DOUBLE;
    const FUSED: bool = S::FUSED;

    lanewise!(S: multiply_add(a, b, c), square_root(x), round_down(x), round_up(x), round_even(x));
    lanewise!(S: lesser(a, b), greater(a, b));
    lanewise!(S: and_bits(a, b), xor_bits(a, b), add_bits(a, b));
    lanewise!(S: shift_up(x), shift_down(x), shift_to_top(x));
    comparisons!(S: less, less_equal, equal);
    out_of_line!(#[cfg(true)]);

    inlined! {
        fn get(&self, lane: usize) -> f64 { self.0[lane].to_f64() }
        fn set(&mut self, lane: usize, value: f64) { self.0[lane] = S::constant(value) }
    }

    #[inline]
    fn constant(value: f64) -> Self {
        Self([S::constant(value); N])
    }

    #[inline]
    fn with_bits(bits: u64) -> Self {
        Self([S::with_bits(bits); N])
    }

    #[inline]
    fn to_integer(x: Self) -> Ints<N> {
        Ints(each!(k => S::to_integer(x.0[k])))
    }

    #[inline]
    fn from_integer(x: Ints<N>) -> Self {
        Self(each!(k => S::from_integer(x.0[k])))
    }
}

impl<S: Scalar, const N: usize> Floats<S, N> {
    #[inline]
    fn fold(mut self, combine: impl Fn(S, S) -> S) -> S {
        let mut half = N / 2;
        while half > 0 {
            for k in 0..half {
                self.0[k] = combine(self.0[k], self.0[k + half]);
            }
            half /= 2;
        }
        self.0[0]
    }
}

/// Defines the reads and writes of `Memory` by their counterparts for one element.
macro_rules! accesses {
    (
        $($read:ident = $load:ident[$($S:ty)?] -> $new:ident: $result:ty),*;
        $($write:ident = $store:ident[$($T:ty)?]($type:ty)),*
    ) => {
        $(#[inline]
        unsafe fn $read<E: Element>(data: *const u8, lanes: Lanes) -> $result {
            let mut buffer = view::Buffer::new();
            // SAFETY: the caller vouches for the lanes that are on, and the buffer stands in for all.
            unsafe {
                let data = buffer.whole_source::<Self, E>(data, lanes);
                let place = |k: usize| data.add(k * E::BYTES);
                $new(each!(k => single::$load::<$($S,)? Dense<E>>(place(k), E::DTYPE)))
            }
        })*

        $(#[inline]
        unsafe fn $write<E: Element>(data: *mut u8, lanes: Lanes, x: $type) {
            let mut buffer = view::Buffer::new();
            let target = buffer.whole_target::<Self>(data, lanes);
            // SAFETY: as for a read.
            unsafe {
                for k in 0..N {
                    single::$store::<$($T,)? Dense<E>>(target.add(k * E::BYTES), E::DTYPE, x.0[k]);
                }
                buffer.flush::<Self, E>(data, lanes);
            }
        })*
    };
}

macro_rules! vector {
    ($scalar:ident, $count:literal, $element:ty) => {
        const _: () = {
            const N: usize = $count;
            type S = $scalar;

    shared_memory!(Floats<S, N>, #[cfg(true)]);

            impl Vector for Floats<S, N> {
                type Scalar = S;
                type Storage = Dense<$element>;

                hinted! {
                    fn splat(value: S) -> Self { Self([value; N]) }
                    fn ramp(start: i64, step: i64) -> Ints<N> {
                        Ints(each!(k => start.wrapping_add(step.wrapping_mul(k as i64))))
                    }
                    fn mask(lanes: Lanes) -> Flags<N> {
                        Flags(each!(k => -i32::from(lanes.0 & (1 << k) != 0)))
                    }
                    fn lanes(mask: Flags<N>) -> Lanes {
                        Lanes((0..N).fold(0, |bits, k| bits | (mask.0[k] as u32 & (1 << k))))
                    }
                    fn reduce_sum(self) -> S { self.fold(S::add) }
                    fn reduce_prod(self) -> S { self.fold(S::mul) }
                    fn reduce_max(self) -> S { self.fold(max) }
                    fn reduce_min(self) -> S { self.fold(min) }
                    fn reversed(x: Self) -> Self { Self(each!(k => x.0[N - 1 - k])) }
                    fn evens_and_odds(low: Self, high: Self) -> Self {
                        Self(each!(k => {
                            if 2 * k < N { low.0[2 * k] } else { high.0[2 * k + 1 - N] }
                        }))
                    }
                    fn spread(x: Self) -> (Self, Self) {
                        (Self(each!(k => x.0[k / 2])), Self(each!(k => x.0[(N + k) / 2])))
                    }
                    fn transpose(from: &[Self], to: &mut [MaybeUninit<Self>]) {
                        let zero = Self::constant(0.0);
                        let square = each!(k => *from.get(k).unwrap_or(&zero));
                        for (j, slot) in to.iter_mut().enumerate() {
                            slot.write(Self(each!(k => square[k].0[j])));
                        }
                    }
                }
            }

            impl Memory for Floats<S, N> {
                accesses! {
                    read = load[S] -> Floats: Self, read_int = load_int[] -> Ints: Ints<N>;
                    write = store[S](Self), write_int = store_int[](Ints<N>)
                }

                #[inline]
                unsafe fn add_to_f64(data: *mut u8, lanes: Lanes, x: Self) {
                    for k in (0..N).filter(|k| lanes.0 & (1 << k) != 0) {
                        let place = data.wrapping_add(8 * k).cast::<f64>();
                        // SAFETY: this lane is on.
                        unsafe { place.write_unaligned(place.read_unaligned() + x.0[k].to_f64()) };
                    }
                }
            }
        };
    };
}

macro_rules! hinted {
    ($($method:item)*) => {$(#[inline] $method)*};
}

vector!(F32, 8, view::F32);
vector!(F64, 4, view::F64);
