use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use opsmith::prelude::*;

#[custom_op]
fn append<T: Float, I: Int>(
    mut cache: ArrayViewMut2<T>,
    rows: ArrayView2<T>,
    at: &[I],
) -> Result<(), Error> {
    assert!(cache.is_standard_layout());
    for (row, slot) in rows.outer_iter().zip(at) {
        if slot.as_usize() >= cache.nrows() {
            return Err(Error::index(format!("there is no slot {slot}")));
        }
        cache.row_mut(slot.as_usize()).assign(&row);
    }
    Ok(())
}

#[custom_op]
fn accumulate<T: Float>(table: &mut [T], calls: &mut i64, value: T, slot: i64) {
    table[slot as usize] += value;
    *calls += 1;
}

#[custom_op]
fn decay<T: Float>(x: &mut T, rate: T) {
    *x *= rate;
}

#[custom_op]
fn inspect<T: Float>(raw: ArrayView2<T>, plain: ArrayView2<T>) -> (T, Vec<i64>, Vec<i64>) {
    let weighted = raw.iter().zip(1..).map(|(x, weight)| x.as_f64() * f64::from(weight));
    let seen = |it: ArrayView2<T>| {
        vec![it.as_ptr().addr() as i64, it.strides()[0] as i64, it.strides()[1] as i64]
    };
    (T::from_f64(weighted.sum()), seen(raw), seen(plain))
}

#[custom_op]
fn stamp<T: Float>(mut x: ArrayViewMut1<T>) -> i64 {
    x.iter_mut().zip(0..).for_each(|(x, at)| *x += T::from_f64(f64::from(at)));
    x.as_ptr().addr() as i64
}

#[custom_op]
fn ticket<T: Float>(_x: T) -> T {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    T::from_f64(NEXT.fetch_add(1, Ordering::Relaxed).into())
}

#[custom_op]
fn thread_of(_x: f64, micros: i64) -> i64 {
    thread::sleep(Duration::from_micros(micros as u64));
    let mut hasher = DefaultHasher::new();
    thread::current().id().hash(&mut hasher);
    (hasher.finish() >> 40) as i64
}
