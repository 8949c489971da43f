//! Builds an x86 vector type, with its masks and integers, from functions on one register.

/// Defines methods that apply a function to both registers.
macro_rules! on_both {
    (#[$features:meta] $type:ident -> $result:ident: $($name:ident($($x:ident),*)),*) => {
        featured! {
            #[$features]
            $(fn $name($($x: $type),*) -> $result {
                $result(register::$name($($x.0),*), register::$name($($x.1),*))
            })*
        }
    };
}

macro_rules! pair_operators {
    (#[$features:meta] $type:ident: $($trait:ident $method:ident = $function:ident),*) => {$(
        impl core::ops::$trait for $type {
            type Output = Self;

            featured_method!(#[$features] $method(a: $type, b) -> $type {
                $type(register::$function(a.0, b.0), register::$function(a.1, b.1))
            });
        }
    )*};
}

/// Folds a vector's lanes with a function on registers.
macro_rules! fold_lanes {
    ($x:ident, $function:ident) => {{
        let mut folded = register::$function($x.0, $x.1);
        // Written out, since the compiler does not unroll a loop whose body is a `match`.
        if HALF > 8 {
            folded = register::$function(folded, register::move_down::<8>(folded));
        }
        if HALF > 4 {
            folded = register::$function(folded, register::move_down::<4>(folded));
        }
        folded = register::$function(folded, register::move_down::<2>(folded));
        folded = register::$function(folded, register::move_down::<1>(folded));
        Single(register::first(folded))
    }};
}

/// Defines `Floats`, `Flags` and `Ints` in a module that has these in scope: `Single`, the scalar type;
/// `Stored`, its element; `register`, the functions on floats; and `integer`, those on `i64`s.
macro_rules! pair {
    ($float:ident, #[$features:meta] $($extra:tt)*) => {
        /// The lanes in one register.
        const HALF: usize = size_of::<register::Register>() / size_of::<$float>();

        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct Floats(register::Register, register::Register);

        pair_flags!(#[$features]);
        pair_ints!(#[$features]);
        pair_real!($float, #[$features] $($extra)*);
        pair_vector!(#[$features]);
        pair_transpose!(#[$features]);
        shared_memory!(Floats, #[$features]);
    };
}

macro_rules! pair_flags {
    (#[$features:meta]) => {
        #[derive(Clone, Copy, Debug)]
        pub struct Flags(register::Mask, register::Mask);

        pair_operators!(#[$features] Flags:
            BitAnd bitand = mask_and, BitOr bitor = mask_or, BitXor bitxor = mask_xor
        );

        impl core::ops::Not for Flags {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                self ^ <Self as $crate::simd::Mask>::splat(true)
            }
        }

        impl $crate::simd::Mask for Flags {
            featured!(#[$features] fn splat(value: bool) -> Flags {
                Flags(register::mask_splat(value), register::mask_splat(value))
            });
            featured_method!(#[$features] any(mask: Flags) -> bool {
                register::mask_bits(register::mask_or(mask.0, mask.1)) != 0
            });
            featured_method!(#[$features] all(mask: Flags) -> bool {
                register::mask_bits(register::mask_and(mask.0, mask.1)) == (1 << HALF) - 1
            });
        }
    };
}

/// The `Ints` whose register `$k` is `$value`.
macro_rules! each_part {
    ($k:ident => $value:expr) => {{
        let mut parts = [integer::splat(0); PARTS];
        let mut $k = 0;
        while $k < PARTS {
            parts[$k] = $value;
            $k += 1;
        }
        Ints(parts)
    }};
}

/// Defines methods that apply a function to each register of two `Ints`.
macro_rules! on_each_part {
    (#[$features:meta] $($method:ident = $function:ident),*) => {
        featured! {
            #[$features]
            $(fn $method(a: Ints, b: Ints) -> Ints {
                each_part!(k => integer::$function(a.0[k], b.0[k]))
            })*
        }
    };
}

macro_rules! compare_parts {
    ($function:ident($a:ident, $b:ident)) => {{
        let mut masks = [integer::$function($a.0[0], $b.0[0]); PARTS];
        let mut k = 1;
        while k < PARTS {
            masks[k] = integer::$function($a.0[k], $b.0[k]);
            k += 1;
        }
        let (low, high) = register::join_masks(masks);
        Flags(low, high)
    }};
}

macro_rules! pair_ints {
    (#[$features:meta]) => {
        /// The registers that hold an `i64` for each lane.
        const PARTS: usize = 2 * HALF / integer::LANES;

        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct Ints([integer::Register; PARTS]);

        impl $crate::simd::Integer for Ints {
            type Mask = Flags;

            on_each_part!(
                #[$features]
                plus = add,
                minus = sub,
                times = mul,
                times_words = mul_words,
                and = and,
                or = or,
                xor = xor,
                shift_up = shift_up,
                shift_down = shift_down,
                shift_down_signed = shift_down_signed
            );

            featured! {
                #[$features]
                fn splat(value: i64) -> Ints { Ints([integer::splat(value); PARTS]) }
                fn less(a: Ints, b: Ints) -> Flags { compare_parts!(less(a, b)) }
                fn equal(a: Ints, b: Ints) -> Flags { compare_parts!(equal(a, b)) }
                fn choose(mask: Flags, a: Ints, b: Ints) -> Ints {
                    let masks = register::split_masks(mask.0, mask.1);
                    each_part!(k => integer::choose(masks[k], a.0[k], b.0[k]))
                }
            }

            #[inline(always)]
            fn as_slice(&self) -> &[i64] {
                // SAFETY: the registers are just that many `i64`s.
                unsafe { &*(&raw const *self).cast::<[i64; 2 * HALF]>() }
            }

            #[inline(always)]
            fn as_mut_slice(&mut self) -> &mut [i64] {
                // SAFETY: as above.
                unsafe { &mut *(&raw mut *self).cast::<[i64; 2 * HALF]>() }
            }
        }
    };
}

macro_rules! pair_real {
    ($float:ident, #[$features:meta] $($extra:tt)*) => {
        pair_operators!(#[$features] Floats:
            Add add = add, Sub sub = sub, Mul mul = mul, Div div = div
        );

        impl core::ops::Neg for Floats {
            type Output = Self;

            // The compiler knows this form as a negation, and folds it into a fused multiply-add.
            featured_method!(#[$features] neg(x: Floats) -> Floats {
                let zero = register::splat(-0.0);
                Floats(register::sub(zero, x.0), register::sub(zero, x.1))
            });
        }

        impl $crate::simd::Real for Floats {
            type Mask = Flags;
            type Int = Ints;
            const DOUBLE: bool = size_of::<$float>() == 8;
            const FUSED: bool = true;

            on_both!(#[$features] Floats -> Floats:
                multiply_add(a, b, c), square_root(x), round_down(x), round_up(x), round_even(x),
                lesser(a, b), greater(a, b), and_bits(a, b), xor_bits(a, b), add_bits(a, b),
                shift_up(x), shift_down(x), shift_to_top(x)
            );
            on_both!(#[$features] Floats -> Flags: less(a, b), less_equal(a, b), equal(a, b));
            out_of_line!(#[$features]);

            featured! {
                #[$features]
                fn constant(value: f64) -> Floats {
                    Floats(register::splat(value as $float), register::splat(value as $float))
                }
                fn with_bits(bits: u64) -> Floats {
                    let value = register::splat($float::from_bits(bits as _));
                    Floats(value, value)
                }
                fn choose(mask: Flags, a: Floats, b: Floats) -> Floats {
                    Floats(register::choose(mask.0, a.0, b.0), register::choose(mask.1, a.1, b.1))
                }
                fn to_integer(x: Floats) -> Ints { Ints(register::to_integers(x.0, x.1)) }
                fn from_integer(x: Ints) -> Floats {
                    let (low, high) = register::from_integers(x.0);
                    Floats(low, high)
                }
            }

            #[inline(always)]
            fn get(&self, lane: usize) -> f64 {
                // SAFETY: the registers are just that many floats.
                unsafe { (*(&raw const *self).cast::<[$float; 2 * HALF]>())[lane] as f64 }
            }

            #[inline(always)]
            fn set(&mut self, lane: usize, value: f64) {
                // SAFETY: as above.
                unsafe { (*(&raw mut *self).cast::<[$float; 2 * HALF]>())[lane] = value as $float }
            }

            $($extra)*
        }
    };
}

macro_rules! pair_vector {
    (#[$features:meta]) => {
        const NAN: Single = Single(f32::NAN as _);

        impl $crate::simd::Vector for Floats {
            type Scalar = Single;
            type Storage = $crate::view::Dense<Stored>;

            featured! {
                #[$features]
                fn splat(value: Single) -> Floats {
                    Floats(register::splat(value.0), register::splat(value.0))
                }
                fn ramp(start: i64, step: i64) -> Ints {
                    let first = integer::mul(integer::counting(), integer::splat(step));
                    let first = integer::add(first, integer::splat(start));
                    each_part!(k => {
                        let further = step.wrapping_mul((k * integer::LANES) as i64);
                        integer::add(first, integer::splat(further))
                    })
                }
                fn mask(lanes: Lanes) -> Flags {
                    let (low, high) = (lanes.0, lanes.0 >> HALF);
                    Flags(register::mask_from_bits(low), register::mask_from_bits(high))
                }
                fn lanes(mask: Flags) -> Lanes {
                    Lanes(register::mask_bits(mask.0) | register::mask_bits(mask.1) << HALF)
                }
                fn reversed(x: Floats) -> Floats {
                    Floats(register::reversed(x.1), register::reversed(x.0))
                }
                fn evens_and_odds(low: Floats, high: Floats) -> Floats {
                    Floats(register::evens(low.0, low.1), register::odds(high.0, high.1))
                }
                fn spread(x: Floats) -> (Floats, Floats) {
                    let (low, high) = (register::spread(x.0), register::spread(x.1));
                    (Floats(low.0, low.1), Floats(high.0, high.1))
                }
            }

            #[inline(always)]
            fn transpose(from: &[Self], to: &mut [core::mem::MaybeUninit<Self>]) {
                // SAFETY: a type is used only where its instruction set is known to exist.
                unsafe { transpose(from, to) }
            }

            featured_method!(#[$features] reduce_sum(x: Floats) -> Single { fold_lanes!(x, add) });
            featured_method!(#[$features] reduce_prod(x: Floats) -> Single { fold_lanes!(x, mul) });
            featured_method!(#[$features] reduce_max(x: Floats) -> Single {
                if register::has_nan(x.0, x.1) { NAN } else { fold_lanes!(x, greater) }
            });
            featured_method!(#[$features] reduce_min(x: Floats) -> Single {
                if register::has_nan(x.0, x.1) { NAN } else { fold_lanes!(x, lesser) }
            });
        }
    };
}

/// Defines `transpose`, which works on one quarter at a time: a square of single registers.
macro_rules! pair_transpose {
    (#[$features:meta]) => {
        #[inline(never)]
        #[$features]
        fn transpose(from: &[Floats], to: &mut [core::mem::MaybeUninit<Floats>]) {
            for (source_half, to) in to.chunks_mut(HALF).take(2).enumerate() {
                for target_half in 0..2 {
                    let from = from.get(target_half * HALF..).unwrap_or_default();
                    let mut square = [register::splat(0.0); HALF];
                    if !from.is_empty() {
                        for k in 0..HALF {
                            if let Some(x) = from.get(k) {
                                square[k] = *if source_half == 0 { &x.0 } else { &x.1 };
                            }
                        }
                        square = transposed(square);
                    }
                    for k in 0..HALF {
                        if let Some(slot) = to.get_mut(k) {
                            let registers = slot.as_mut_ptr().cast::<register::Register>();
                            // SAFETY: a vector is two registers.
                            unsafe { registers.add(target_half).write(square[k]) };
                        }
                    }
                }
            }
        }

        /// Each round rotates the bits of an element's position by one, until row and column swap.
        #[inline]
        #[$features]
        fn transposed(mut square: [register::Register; HALF]) -> [register::Register; HALF] {
            for _ in 0..HALF.ilog2() {
                let before = square;
                for k in 0..HALF / 2 {
                    square[k] = register::evens(before[2 * k], before[2 * k + 1]);
                    square[HALF / 2 + k] = register::odds(before[2 * k], before[2 * k + 1]);
                }
            }
            square
        }
    };
}
