//! A custom call, bound once and run many times. Under `jit`, binding would be a fifth of a small call.

use std::cell::Cell;

use opsmith_core::{BoundCall, Call, Caller, Op, Result};
use opsmith_signature::DType;
use smallvec::SmallVec;

use super::request::{Argument, Request, malformed};
use super::xla::{Buffer, Frame};
use crate::adapters::raw::{Axes, row_major};

const SLOTS: usize = 256;

thread_local! {
    static RECENT: [Cell<Option<Box<Site>>>; SLOTS] = const { [const { Cell::new(None) }; SLOTS] };
}

pub struct Site {
    op: &'static Op,
    call: Call<'static>,
    /// The lengths of the mapped axes.
    mapped: Vec<i64>,
    arrays: Vec<Part>,
    /// Whether the last operand is the first `batch_index` of a shard.
    is_shard: bool,
    /// One for each return.
    results: Vec<Option<Part>>,
    /// All that binding read of the frame: its attributes and its types.
    attributes: Vec<(Vec<u8>, Vec<u8>)>,
    types: [Vec<(i32, Vec<i64>)>; 2],
}

/// What one call sees of a buffer.
struct Part {
    /// Among the frame's arguments, or its results.
    position: usize,
    /// In bytes, along each mapped axis. It is 0 where all calls share the buffer.
    strides: Vec<i64>,
}

impl Site {
    /// Lends `work` a site that suits the frame: this thread's last one there, if it still does.
    #[inline]
    pub fn with(frame: &Frame, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // An address may pass to another program, so it only says where to look.
        let slot = (frame.address() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        RECENT.with(|recent| {
            let slot = &recent[slot as usize % SLOTS];
            let mut site = match slot.take() {
                Some(site) if site.suits(frame) => site,
                _ => Self::bind(frame)?,
            };
            let outcome = work(&mut site);
            slot.set(Some(site));
            outcome
        })
    }

    pub fn op(&self) -> &'static Op {
        self.op
    }

    /// How many calls the mapped axes stand for.
    pub fn count(&self) -> i64 {
        self.mapped.iter().product()
    }

    /// Runs the call at a row-major `index` of the mapped axes, on the CPU.
    ///
    /// # Safety
    ///
    /// The site must be the frame's, from [`Self::with`]. The index must be below [`Self::count`], and
    /// no other thread may be running it.
    pub unsafe fn run(&mut self, frame: &Frame, index: i64, caller: &mut dyn Caller) -> Result<()> {
        // SAFETY: XLA's buffers are dense, aligned and apart, and live until the handler returns. Each
        // result's part belongs to this index alone.
        unsafe { self.bound_at(frame, index, |call, memory| call.run(memory, caller)) }
    }

    /// Gives `run` the call at `index`, and the memory of its results.
    ///
    /// # Safety
    ///
    /// The site must be the frame's, and the index below [`Self::count`].
    #[inline(always)]
    pub unsafe fn bound_at(
        &mut self,
        frame: &Frame,
        index: i64,
        run: impl FnOnce(&BoundCall, &[*mut u8]) -> Result<()>,
    ) -> Result<()> {
        let find = |part: &Part, buffers: &[&Buffer]| {
            let (mut offset, mut index) = (0, index);
            for (stride, length) in part.strides.iter().zip(&self.mapped).rev() {
                offset += index % length * stride;
                index /= length;
            }
            buffers[part.position].data().wrapping_add(offset as usize)
        };
        let mut memory = SmallVec::<[*mut u8; 8]>::new();
        for part in &self.results {
            memory.push(part.as_ref().map_or(std::ptr::null_mut(), |it| find(it, frame.results())));
        }
        if self.is_shard
            && let Some(first) = frame.args().last()
        {
            self.call.move_first_index(first.data().cast_const().cast());
        }
        let arrays = self.arrays.iter().map(|part| find(part, frame.args()).cast_const());
        // SAFETY: the call was bound to buffers of these types.
        run(&unsafe { self.call.rebind(arrays) }, &memory)
    }

    #[inline]
    fn suits(&self, frame: &Frame) -> bool {
        let same_types = |(known, buffers): (&Vec<(i32, Vec<i64>)>, &[&Buffer])| {
            known.len() == buffers.len()
                && known.iter().zip(buffers).all(|((code, shape), buffer)| {
                    *code == buffer.dtype_code() && shape.iter().eq(buffer.shape())
                })
        };
        frame.attributes().eq(self.attributes.iter().map(|(name, value)| (&**name, &**value)))
            && self.types.iter().zip([frame.args(), frame.results()]).all(same_types)
    }

    #[cold]
    fn bind(frame: &Frame) -> Result<Box<Self>> {
        let request = Request::read(frame)?;
        let first = frame.results().first().and_then(|it| it.shape().get(..request.mapped));
        let mapped = first.ok_or_else(malformed)?;

        let (mut call, mut arrays) = (Call::new(request.op), Vec::new());
        for &argument in &request.args {
            match argument {
                Argument::None => call.push_none(),
                Argument::Int(value) => call.push_int(value),
                Argument::Float(value) => call.push_float(value),
                Argument::Bool(value) => call.push_bool(value),
                Argument::Text(text) => call.push_text(text)?,
                Argument::Tensor(position) => {
                    let (part, dtype, axes) = split(frame.args(), position, mapped)?;
                    call.push_array(std::ptr::null(), dtype, axes.into_iter())?;
                    arrays.push(part);
                }
            }
        }

        let (mut results, mut position) = (Vec::new(), 0);
        for result in call.bind_as(request.mode())?.results() {
            let Some(result) = result else {
                results.push(None);
                continue;
            };
            let (part, dtype, _) = split(frame.results(), position, mapped)?;
            if dtype != result.dtype
                || frame.results()[position].shape() != [mapped, result.shape].concat()
            {
                return Err(malformed());
            }
            results.push(Some(part));
            position += 1;
        }
        if position + usize::from(frame.attribute("ticket").is_some()) != frame.results().len() {
            return Err(malformed());
        }

        let types = |buffers: &[&Buffer]| {
            buffers.iter().map(|buffer| (buffer.dtype_code(), buffer.shape().to_vec())).collect()
        };
        Ok(Box::new(Self {
            op: request.op,
            call,
            mapped: mapped.to_vec(),
            arrays,
            is_shard: !request.steps.is_empty(),
            results,
            attributes: frame.attributes().map(|(name, text)| (name.into(), text.into())).collect(),
            types: [frame.args(), frame.results()].map(types),
        }))
    }
}

/// Takes the mapped axes off a buffer.
fn split(buffers: &[&Buffer], position: usize, mapped: &[i64]) -> Result<(Part, DType, Axes)> {
    let buffer = buffers.get(position).ok_or_else(malformed)?;
    let dtype = buffer.dtype().ok_or_else(malformed)?;
    let axes = row_major(buffer.shape(), dtype);
    let (own, inner) = axes.split_at_checked(mapped.len()).ok_or_else(malformed)?;
    let strides = own.iter().zip(mapped).map(|(&(own, stride), &length)| match own {
        1 => Ok(0),
        _ if own == length => Ok(stride),
        _ => Err(malformed()),
    });
    Ok((Part { position, strides: strides.collect::<Result<_>>()? }, dtype, inner.into()))
}
