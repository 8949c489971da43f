//! Binds and runs a request: once, or once for each place along its mapped axes.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use opsmith_core::{Call, Caller, Error, Result};
use opsmith_signature::DType;
use smallvec::SmallVec;

use super::request::{Argument, Request, malformed};
use super::threads::{OneThread, XlaThreads};
use super::xla::{Buffer, Frame};

/// About what it costs to wake a thread.
const WORTH_SHARING: Duration = Duration::from_micros(40);

pub fn run(request: &Request, frame: &Frame) -> Result<()> {
    let mut threads = XlaThreads(frame);
    if request.mapped == 0 {
        return run_one(request, &[], 0, &mut threads);
    }
    let first = request.results.first().and_then(|it| it.shape().get(..request.mapped));
    let mapped = first.ok_or_else(malformed)?;
    let count: i64 = mapped.iter().product();

    // The time of the first calls decides which threads run the others, and so changes no result.
    let started = Instant::now();
    let workers = threads.threads() as i64;
    for index in 0..count {
        run_one(request, mapped, index, &mut threads)?;
        let left = count - index - 1;
        if workers > 1 && left >= 4 * workers && started.elapsed() > WORTH_SHARING {
            return share(request, mapped, index + 1..count, &mut threads);
        }
    }
    Ok(())
}

/// Gives each thread whole calls. The error is that of the first call that fails.
fn share(
    request: &Request,
    mapped: &[i64],
    indices: std::ops::Range<i64>,
    threads: &mut XlaThreads,
) -> Result<()> {
    let workers = threads.threads();
    let step = ((indices.end - indices.start) / (16 * workers as i64)).max(1);
    let next = AtomicI64::new(indices.start);
    let failure = Mutex::new(None::<(i64, Error)>);
    threads.run_workers(workers, &|_| {
        while let start = next.fetch_add(step, Relaxed)
            && start < indices.end
        {
            for index in start..indices.end.min(start + step) {
                let Err(error) = run_one(request, mapped, index, &mut OneThread) else { continue };
                next.fetch_max(indices.end, Relaxed);
                let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
                if failure.as_ref().is_none_or(|(earlier, _)| index < *earlier) {
                    *failure = Some((index, error));
                }
                return;
            }
        }
    });
    let failure = failure.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// Runs the call at the row-major `index` of the axes `mapped`.
fn run_one(request: &Request, mapped: &[i64], index: i64, caller: &mut dyn Caller) -> Result<()> {
    let mut call = Call::new(request.op);
    for &argument in &request.args {
        match argument {
            Argument::None => call.push_none(),
            Argument::Int(value) => call.push_int(value),
            Argument::Float(value) => call.push_float(value),
            Argument::Bool(value) => call.push_bool(value),
            Argument::Text(text) => call.push_text(text)?,
            Argument::Tensor(buffer) => {
                let part = Part::of(buffer, mapped, index).ok_or_else(malformed)?;
                let mut strides = SmallVec::<[i64; 8]>::from_slice(part.shape);
                strides.iter_mut().rfold(part.dtype.bytes() as i64, |stride, length| {
                    stride.saturating_mul(std::mem::replace(length, stride).max(1))
                });
                let axes = part.shape.iter().copied().zip(strides.iter().copied());
                call.push_array(part.data, part.dtype, axes)?;
            }
        }
    }
    let bound = call.bind_as(request.mode())?;

    let mut buffers = request.results.iter();
    let mut memory = SmallVec::<[*mut u8; 8]>::new();
    for result in bound.results() {
        let Some(result) = result else {
            memory.push(std::ptr::null_mut());
            continue;
        };
        let buffer = buffers.next().filter(|buffer| buffer.shape().starts_with(mapped));
        let part = buffer.and_then(|buffer| Part::of(buffer, mapped, index));
        let part = part.filter(|part| part.dtype == result.dtype && part.shape == result.shape);
        memory.push(part.ok_or_else(malformed)?.data);
    }
    if buffers.next().is_some() {
        return Err(malformed());
    }
    // SAFETY: XLA's buffers are dense, aligned and apart, and live until the handler returns. Each
    // result's part has the type that binding asked for, and belongs to this index alone.
    unsafe { bound.run(&memory, caller) }.map(drop)
}

/// What one call sees of a buffer.
struct Part<'a> {
    data: *mut u8,
    dtype: DType,
    shape: &'a [i64],
}

impl<'a> Part<'a> {
    /// A mapped axis of length 1 is shared by all calls.
    fn of(buffer: &'a Buffer, mapped: &[i64], mut index: i64) -> Option<Self> {
        let dtype = buffer.dtype()?;
        let (own, shape) = buffer.shape().split_at_checked(mapped.len())?;
        let mut stride = shape.iter().fold(dtype.bytes() as i64, |a, &b| a.wrapping_mul(b));
        let mut offset = 0;
        for (&own, &length) in own.iter().zip(mapped).rev() {
            if own == length {
                offset += index % length * stride;
            } else if own != 1 {
                return None;
            }
            index /= length;
            stride *= own;
        }
        Some(Self { data: buffer.data().wrapping_add(offset as usize), dtype, shape })
    }
}
