use opsmith::prelude::*;

#[custom_op]
fn store<C: Stored>(
    cache: &mut [C],
    mut mirror: Option<&mut [C]>,
    x: &[f32],
    _reports: bool,
    mut old: Option<&mut [f32]>,
) {
    for (at, &x) in x.iter().enumerate() {
        if let Some(old) = &mut old {
            old[at] = cache[at].widen() as f32;
        }
        cache[at] = C::narrow(x.into());
        if let Some(mirror) = &mut mirror {
            mirror[at] = C::narrow((-x).into());
        }
    }
}

#[custom_op]
fn shrink(x: &[f32], per: i64, to: &str, _counts: bool, q: &mut [f32]) -> i64 {
    let factor = if to == "float8_e5m2" { 2.0 } else { 1.0 };
    for (at, q) in q.iter_mut().enumerate() {
        *q = x[at] / (at as i64 / per + 1) as f32 * factor;
    }
    x.len() as i64 / per
}
