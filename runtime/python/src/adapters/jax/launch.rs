//! Runs a custom call: once, or once for each place along its mapped axes.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use opsmith_core::{Caller, Error, Result};

use super::site::Site;
use super::threads::{OneThread, XlaThreads};
use super::xla::Frame;

/// About what it costs to wake a thread.
const WORTH_SHARING: Duration = Duration::from_micros(40);

#[inline]
pub fn run(frame: &Frame) -> Result<()> {
    Site::with(frame, |site| match site.count() {
        // SAFETY: it is the frame's site, and its only index.
        1 => unsafe { site.run(frame, 0, &mut XlaThreads(frame)) },
        _ => run_many(frame, site),
    })
}

/// The time of the first calls decides which threads run the others, and so changes no result.
#[inline(never)]
fn run_many(frame: &Frame, site: &mut Site) -> Result<()> {
    let mut threads = XlaThreads(frame);
    let (count, workers, started) = (site.count(), threads.threads() as i64, Instant::now());
    for index in 0..count {
        // SAFETY: it is the frame's site, and no other thread has started.
        unsafe { site.run(frame, index, &mut threads) }?;
        if workers > 1 && count - index > 4 * workers && started.elapsed() > WORTH_SHARING {
            return share(frame, index + 1..count);
        }
    }
    Ok(())
}

/// Gives each thread whole calls. The error is that of the first call that fails.
fn share(frame: &Frame, indices: Range<i64>) -> Result<()> {
    let mut threads = XlaThreads(frame);
    let workers = threads.threads();
    let step = ((indices.end - indices.start) / (16 * workers as i64)).max(1);
    let next = AtomicI64::new(indices.start);
    let failure = Mutex::new(None::<(i64, Error)>);
    threads.run_workers(workers, &|_| {
        let mut last = indices.start;
        let outcome = Site::with(frame, |site| {
            while let start = next.fetch_add(step, Relaxed)
                && start < indices.end
            {
                for index in start..indices.end.min(start + step) {
                    last = index;
                    // SAFETY: it is the frame's site, and this thread has taken the index.
                    unsafe { site.run(frame, index, &mut OneThread) }?;
                }
            }
            Ok(())
        });
        let Err(error) = outcome else { return };
        next.fetch_max(indices.end, Relaxed);
        let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
        if failure.as_ref().is_none_or(|(earlier, _)| last < *earlier) {
            *failure = Some((last, error));
        }
    });
    let failure = failure.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok(()), |(_, error)| Err(error))
}
