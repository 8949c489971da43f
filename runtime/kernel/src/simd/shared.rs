//! Compiles the accesses of `view::general` and `view::block`, and `uniform`, for one vector type.

macro_rules! shared_memory {
    ($vector:ty, #[$features:meta]) => {
        impl $crate::simd::SharedMemory for $vector {
            shared_memory! {
                #[$features]
                load_any = load() -> Self;
                load_int_any = load_int() -> Self::Int;
                store_any = store(x: Self) -> ();
                store_int_any = store_int(x: Self::Int) -> ();
                store_truncated_any = store_truncated(x: Self) -> ();
                add_any = add(x: Self) -> ();
            }

            #[inline(never)]
            #[$features]
            unsafe fn load_columns(
                block: &$crate::view::Block,
                columns: &mut [core::mem::MaybeUninit<Self>],
            ) {
                // SAFETY: the caller vouches for the block.
                unsafe { $crate::view::block::load(block, columns) }
            }

            #[inline(never)]
            #[$features]
            unsafe fn store_columns(block: &$crate::view::Block, columns: &[Self]) {
                // SAFETY: as above.
                unsafe { $crate::view::block::store(block, columns) }
            }
        }

        impl $crate::random::Random for $vector {
            #[inline(never)]
            #[$features]
            unsafe fn uniform_any(seed: Self::Int, counter: Self::Int) -> Self {
                $crate::random::uniform(seed, counter)
            }

            #[inline(never)]
            #[$features]
            unsafe fn uniform_run(seed: i64, first: i64) -> Self {
                $crate::random::run(seed, first)
            }
        }
    };
    (
        #[$features:meta]
        $($method:ident = $general:ident($($x:ident: $type:ty)?) -> $result:ty;)*
    ) => {$(
        #[inline(never)]
        #[$features]
        unsafe fn $method(places: &$crate::view::Places $(, $x: $type)?) -> $result {
            // SAFETY: the caller vouches for the places.
            unsafe { $crate::view::general::$general::<Self>(places $(, $x)?) }
        }
    )*};
}
