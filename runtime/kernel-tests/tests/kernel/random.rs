//! Philox against its published answers, and each form of `uniform` against the blocks.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::random::{philox, uniform, uniform_lanes, uniform_line};
use opsmith_kernel::simd::{Integer, Real, Vector};

use crate::lanes::ints;
use crate::samples::integer;

/// The key, the counter and the block of the known answers in the authors' Random123 library.
const PUBLISHED: [([u32; 2], [u32; 4], [u32; 4]); 3] = [
    ([0; 2], [0; 4], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
    ([!0; 2], [!0; 4], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
    (
        [0xa409_3822, 0x299f_31d0],
        [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344],
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    ),
];

#[test]
fn blocks_are_the_published_ones() {
    fn check<I: Integer>() {
        let lanes = |word: u32| I::splat(word.into());
        for (key, counter, wanted) in PUBLISHED {
            for (got, wanted) in philox(key.map(lanes), counter.map(lanes)).iter().zip(wanted) {
                let is_right = got.as_slice().iter().all(|&lane| lane as u32 == wanted);
                assert!(is_right, "{wanted:x} in {}", type_name::<I>());
            }
        }
    }
    fn on_vector<V: Vector>() {
        check::<V::Int>();
    }
    check::<i64>();
    on_each_vector!(on_vector());
}

#[test]
fn every_form_gives_the_word_that_its_counter_names() {
    fn check<V: Vector>() {
        let mut rng = Rng::with_seed(9);
        // A run may start within a block, carry into the counter's second word, or wrap.
        let edges = [0, 1 << 34, i64::MIN]
            .into_iter()
            .flat_map(|edge| (-34..4).map(move |offset| i64::wrapping_add(edge, offset)));
        for first in edges {
            let seed = integer(&mut rng);
            for step in [1, -1, 0, 3] {
                let line = uniform_line::<V>(seed, first, step);
                for k in 0..V::COUNT {
                    let wanted = plain(seed, first.wrapping_add(step * k as i64));
                    assert_eq!(line.get(k), wanted, "{first} by {step} in {}", type_name::<V>());
                }
            }
            assert_eq!(uniform::<V::Scalar>(seed, first).get(0), plain(seed, first));

            let [seeds, counters] = [(); 2].map(|()| ints::<V::Int>(|_| integer(&mut rng)));
            let lanes = uniform_lanes::<V>(seeds, counters);
            for k in 0..V::COUNT {
                assert_eq!(lanes.get(k), plain(seeds.as_slice()[k], counters.as_slice()[k]));
            }
        }
    }
    on_each_vector!(check());
}

fn plain(seed: i64, counter: i64) -> f64 {
    let number = (counter as u64 >> 2) as i64;
    let block = philox([seed, seed >> 32], [number, number >> 32, 0, 0]);
    f64::from(block[(counter & 3) as usize] as u32 >> 8) / f64::from(1 << 24)
}
