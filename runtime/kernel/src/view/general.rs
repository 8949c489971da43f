//! A vector's accesses to any dtype in any layout. Each vector type compiles them once.
//!
//! Every function needs the lanes that are on to be elements of the dtype.

use super::{Any, BF16, Buffer, Element, F16, F32, F64, Places, single};
use crate::abi::DType;
use crate::real::select;
use crate::simd::{Lanes, Vector};

#[inline(always)]
pub unsafe fn load<V: Vector>(places: &Places) -> V {
    let &Places { mut data, dtype, mut lanes, .. } = places;
    let mut buffer = Buffer::new();
    let reversed = places.has_step(-1);
    // SAFETY: the caller vouches for the places, and each branch reads only those, or their copy.
    unsafe {
        if reversed {
            (data, lanes) = backwards::<V>(data, dtype.bytes(), lanes);
        } else if places.has_step(0) && lanes.any() {
            return broadcast(data, dtype, lanes);
        } else if !places.has_step(1) {
            if lanes == Lanes::all::<V>() {
                match dtype {
                    DType::Float16 => return assemble::<V, F16, u16>(places),
                    DType::BFloat16 => return assemble::<V, BF16, u16>(places),
                    DType::Float32 => return assemble::<V, F32, f32>(places),
                    DType::Float64 if V::DOUBLE => return assemble::<V, F64, f64>(places),
                    _ => {}
                }
            }
            buffer.gather(places);
            (data, lanes) = (buffer.data(), Lanes::all::<V>());
        }
        let value = with_element!(all dtype, E => V::read::<E>(data, lanes));
        if reversed { V::reversed(value) } else { value }
    }
}

/// One element, in each lane that is on. At least one must be.
#[inline(always)]
pub unsafe fn broadcast<V: Vector>(data: *const u8, dtype: DType, lanes: Lanes) -> V {
    // SAFETY: the caller vouches for the element.
    let value = unsafe { single::load::<V::Scalar, Any>(data, dtype) };
    select(V::mask(lanes), V::splat(value), V::constant(0.0))
}

/// Builds a whole vector in registers, from elements that are `T`s. That is quicker than going through
/// a buffer, and also than the gather instructions, which microcode updates have slowed on many CPUs.
#[inline(always)]
unsafe fn assemble<V: Vector, E: Element, T: Copy + Default>(places: &Places) -> V {
    let mut run = [T::default(); 32];
    // SAFETY: the caller vouches for every lane, and `run` holds the longest vector.
    unsafe {
        if let Some(offsets) = places.offsets {
            for (slot, &offset) in run.iter_mut().zip(&offsets[..V::COUNT]) {
                *slot = places.data.wrapping_offset(offset as isize).cast::<T>().read_unaligned();
            }
        } else {
            let mut place = places.data;
            for slot in &mut run[..V::COUNT] {
                *slot = place.cast::<T>().read_unaligned();
                place = place.wrapping_offset(places.stride as isize);
            }
        }
        V::read::<E>(run.as_ptr().cast(), Lanes::all::<V>())
    }
}

#[inline(always)]
pub unsafe fn load_int<V: Vector>(places: &Places) -> V::Int {
    let &Places { mut data, dtype, lanes, .. } = places;
    let mut buffer = Buffer::new();
    // SAFETY: the caller vouches for the places, and this reads only those, or their copy.
    unsafe {
        if !places.has_step(1) {
            buffer.gather(places);
            data = buffer.data();
        }
        with_element!(integers dtype, E => V::read_int::<E>(data, lanes), else V::ramp(0, 0))
    }
}

/// Defines a store, which goes by way of a buffer unless its places are adjacent.
macro_rules! store {
    ($name:ident($type:ty) = $write:ident for $kind:ident) => {
        #[inline(always)]
        pub unsafe fn $name<V: Vector>(places: &Places, x: $type) {
            let mut buffer = Buffer::new();
            let direct = places.has_step(1);
            let data = if direct { places.data } else { buffer.data() };
            let lanes = if direct { places.lanes } else { Lanes::all::<V>() };
            // SAFETY: the caller vouches for the places, and the buffer has room for all lanes.
            unsafe {
                with_element!($kind places.dtype, E => V::$write::<E>(data, lanes, x), else return);
                if !direct {
                    buffer.scatter(places);
                }
            }
        }
    };
}

store!(store(V) = write for floats);
store!(store_int(V::Int) = write_int for integers);
store!(store_truncated(V) = write_truncated for integers);

#[inline(always)]
pub unsafe fn add<V: Vector>(places: &Places, x: V) {
    let &Places { data, dtype, lanes, .. } = places;
    // SAFETY: the caller vouches for the places.
    unsafe {
        match dtype {
            DType::Float32 if places.has_step(1) => {
                V::write::<F32>(data, lanes, V::read::<F32>(data, lanes) + x);
            }
            DType::Float64 if places.has_step(1) => V::add_to_f64(data, lanes, x),
            _ => places.each(|k, place| single::add::<V::Scalar, Any>(place, dtype, x.lane(k))),
        }
    }
}

#[inline(never)]
pub unsafe fn add_int(places: &Places, x: &[i64]) {
    // SAFETY: the caller vouches for the places.
    places.each(|k, place| unsafe { single::add_int(place, places.dtype, x[k]) });
}

/// For an element of the vector's own type, and a function that gives one of its operands.
#[inline(never)]
pub unsafe fn update<V: Vector>(places: &Places, x: &V, combine: impl Fn(f64, f64) -> f64) {
    // SAFETY: the caller vouches for the places.
    places.each(|k, place| unsafe {
        let old = single::load::<f64, V::Storage>(place, places.dtype);
        single::store::<f64, V::Storage>(place, places.dtype, combine(old, x.get(k)));
    });
}

/// For `int64` elements.
#[inline(never)]
pub unsafe fn update_int(places: &Places, x: &[i64], combine: impl Fn(i64, i64) -> i64) {
    // SAFETY: the caller vouches for the places.
    places.each(|k, place| unsafe {
        let element = place.cast::<i64>();
        element.write_unaligned(combine(element.read_unaligned(), x[k]));
    });
}

/// Stores lane by lane, for the rare conversions that have no vector form.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub unsafe fn store_each<V: Vector>(places: &Places, x: V) {
    // SAFETY: the caller vouches for the places.
    places.each(|k, place| unsafe { single::store::<f64, Any>(place, places.dtype, x.get(k)) });
}

/// The start and the lanes of the run whose last element is at `data`, and that has these lanes reversed.
#[inline(always)]
pub fn backwards<V: Vector>(data: *mut u8, width: usize, lanes: Lanes) -> (*mut u8, Lanes) {
    let start = data.wrapping_sub((V::COUNT - 1) * width);
    if lanes == Lanes::all::<V>() {
        return (start, lanes);
    }
    (start, Lanes(lanes.0.reverse_bits() >> (32 - V::COUNT)))
}
