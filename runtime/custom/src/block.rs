//! What a kernel's code is given. `opsmith.h`, a template of `opsmith-compile`, declares the same layouts.

use core::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opsmith_kernel::abi::{Fault, FaultKind, Isa, Value};

use crate::Job;
use crate::found::Finder;

/// Some batch elements, called rows. C sees the fields up to `deliver`.
#[repr(C)]
pub struct Block<'a> {
    rows: usize,
    slots: *const Slot,
    fail: unsafe extern "C" fn(&Block, FaultKind, *const u8, usize),
    deliver: unsafe extern "C" fn(&Block, usize, *const u8, *const i64, *const i64),
    job: &'a Job<'a>,
    finder: Option<&'a Finder<'a>>,
    fault: Cell<Option<Fault>>,
}

/// An argument or a return, for the rows of a block.
///
/// A tensor is aligned, and has the dtype of the code's instance. Without core axes, its rows are
/// adjacent. With them, each row is row-major, unless the tensor is listed in `skip_transform`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slot {
    /// The first row. It is never null for a tensor that is present.
    pub data: *mut u8,
    /// From one row to the next, in bytes.
    pub step: isize,
    pub shape: *const i64,
    /// In elements.
    pub strides: *const i64,
    /// An attribute's bits.
    pub value: i64,
    /// False for None. A return that is not wanted is absent only if the code can skip it.
    pub present: bool,
    pub wanted: bool,
}

impl Slot {
    pub(crate) const ABSENT: Self = Self {
        data: core::ptr::null_mut(),
        step: 0,
        shape: core::ptr::dangling(),
        strides: core::ptr::dangling(),
        value: 0,
        present: false,
        wanted: false,
    };

    /// # Safety
    /// The value must be an attribute's.
    #[inline]
    pub(crate) unsafe fn attribute(value: &Value) -> Self {
        // SAFETY: an attribute's payload has eight bytes, whatever its type.
        let bits = if value.present { unsafe { value.payload.int } } else { 0 };
        Self { value: bits, present: value.present, ..Self::ABSENT }
    }
}

impl<'a> Block<'a> {
    /// # Safety
    /// `slots` must hold `rows` rows for each port, as [`Slot`] says.
    #[inline]
    pub(crate) unsafe fn run(
        job: &'a Job<'a>,
        finder: Option<&'a Finder<'a>>,
        slots: &[Slot],
        rows: usize,
    ) -> Result<(), Fault> {
        let (slots, fault) = (slots.as_ptr(), Cell::new(None));
        let block = Self { rows, slots, fail, deliver, job, finder, fault };
        // SAFETY: the caller's promise, and the instance was chosen for this call.
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { (job.instance.entry)(&block) }));
        outcome.map_err(|payload| job.messages.panic(&*payload))?;
        block.fault.get().map_or(Ok(()), Err)
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The best instruction set that the code may use.
    #[inline(always)]
    pub fn isa(&self) -> Isa {
        self.job.call.isa
    }

    /// # Safety
    /// The op must have this port. Its returns are numbered after its arguments.
    #[inline(always)]
    pub unsafe fn slot(&self, port: usize) -> Slot {
        // SAFETY: there is a slot for each port.
        unsafe { *self.slots.add(port) }
    }

    /// Makes the call fail, unless it has already.
    #[cold]
    pub fn fail(&self, kind: FaultKind, message: String) {
        self.report(self.job.messages.fault(kind, message));
    }

    /// Fails because the code gave a return of another shape than its slot's.
    #[cold]
    pub fn refuse_shape(&self, port: usize, given: &[usize], expected: &[usize]) {
        let name = self.job.kernel.ports.get(port).name;
        let message = format!("the kernel gave {name} the shape {given:?}, and not {expected:?}");
        self.fail(FaultKind::Failed, message);
    }

    /// Hands over a return that has a size found from the data. Its strides are in elements.
    ///
    /// # Safety
    /// `port` must be such a return, and the rest a tensor of its dtype and rank. Only a shape that is
    /// within the port's bounds is ever read.
    pub unsafe fn deliver(&self, port: usize, data: *const u8, shape: &[i64], strides: &[i64]) {
        let finder = self.finder.expect("a call with found sizes has a finder");
        // SAFETY: the caller's promise.
        if let Err(fault) = unsafe { finder.deliver(port, data, shape, strides) } {
            self.report(fault);
        }
    }

    fn report(&self, fault: Fault) {
        self.fault.set(self.fault.get().or(Some(fault)));
    }
}

unsafe extern "C" fn fail(block: &Block, kind: FaultKind, text: *const u8, len: usize) {
    // SAFETY: the shim passes a string and its length.
    let text = unsafe { core::slice::from_raw_parts(text, len) };
    block.fail(kind, String::from_utf8_lossy(text).into_owned());
}

unsafe extern "C" fn deliver(
    block: &Block,
    port: usize,
    data: *const u8,
    shape: *const i64,
    strides: *const i64,
) {
    let rank = block.job.kernel.ports.get(port).core_rank;
    // SAFETY: the shim passes a view of the port's rank.
    unsafe {
        let [shape, strides] = [shape, strides].map(|list| core::slice::from_raw_parts(list, rank));
        block.deliver(port, data, shape, strides);
    }
}
