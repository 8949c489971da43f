//! A vector's accesses to any dtype in any layout. Each vector type compiles them once.
//!
//! Every function needs the lanes that are on to be elements of the dtype.

use super::{Any, Buffer, Element, F32, Places, single};
use crate::abi::DType;
use crate::real::select;
use crate::simd::{Lanes, Vector};

#[inline(always)]
pub unsafe fn load<V: Vector>(places: &Places) -> V {
    let &Places { mut data, dtype, lanes, .. } = places;
    let mut buffer = Buffer::new();
    // SAFETY: the caller vouches for the places, and each branch reads only those, or its copy.
    unsafe {
        if !places.has_step(1) {
            if places.has_step(0) && lanes.any() {
                let value = V::splat(single::load::<V::Scalar, Any>(data, dtype));
                return select(V::mask(lanes), value, V::constant(0.0));
            }
            if places.has_step(-1) {
                return with_element!([F16 BF16 F32 F64] dtype, E => read_backwards::<V, E>(data, lanes), else {
                    buffer.gather(places);
                    V::load_any(&adjacent(places, buffer.data()))
                });
            }
            buffer.gather(places);
            data = buffer.data();
        }
        with_element!(all dtype, E => V::read::<E>(data, lanes))
    }
}

#[inline(always)]
fn adjacent(places: &Places, data: *mut u8) -> Places<'static> {
    let &Places { dtype, lanes, .. } = places;
    Places { data, dtype, stride: dtype.bytes() as i64, offsets: None, lanes }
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
            let (data, lanes) =
                if direct { (places.data, places.lanes) } else { (buffer.data(), Lanes::all::<V>()) };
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

/// Stores lane by lane, for the rare conversions that have no vector form.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub unsafe fn store_each<V: Vector>(places: &Places, x: V) {
    // SAFETY: the caller vouches for the places.
    places.each(|k, place| unsafe { single::store::<f64, Any>(place, places.dtype, x.get(k)) });
}

/// Lane `k` is `k` elements before `data`.
#[inline(always)]
pub unsafe fn read_backwards<V: Vector, E: Element>(data: *mut u8, lanes: Lanes) -> V {
    let (start, lanes) = backwards::<V, E>(data, lanes);
    // SAFETY: these are the same elements, in the other order.
    V::reversed(unsafe { V::read::<E>(start, lanes) })
}

#[inline(always)]
pub fn backwards<V: Vector, E: Element>(data: *mut u8, lanes: Lanes) -> (*mut u8, Lanes) {
    let start = data.wrapping_sub((V::COUNT - 1) * E::BYTES);
    (start, Lanes(lanes.0.reverse_bits() >> (32 - V::COUNT)))
}
