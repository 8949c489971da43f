use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opsmith_core::{Call, Caller, ErrorKind, Number, Op, Result, Standalone};
use opsmith_kernel::abi::{self, Fault, FaultKind};
use opsmith_signature::DType;

use crate::support::op_with;

const GATHER: &str = "args: {x: 'T[..., n]', at: 'I[...]', scale: float}
                      returns: {y: 'T[...]'}
                      formula: y = x[at] * scale";

/// For float32, one batch axis, and an int64 `at` that has that axis.
fn gather(call: &abi::Call, host: &abi::Host) -> std::result::Result<(), Fault> {
    // SAFETY: the call is bound to `GATHER`, and each subscript is checked.
    unsafe {
        let (x, at) = ((*call.args).payload.tensor, (*call.args.add(1)).payload.tensor);
        let (scale, y) = ((*call.args.add(2)).payload.float, (*call.returns).payload.tensor);
        assert_eq!(
            (call.batch_rank, x.dtype, at.dtype),
            (1, abi::DType::Float32, abi::DType::Int64)
        );
        let (rows, size) = (*call.batch_shape, *call.sizes);
        let scratch = (host.allocate)(host.context, 4 * rows as usize).cast::<f32>();
        for row in 0..rows {
            let value = at.data.offset((row * *at.strides) as isize).cast::<i64>().read_unaligned();
            if !(0..size).contains(&value) {
                let tensor = abi::Text::new("x");
                return Err(Fault { tensor, value, size, ..Fault::new(FaultKind::Index) });
            }
            let element = x.data.offset((row * *x.strides + value * *x.strides.add(1)) as isize);
            *scratch.add(row as usize) = element.cast::<f32>().read_unaligned() * scale as f32;
        }
        y.data.cast::<f32>().copy_from(scratch, rows as usize);
    }
    Ok(())
}

fn finish(call: &mut Call, at: [i64; 2]) -> Result<[f32; 2]> {
    call.push_weak(&[2], &at.map(Number::Int))?;
    call.push_float(10.0);
    let mut y = [0.0f32; 2];
    // SAFETY: the arguments outlive the call, and `y` has the result's type.
    unsafe { call.bind()?.run(&[y.as_mut_ptr().cast()], &mut Standalone) }.map(|()| y)
}

/// Gathers from `[[5, 3, 1], [6, 4, 2]]`, a reversed and transposed view.
fn gather_from_view(op: &Op, at: [i64; 2]) -> Result<[f32; 2]> {
    let x = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let mut call = Call::new(op);
    call.push_array(
        x.as_ptr().wrapping_add(4).cast(),
        DType::Float32,
        [(2, 4), (3, -8)].into_iter(),
    )?;
    finish(&mut call, at)
}

#[test]
fn a_kernel_sees_the_callers_memory() {
    assert_eq!(gather_from_view(op_with(GATHER, gather), [2, 1]).unwrap(), [10.0, 40.0]);
}

#[test]
fn weak_floats_arrive_in_the_compute_type() {
    let op = op_with(&format!("{GATHER}\ndtypes: {{T: [float32]}}"), gather);
    let mut call = Call::new(op);
    call.push_weak(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.5].map(Number::Float)).unwrap();
    assert_eq!(finish(&mut call, [1, 2]).unwrap(), [20.0, 65.0]);
}

#[test]
fn weak_bools_arrive_row_major() {
    let spec = "args: {x: 'bool[m, n]'}\nreturns: {y: 'bool[m, n]'}\nformula: y[i, j] = x[i, j]";
    // SAFETY: both tensors have the ten elements below, and a weak one is one run of bytes.
    let op = op_with(spec, |call, _| unsafe {
        let (x, y) = ((*call.args).payload.tensor, (*call.returns).payload.tensor);
        assert_eq!([*x.strides, *x.strides.add(1)], [5, 1]);
        y.data.copy_from(x.data, 10);
        Ok(())
    });
    let (x, mut y) = ([1, 0, 0, 1, 1, 0, 1, 0, 0, 1], [7_u8; 10]);
    let mut call = Call::new(op);
    call.push_weak(&[2, 5], &x.map(|bit| Number::Bool(bit == 1))).unwrap();
    // SAFETY: `y` has the result's type.
    unsafe { call.bind().unwrap().run(&[y.as_mut_ptr()], &mut Standalone) }.unwrap();
    assert_eq!(y, x);
}

#[test]
fn a_bad_subscript_is_named_and_the_next_call_works() {
    let op = op_with(GATHER, gather);
    let error = gather_from_view(op, [0, -4]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    assert_eq!(error.to_string(), "f: index -4 is out of range for x, which has size 3 on axis 1");
    assert_eq!(gather_from_view(op, [0, 0]).unwrap(), [50.0, 60.0]);
}

#[test]
fn other_faults_have_their_own_kinds() {
    let kind = |kernel| gather_from_view(op_with(GATHER, kernel), [0, 0]).unwrap_err().kind();
    assert_eq!(kind(|_, _| Err(Fault::new(FaultKind::ZeroDivision))), ErrorKind::ZeroDivision);
    assert_eq!(kind(|_, _| Err(Fault::new(FaultKind::NegativeExponent))), ErrorKind::Value);
    assert_eq!(kind(|_, _| Err(Fault::new(FaultKind::LocalSize))), ErrorKind::Value);
    assert_eq!(kind(|_, _| Err(Fault::new(FaultKind::OutOfMemory))), ErrorKind::Memory);
    assert_eq!(kind(|_, _| Err(Fault::new(FaultKind::Panic))), ErrorKind::Runtime);
}

#[test]
fn a_kernel_borrows_the_callers_threads() {
    struct Lender(Vec<String>);
    impl Caller for Lender {
        fn begin_long_work(&mut self) {
            self.0.push("begin".into());
        }
        fn threads(&mut self) -> usize {
            5
        }
        fn run_workers(&mut self, count: usize, work: &(dyn Fn(usize) + Sync)) {
            self.0.push(format!("run {count}"));
            Standalone.run_workers(count, work);
        }
    }
    unsafe extern "C" fn add_bit(result: *const c_void, worker: usize) {
        // SAFETY: the result is one aligned int32.
        unsafe { &*result.cast::<AtomicU32>() }.fetch_add(1 << worker, Relaxed);
    }
    let spec = "args: {x: 'I[()]'}\nreturns: {y: 'int32[()]'}\nformula: y = x";
    // SAFETY: the host's functions get its context, and the op has one tensor return.
    let op = op_with(spec, |call, host| unsafe {
        (host.begin_long_work)(host.context);
        let (count, y) = ((host.threads)(host.context), (*call.returns).payload.tensor);
        (host.run_workers)(host.context, count, add_bit, y.data.cast());
        Ok(())
    });

    let (mut call, mut y, mut lender) = (Call::new(op), 0u32, Lender(Vec::new()));
    call.push_weak(&[], &[Number::Int(0)]).unwrap();
    // SAFETY: `y` has the result's size.
    unsafe { call.bind().unwrap().run(&[(&raw mut y).cast()], &mut lender) }.unwrap();
    assert_eq!((y, lender.0), (0b11111, vec!["begin".to_owned(), "run 5".to_owned()]));
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(data, layout) }
    }
}

#[test]
fn a_small_call_allocates_nothing_after_the_first() {
    let op = op_with(GATHER, gather);
    gather_from_view(op, [0, 0]).unwrap();
    let before = ALLOCATIONS.get();
    gather_from_view(op, [1, 2]).unwrap();
    assert!(before > 0);
    assert_eq!(ALLOCATIONS.get(), before);
}
