//! Copies a row of each dtype and each length from 0 to 70 as a kernel does, a vector at a time.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::abi::DType;
use opsmith_kernel::simd::{Vector, vectors};
use opsmith_kernel::view::*;

use crate::elements::{encode, encode_int, is_float};
use crate::guarded::Guarded;

/// How many bytes beside a guard page are checked.
const WINDOW: usize = 1024;
const UNTOUCHED: u8 = 0xa5;

struct Rows {
    source: *mut u8,
    target: *mut u8,
    dtype: DType,
    length: i64,
    through_floats: bool,
}

#[test]
fn rows_of_every_length_are_copied() {
    fn check<V: Vector>() {
        macro_rules! elements {
            ($($element:ident)*) => {$(
                exercise(type_name::<V>(), $element::DTYPE, copy::<V, Dense<$element>>);
                exercise(type_name::<(V, Any)>(), $element::DTYPE, copy::<V, Any>);
            )*};
        }
        elements!(Bool I8 U8 I16 I32 I64 F16 BF16 F32 F64);
    }
    on_each_vector!(check());
}

unsafe fn copy<V: Vector, A: Access>(rows: &Rows) {
    let view = |data| View::<A, 1>::new(data, rows.dtype, [rows.dtype.bytes() as i64]);
    for (i, lanes) in vectors::<V>(0, rows.length) {
        let source = view(rows.source).row([i], 0, lanes);
        let target = view(rows.target).row([i], 0, lanes);
        // SAFETY: the caller has put both rows inside its memory.
        unsafe {
            if is_float(rows.dtype) {
                target.store(source.load::<V>());
            } else if rows.through_floats {
                target.store_truncated(source.load::<V>());
            } else {
                target.store_int::<V>(source.load_int::<V>());
            }
        }
    }
}

fn exercise(name: &str, dtype: DType, copy: unsafe fn(&Rows)) {
    let mut rng = Rng::with_seed(6);
    let (mut input, mut output) = (Guarded::new(), Guarded::new());
    for length in 0..=70 {
        for (at_end, through_floats) in [(false, false), (false, true), (true, false), (true, true)]
        {
            let row: Vec<_> = (0..length).flat_map(|_| element(dtype, &mut rng)).collect();
            let start = if at_end { WINDOW - row.len() } else { 0 };
            let mut wanted = [UNTOUCHED; WINDOW];
            wanted[start..][..row.len()].copy_from_slice(&row);

            let (source, target) = (input.edge(at_end, WINDOW), output.edge(at_end, WINDOW));
            source[start..][..row.len()].copy_from_slice(&row);
            target.fill(UNTOUCHED);
            let rows = Rows {
                source: source[start..].as_mut_ptr(),
                target: target[start..].as_mut_ptr(),
                dtype,
                length,
                through_floats,
            };
            // SAFETY: each window holds a row from `start` on.
            unsafe { copy(&rows) };
            assert!(*target == wanted, "{name}: {length} of {dtype:?}, at the end: {at_end}");
        }
    }
}

/// The bytes of a value that an `f32` holds exactly.
fn element(dtype: DType, rng: &mut Rng) -> impl Iterator<Item = u8> + use<> {
    let value = rng.i64(-200..=200);
    let bits =
        if is_float(dtype) { encode(dtype, value as f64 / 8.0) } else { encode_int(dtype, value) };
    bits.to_le_bytes().into_iter().take(dtype.bytes())
}
