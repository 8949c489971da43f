//! Remembers how long a kernel takes, which no shape can tell. It never changes a result: it only
//! decides whether a call is worth threads, and letting go of the caller's lock.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// What a thread must have to do, to be worth waking.
const THREAD_NANOS: f32 = 15_000.0;
/// Reading the clock costs a tenth of a small call, so those are timed only this often.
const TIMED_EVERY: u32 = 32;
/// A call that copies or clears this many elements is long, however quick its kernel.
const LONG_ELEMENTS: f32 = 65_536.0;

pub struct Pace {
    /// The bits of an `f32`. Until the first call has been timed, it is infinite.
    nanos_per_element: AtomicU32,
    /// A hash of the attributes of the last timed call, since they may set a count of steps.
    attributes: AtomicU64,
    untimed_calls: AtomicU32,
}

pub struct Forecast {
    pub is_long: bool,
    pub is_timed: bool,
    /// How many threads the call can keep busy.
    pub threads: usize,
}

impl Pace {
    pub const fn new() -> Self {
        Self {
            nanos_per_element: AtomicU32::new(f32::INFINITY.to_bits()),
            attributes: AtomicU64::new(0),
            untimed_calls: AtomicU32::new(0),
        }
    }

    #[inline]
    pub fn forecast(&self, elements: f32, attributes: u64) -> Forecast {
        let nanos = f32::from_bits(self.nanos_per_element.load(Relaxed)) * elements;
        let is_long = nanos >= THREAD_NANOS
            || elements >= LONG_ELEMENTS
            || attributes != self.attributes.load(Relaxed);
        let untimed = self.untimed_calls.load(Relaxed);
        let is_timed = is_long || untimed >= TIMED_EVERY;
        if !is_timed {
            self.untimed_calls.store(untimed + 1, Relaxed);
        }
        Forecast { is_long, is_timed, threads: (nanos / THREAD_NANOS) as usize }
    }

    /// `nanos` is the sum over the threads.
    pub fn record(&self, elements: f32, attributes: u64, nanos: u64) {
        self.nanos_per_element.store((nanos as f32 / elements).to_bits(), Relaxed);
        self.attributes.store(attributes, Relaxed);
        self.untimed_calls.store(0, Relaxed);
    }
}
