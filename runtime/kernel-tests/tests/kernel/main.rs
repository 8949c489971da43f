//! Runs every test on each vector type that this machine has.

/// Calls a function, which is generic over `Vector`, for each type that can run here.
macro_rules! on_each_vector {
    ($function:ident $(::<$($more:ty),*>)? ($($argument:expr),*)) => {{
        use opsmith_kernel::simd;
        $function::<simd::portable::F32s $($(, $more)*)?>($($argument),*);
        $function::<simd::portable::F64s $($(, $more)*)?>($($argument),*);
        #[cfg(target_arch = "x86_64")]
        {
            if crate::has_avx2() {
                $function::<simd::avx2::F32s $($(, $more)*)?>($($argument),*);
                $function::<simd::avx2::F64s $($(, $more)*)?>($($argument),*);
            }
            if crate::has_avx512() {
                $function::<simd::avx512::F32s $($(, $more)*)?>($($argument),*);
                $function::<simd::avx512::F64s $($(, $more)*)?>($($argument),*);
            }
        }
    }};
}

mod accuracy;
mod elements;
mod exact;
#[cfg(unix)]
mod guarded;
mod integers;
mod lanes;
#[cfg(unix)]
mod lengths;
mod loops;
mod narrow;
mod random;
mod reductions;
mod rounding;
mod samples;
mod streams;
#[cfg(unix)]
mod views;
#[cfg(unix)]
mod windows;

#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "x86_64")]
fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}
