//! Every 16-bit float, and every tie between two of them.

use std::any::type_name;

use opsmith_kernel::simd::{Lanes, Vector};
use opsmith_kernel::view::{BF16, Dense, Element, F16, View};

use crate::elements::decode;
use crate::lanes::{floats, same};
use crate::samples::nudge;

#[test]
fn every_half_value_round_trips() {
    on_each_vector!(round_trip::<F16>());
    on_each_vector!(round_trip::<BF16>());
}

#[test]
fn stores_round_once_to_nearest_even() {
    on_each_vector!(ties::<F16>());
    on_each_vector!(ties::<BF16>());
}

#[test]
fn a_nan_with_any_payload_stays_nan() {
    fn check<V: Vector, E: Element>() {
        let infinity =
            if V::DOUBLE { f64::INFINITY.to_bits() } else { f32::INFINITY.to_bits().into() };
        for bits in [u64::MAX, infinity | 1, infinity | (infinity - 1)] {
            let stored = store::<V, E>(V::with_bits(bits));
            assert!(value::<E>(stored[0]).is_nan(), "{bits:x} in {}", type_name::<(V, E)>());
        }
    }
    on_each_vector!(check::<F16>());
    on_each_vector!(check::<BF16>());
}

fn round_trip<V: Vector, E: Element>() {
    let mut all = Vec::from_iter(0..=u16::MAX);
    for chunk in all.chunks_mut(V::COUNT) {
        let view = View::<Dense<E>, 1>::new(chunk.as_mut_ptr().cast(), E::DTYPE, [2]);
        // SAFETY: the chunk is a whole vector.
        let loaded = unsafe { view.row([0], 0, Lanes::all::<V>()).load::<V>() };
        let stored = store::<V, E>(loaded);
        for (k, &bits) in chunk.iter().enumerate() {
            assert!(
                same(loaded.get(k), value::<E>(bits))
                    && same(value::<E>(stored[k]), value::<E>(bits))
            );
        }
    }
}

fn ties<V: Vector, E: Element>() {
    let mut cases = Vec::new();
    for low in (0..=u16::MAX).filter(|&bits| value::<E>(bits).is_finite()) {
        let (here, next) = (value::<E>(low), value::<E>(low + 1));
        let gap = if next.is_finite() { next - here } else { here - value::<E>(low - 1) };
        let tie = here + gap / 2.0;
        cases.extend([
            (nudge(V::DOUBLE, tie, -1), low),
            (tie, low + low % 2),
            (nudge(V::DOUBLE, tie, 1), low + 1),
        ]);
    }
    for chunk in cases.chunks(V::COUNT) {
        let stored = store::<V, E>(floats(|k| chunk[k % chunk.len()].0));
        for (&(x, wanted), got) in chunk.iter().zip(stored) {
            assert_eq!(got, wanted, "{x:e} in {}", type_name::<(V, E)>());
        }
    }
}

/// What the vector stores, once that is known to be what its scalar stores too.
fn store<V: Vector, E: Element>(x: V) -> [u16; 32] {
    let mut rows = [[0u16; 32]; 2];
    let view = View::<Dense<E>, 2>::new(rows.as_mut_ptr().cast(), E::DTYPE, [64, 2]);
    // SAFETY: each row holds the longest vector.
    unsafe {
        view.row([0, 0], 1, Lanes::all::<V>()).store(x);
        (0..V::COUNT).for_each(|k| view.at([1, k as i64]).store(x.lane(k)));
    }
    assert!((0..32).all(|k| same(value::<E>(rows[0][k]), value::<E>(rows[1][k]))));
    rows[0]
}

fn value<E: Element>(bits: u16) -> f64 {
    decode(E::DTYPE, bits.into(), true)
}
