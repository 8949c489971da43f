//! `x[key]` and `x[key] = value`.

use smallvec::SmallVec;

use super::selection::{Picks, Selection};
use super::views::broadcast;
use crate::copy::Copier;
use crate::model::Part;
use crate::run::{Args, Context, Values};
use crate::tensor::{Dims, row_major};
use crate::walk::Walk;
use crate::{Result, Tensor, Value};

/// Some elements of a tensor, and the values that they had.
pub struct Patch {
    /// It does not keep its memory alive.
    view: Tensor,
    picks: Option<Picks>,
    values: Tensor,
}

pub fn get(context: &mut Context, x: &Tensor, key: &[Part], args: &Args) -> Result<Tensor> {
    let (view, picks) = select(context, x, key, args)?;
    let Some(picks) = picks else {
        // A view of one element would stop a later write to the rest from being in place.
        return if view.shape.is_empty() { context.copy(&view) } else { Ok(view) };
    };
    gather(context, &view, &picks)
}

fn gather(context: &mut Context, view: &Tensor, picks: &Picks) -> Result<Tensor> {
    let result = Tensor::empty(context.pool, view.dtype, &picked_shape(view, picks))?;
    context.announce(result.count());
    // SAFETY: the result is fresh.
    unsafe { transfer::<false>(view, picks, &result) };
    Ok(result)
}

/// `rest` is the value, and then the arguments of the key.
pub fn set(context: &mut Context, mut x: Tensor, key: &[Part], mut rest: Values) -> Result<Tensor> {
    // Copying these costs no more than the write itself, and may leave `x` with its memory to itself.
    for arg in &mut rest {
        if let Value::Tensor(tensor) = arg
            && tensor.shares_buffer(&x)
        {
            *tensor = context.copy(tensor)?;
        }
    }
    if !x.is_exclusive() || (x.is_lent() && !context.undo.has_room_for(&x)) {
        x = context.copy(&x)?;
    }
    let args: SmallVec<[&Value; 6]> = rest[1..].iter().collect();
    let (view, picks) = select(context, &x, key, &args)?;
    let shape =
        picks.as_ref().map_or_else(|| Dims::from_slice(&view.shape), |it| picked_shape(&view, it));
    let mut value = match &rest[0] {
        Value::Tensor(value) if picks.is_some() => context.cast(value, x.dtype)?,
        Value::Tensor(value) => value.clone(),
        number => Tensor::scalar(context.pool, x.dtype, number.number()?)?,
    };
    while value.shape.len() > shape.len() && value.shape[0] == 1 {
        value.shape.remove(0);
        value.strides.remove(0);
    }
    let mut value = broadcast(&{ value }, &shape)?;
    context.announce(value.count());
    let old = match &picks {
        _ if !x.is_lent() => None,
        Some(picks) => Some(gather(context, &view, picks)?),
        None => Some(context.copy(&view)?),
    };
    // SAFETY: nothing but the view shares the memory of `x`.
    unsafe {
        match &picks {
            Some(picks) => transfer::<true>(&view, picks, &value),
            None => context.copy_into(&value, &view),
        }
    }
    if let Some(values) = old {
        let view = Tensor { offset: view.data().expose_provenance() as i64, ..view.layout() };
        context.undo.push(Patch { view, picks, values });
    }
    value.buffer.take().into_iter().for_each(|buffer| context.pool.give(buffer));
    Ok(x)
}

impl Patch {
    pub fn bytes(&self) -> usize {
        self.values.bytes() + self.picks.as_ref().map_or(0, |it| size_of_val(&it.offsets[..]))
    }

    /// # Safety
    /// The elements must still be writable.
    pub unsafe fn restore(&self) {
        // SAFETY: the caller's promise, and the values are a copy.
        unsafe {
            match &self.picks {
                Some(picks) => transfer::<true>(&self.view, picks, &self.values),
                None => self.values.copy_to(&self.view),
            }
        }
    }
}

/// With picks, only their offsets from the view's elements may be read.
fn select(
    context: &mut Context,
    x: &Tensor,
    key: &[Part],
    args: &Args,
) -> Result<(Tensor, Option<Picks>)> {
    let Selection { offset, shape, strides, picks } = Selection::new(context, x, key, args)?;
    Ok((Tensor { offset: x.offset + offset, ..x.view(shape, strides) }, picks))
}

fn picked_shape(view: &Tensor, picks: &Picks) -> Dims {
    let (before, after) = view.shape.split_at(picks.position);
    before.iter().chain(&picks.shape).chain(after).copied().collect()
}

/// Copies the picked elements to `other`, or from it if `WRITES`. It has their dtype and shape.
///
/// # Safety
/// The side that is written must be writable, and apart from the other.
unsafe fn transfer<const WRITES: bool>(view: &Tensor, picks: &Picks, other: &Tensor) {
    if other.count() == 0 {
        return;
    }
    let (before, after) = view.strides.split_at(picks.position);
    let outer = before.len() + picks.shape.len();
    let zeros = |count| std::iter::repeat_n(0, count);
    let in_view: Dims = before.iter().copied().chain(zeros(picks.shape.len())).collect();
    let in_picks: Dims = zeros(before.len()).chain(row_major(&picks.shape, 1)).collect();
    let walk = Walk::new(&other.shape[..outer], [&in_view, &in_picks, &other.strides[..outer]]);
    let (base, other_base) = (view.data(), other.data());
    let places = |[at, pick, other_at]: [i64; 3]| {
        let picked = base.wrapping_offset((at + picks.offsets[pick as usize]) as isize);
        let other = other_base.wrapping_offset(other_at as isize);
        if WRITES { (picked, other) } else { (other, picked) }
    };

    let inner = &other.shape[outer..];
    let sides = [(view.dtype, after), (view.dtype, &other.strides[outer..])];
    let copier = Copier::new(inner, sides[usize::from(!WRITES)], sides[usize::from(WRITES)]);
    macro_rules! each {
        ($to:ident, $from:ident => $copy:expr) => {
            walk.elements(|offsets| {
                let ($to, $from) = places(offsets);
                // SAFETY: the picks are in range, and the caller vouches for the destination.
                unsafe { $copy }
            })
        };
    }
    match (inner.iter().product(), view.dtype.bytes()) {
        (1i64, 4) => each!(to, from => to.copy_from_nonoverlapping(from, 4)),
        (1, 8) => each!(to, from => to.copy_from_nonoverlapping(from, 8)),
        _ => each!(to, from => copier.run(to, from)),
    }
}
