//! Stores that go past the cache.

use opsmith_kernel::simd::{Vector, vectors};
use opsmith_kernel::view::*;

#[derive(PartialEq)]
#[repr(align(64))]
struct Lines([u8; 2048]);

fn filled<V: Vector, A: Access, E: Element>(offset: usize, length: i64, streams: bool) -> Lines {
    let mut memory = Lines([0xa5; 2048]);
    let data = memory.0[offset..].as_mut_ptr();
    let view = View::<A, 1>::new(data, E::DTYPE, [E::BYTES as i64]).streaming(streams);
    for (first, lanes) in vectors::<V>(0, length) {
        view.prefetch::<V>([first], i64::MIN);
        // SAFETY: the longest row ends within the memory.
        unsafe { view.row([first], 0, lanes).store(V::ramp_real(first) * V::constant(1.01)) };
    }
    finish_streams();
    memory
}

#[test]
fn a_streamed_row_has_the_bytes_of_a_plain_one_at_any_alignment() {
    fn check<V: Vector, E: Element>() {
        for offset in [0, 1, 8, 16, 32, 48, 64, 96] {
            for length in [0, 31, 32, 64, 100, 192] {
                let plain = filled::<V, Dense<E>, E>(offset, length, false);
                assert_eq!(plain == Lines([0xa5; 2048]), length == 0);
                assert!(
                    filled::<V, Dense<E>, E>(offset, length, true) == plain,
                    "{offset} {length}"
                );
                assert!(filled::<V, Any, E>(offset, length, true) == plain, "{offset} {length}");
            }
        }
    }
    on_each_vector!(check::<F16>());
    on_each_vector!(check::<BF16>());
    on_each_vector!(check::<F32>());
    on_each_vector!(check::<F64>());
}
