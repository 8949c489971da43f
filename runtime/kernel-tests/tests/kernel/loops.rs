//! The loops that cut a range into vectors.

use opsmith_kernel::prelude::*;

/// The indices that the lanes of a step stand for.
fn indices<V: Vector>(first: i64, lanes: Lanes) -> impl Iterator<Item = i64> {
    (0..V::LANES)
        .filter(move |&lane| (lanes & Lanes::at::<V>(lane)).any())
        .map(move |lane| first + lane)
}

#[test]
fn each_index_comes_once_and_the_interior_keeps_to_its_range() {
    fn check<V: Vector, S: Access>() {
        let ranges = (0..=70).map(|length| 3..3 + length);
        let extremes =
            [i64::MAX - 70..i64::MAX, i64::MIN..i64::MIN + 70, range(i64::MAX, i64::MIN)];
        for whole in ranges.chain(extremes) {
            let expected: Vec<i64> = whole.clone().collect();
            let mut seen = Vec::new();
            let plain = vectors::<V, S>(whole.start, whole.end).each(|first, lanes| {
                seen.extend(indices::<V>(first, lanes));
                Ok(())
            });
            assert!(plain.is_ok() && seen == expected, "{whole:?}");

            for interior in
                [i64::MIN..i64::MAX, 4..69, 35..i64::MAX, range(50, 10), i64::MIN..i64::MIN]
            {
                let (mut seen, mut inside) = (Vec::new(), 0);
                let split = vectors::<V, S>(whole.start, whole.end).each_with(
                    interior.clone(),
                    |first, lanes, is_interior| {
                        seen.extend(indices::<V>(first, lanes));
                        inside += i64::from(is_interior);
                        assert!(
                            !is_interior
                                || indices::<V>(first, Lanes::all::<V>()).all(|index| interior
                                    .contains(&index)
                                    && whole.contains(&index))
                        );
                        Ok(())
                    },
                );
                assert!(split.is_ok() && seen == expected, "{whole:?} {interior:?}");
                if S::DENSE && whole.start == 3 && interior == (i64::MIN..i64::MAX) {
                    assert_eq!(inside, expected.len() as i64 / V::LANES);
                }
            }
        }
    }
    on_each_vector!(check::<Any>());
    on_each_vector!(check::<Dense<F32>>());
}
