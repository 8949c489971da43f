//! Which elements a subscript picks, by NumPy's rules.

use opsmith_signature::DType;
use smallvec::SmallVec;

use super::create::steps_between;
use super::views::{broadcast, common_shape};
use crate::element::{Convert, with_element};
use crate::error::{fail, tuple};
use crate::model::Part;
use crate::run::{Args, Context};
use crate::tensor::{Dims, check_shape};
use crate::walk::Walk;
use crate::{Number, Result, Tensor, Value};

/// The elements are at `offset`, plus a multiple of each stride, plus one of the picks.
#[derive(Default)]
pub struct Selection {
    pub offset: i64,
    /// Without the axes of the picks.
    pub shape: Dims,
    pub strides: Dims,
    pub picks: Option<Picks>,
}

/// What the index arrays and masks pick together.
pub struct Picks {
    /// Where their axes stand among the others.
    pub position: usize,
    pub shape: Dims,
    /// In bytes, and in row-major order.
    pub offsets: Vec<i64>,
}

enum Picker<'a> {
    /// With the axis that it picks along.
    Integers(&'a Tensor, usize),
    Offsets(Vec<i64>),
}

impl Selection {
    pub fn new(context: &mut Context, x: &Tensor, key: &[Part], args: &Args) -> Result<Self> {
        let rank = x.shape.len();
        let used: usize = parts(key, args).map(|(part, args)| axes_used(part, args)).sum();
        if used > rank {
            fail!(
                Index,
                "too many indices for array: array is {rank}-dimensional, but {used} were indexed"
            );
        }
        let (mut selection, mut axis) = (Self::default(), 0);
        let mut pickers = SmallVec::<[Picker; 2]>::new();
        // Where the first `At` stood, and whether anything has come between two of them.
        let (mut position, mut follows_at, mut are_apart) = (None, false, false);
        for (part, args) in parts(key, args) {
            match part {
                Part::New => selection.push(1, 0),
                Part::Slice => selection.slice(x.shape[axis], x.strides[axis], args)?,
                Part::Ellipsis => {
                    x.axes().skip(axis).take(rank - used).for_each(|it| selection.push(it.0, it.1));
                    axis += rank - used;
                }
                Part::At => {
                    are_apart |= position.is_some() && !follows_at;
                    position.get_or_insert(selection.shape.len());
                    pickers.extend(selection.at(context, x, axis, args[0])?);
                }
            }
            (axis, follows_at) = (axis + axes_used(part, args), part == Part::At);
        }
        x.axes().skip(axis).for_each(|(length, stride)| selection.push(length, stride));
        check_shape(&selection.shape)?;
        if !pickers.is_empty() {
            let position = position.filter(|_| !are_apart).unwrap_or(0);
            selection.picks = Some(Picks::new(context, x, position, &mut pickers)?);
        }
        Ok(selection)
    }

    fn push(&mut self, length: i64, stride: i64) {
        self.shape.push(length);
        self.strides.push(stride);
    }

    fn slice(&mut self, length: i64, stride: i64, args: &Args) -> Result<()> {
        let given = |position: usize| match args[position] {
            Value::None => Ok(None),
            value => value.integer().map(Some),
        };
        let step = given(2)?.unwrap_or(1);
        if step == 0 {
            fail!(Value, "slice step cannot be zero");
        }
        let (first, last) = if step > 0 { (0, length) } else { (length - 1, -1) };
        let clamped = |at: i64| {
            (if at < 0 { at + length } else { at }).clamp(first.min(last), first.max(last))
        };
        let (start, stop) = (given(0)?.map_or(first, clamped), given(1)?.map_or(last, clamped));
        let count = steps_between(start, stop, step);
        self.offset += if count > 0 { start * stride } else { 0 };
        self.push(count, if count > 1 { stride * step } else { stride });
        Ok(())
    }

    fn at<'a>(
        &mut self,
        context: &mut Context,
        x: &Tensor,
        axis: usize,
        index: &'a Value,
    ) -> Result<Option<Picker<'a>>> {
        match index {
            &Value::Number(Number::Bool(holds)) => {
                return Ok(Some(Picker::Offsets(vec![0; usize::from(holds)])));
            }
            Value::Tensor(mask) if mask.dtype == DType::Bool => {
                let axes = axis..axis + mask.shape.len();
                if let Some(bad) = axes.clone().find(|&it| x.shape[it] != mask.shape[it - axis]) {
                    fail!(
                        Index,
                        "boolean index did not match indexed array along axis {bad}; size of axis \
                         is {} but size of corresponding boolean axis is {}",
                        x.shape[bad],
                        mask.shape[bad - axis]
                    );
                }
                return Ok(Some(Picker::Offsets(true_offsets(context, mask, &x.strides[axes])?)));
            }
            Value::Tensor(array) if !array.dtype.is_float() && !array.shape.is_empty() => {
                return Ok(Some(Picker::Integers(array, axis)));
            }
            _ => {}
        }
        let Ok(Number::Int(index)) = index.number() else {
            fail!(Index, "an index must be of integer or boolean type, not {}", index.describe());
        };
        self.offset += within(index, x.shape[axis]).map_or_else(|| outside(index, x, axis), Ok)?
            * x.strides[axis];
        Ok(None)
    }
}

impl Picks {
    fn new(
        context: &mut Context,
        x: &Tensor,
        position: usize,
        pickers: &mut [Picker],
    ) -> Result<Self> {
        if let [Picker::Offsets(offsets)] = pickers {
            let shape = Dims::from_slice(&[offsets.len() as i64]);
            return Ok(Self { position, shape, offsets: std::mem::take(offsets) });
        }
        let arrays = pickers.iter().map(|picker| match picker {
            Picker::Integers(array, _) => Ok((*array).clone()),
            // SAFETY: the offsets outlive this function.
            Picker::Offsets(offsets) => unsafe {
                Tensor::borrowed(
                    offsets.as_ptr().cast(),
                    DType::Int64,
                    &[offsets.len() as i64],
                    &[8],
                )
            },
        });
        let arrays = arrays.collect::<Result<SmallVec<[_; 2]>>>()?;
        let Some(shape) =
            arrays.iter().try_fold(Dims::new(), |all, it| common_shape(&all, &it.shape))
        else {
            let shapes: Vec<_> = arrays.iter().map(|array| tuple(&array.shape)).collect();
            fail!(
                Index,
                "shape mismatch: indexing arrays could not be broadcast together with shapes {}",
                shapes.join(" ")
            );
        };
        let dense = Tensor::unplaced(DType::UInt8, &shape)?;
        let mut offsets = zeros(context, dense.count())?;
        for (picker, array) in pickers.iter().zip(&arrays) {
            let array = broadcast(array, &shape)?;
            let (data, walk) = (array.data(), Walk::new(&shape, [&dense.strides, &array.strides]));
            let mut refused = None;
            with_element!(array.dtype, E => walk.elements(|[to, from]| {
                // SAFETY: the walk keeps to the array's elements.
                let index: i64 = unsafe { E::read(data.offset(from as isize)) }.convert();
                match *picker {
                    Picker::Offsets(_) => offsets[to as usize] += index,
                    Picker::Integers(_, axis) => match within(index, x.shape[axis]) {
                        Some(index) => offsets[to as usize] += index * x.strides[axis],
                        None => _ = refused.get_or_insert((index, axis)),
                    },
                }
            }));
            if let Some((index, axis)) = refused {
                return outside(index, x, axis);
            }
        }
        Ok(Self { position, shape, offsets })
    }
}

/// The offset, by `strides`, of each true element of a bool tensor.
pub fn true_offsets(context: &mut Context, mask: &Tensor, strides: &[i64]) -> Result<Vec<i64>> {
    context.announce(mask.count());
    let (data, walk) = (mask.data(), Walk::new(&mask.shape, [&mask.strides, strides]));
    // SAFETY: the walk keeps to the mask's elements.
    let read = |at: i64| usize::from(unsafe { bool::read(data.offset(at as isize)) });
    let mut count = 0;
    walk.elements(|[at, _]| count += read(at));
    // Every offset is written, and a false one is then written over. That leaves no branch to guess.
    let (mut offsets, mut found) = (zeros(context, count as i64 + 1)?, 0);
    walk.elements(|[at, offset]| {
        // Another thread may have changed the caller's mask since it was counted.
        offsets[found.min(count)] = offset;
        found += read(at);
    });
    offsets.truncate(count.min(found));
    Ok(offsets)
}

fn zeros(context: &mut Context, count: i64) -> Result<Vec<i64>> {
    let mut offsets = Vec::<i64>::new();
    if offsets.try_reserve_exact(count as usize).is_err() {
        fail!(Memory, "cannot allocate {count} indices");
    }
    opsmith_core::advise_huge_pages(offsets.as_mut_ptr().cast(), count as usize * size_of::<i64>());
    context.announce(count);
    offsets.resize(count as usize, 0);
    Ok(offsets)
}

/// Each part with its own arguments.
fn parts<'a>(key: &'a [Part], mut args: &'a Args) -> impl Iterator<Item = (Part, &'a Args<'a>)> {
    key.iter().map(move |&part| {
        let (own, rest) = args.split_at(part.arity());
        args = rest;
        (part, own)
    })
}

fn axes_used(part: Part, args: &Args) -> usize {
    match (part, args) {
        (Part::At, [Value::Tensor(mask)]) if mask.dtype == DType::Bool => mask.shape.len(),
        (Part::At, [Value::Number(Number::Bool(_))]) | (Part::New | Part::Ellipsis, _) => 0,
        _ => 1,
    }
}

#[inline]
fn within(index: i64, length: i64) -> Option<i64> {
    Some(if index < 0 { index + length } else { index }).filter(|at| (0..length).contains(at))
}

#[cold]
fn outside<T>(index: i64, x: &Tensor, axis: usize) -> Result<T> {
    fail!(Index, "index {index} is out of bounds for axis {axis} with size {}", x.shape[axis])
}
