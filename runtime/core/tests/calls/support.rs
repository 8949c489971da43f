use std::ffi::c_void;

use opsmith_core::{BoundCall, Call, ErrorKind, Library, Number, Op, Result};
use opsmith_kernel::abi;
use opsmith_signature::DType;
use opsmith_spec::Source;

/// An argument of a call that is bound but never run.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Array(DType, &'a [i64]),
    Weak(Number),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Absent,
}

pub fn f32s(shape: &[i64]) -> Arg<'_> {
    Arg::Array(DType::Float32, shape)
}

/// Each result's dtype and shape.
pub type Results = Vec<Option<(DType, Vec<i64>)>>;

pub fn bind(op: &Op, args: &[Arg]) -> Result<(DType, Results)> {
    call(op, args)?.bind().map(|bound| (bound.compute(), results(&bound)))
}

/// The shape of the first result.
#[track_caller]
pub fn shape(op: &Op, args: &[Arg]) -> Vec<i64> {
    bind(op, args).unwrap().1.remove(0).unwrap().1
}

#[track_caller]
pub fn refused(op: &Op, args: &[Arg], kind: ErrorKind, message: &str) {
    let error = bind(op, args).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (kind, format!("f: {message}")));
}

pub fn call<'op>(op: &'op Op, args: &[Arg]) -> Result<Call<'op>> {
    let mut call = Call::new(op);
    for arg in args {
        match *arg {
            Arg::Array(dtype, shape) => {
                call.push_array(std::ptr::null(), dtype, shape.iter().map(|&length| (length, 0)))?;
            }
            Arg::Weak(number) => call.push_weak(&[], &[number])?,
            Arg::Int(value) => call.push_int(value),
            Arg::Float(value) => call.push_float(value),
            Arg::Text(text) => call.push_text(text)?,
            Arg::Absent => call.push_none(),
        }
    }
    Ok(call)
}

pub fn results(bound: &BoundCall) -> Results {
    bound.results().map(|result| result.map(|ty| (ty.dtype, ty.shape.to_vec()))).collect()
}

/// A kernel in safe clothing.
pub type Kernel = fn(&abi::Call, &abi::Host) -> std::result::Result<(), abi::Fault>;

/// The op `f`, from the other keys of its spec.
#[track_caller]
pub fn op(keys: &str) -> &'static Op {
    op_with(keys, |_, _| Ok(()))
}

#[track_caller]
pub fn op_with(keys: &str, kernel: Kernel) -> &'static Op {
    let lines: Vec<&str> = keys.lines().map(str::trim).collect();
    let sources =
        [Source { path: "f.yaml".into(), text: format!("op: f\n{}\n", lines.join("\n")) }];
    let ops = opsmith_spec::check(&sources)
        .unwrap_or_else(|errors| panic!("{}", opsmith_spec::render(&errors, &sources, false)));
    let signature = serde_json::to_string(&ops[0].signature).unwrap();
    library(abi::VERSION, signature.leak(), kernel).unwrap().op("f").unwrap()
}

pub fn library(version: u32, signature: &'static str, kernel: Kernel) -> Result<&'static Library> {
    unsafe extern "C" fn enter(
        context: *const c_void,
        call: *const abi::Call,
        host: *const abi::Host,
        fault: *mut abi::Fault,
    ) -> bool {
        // SAFETY: the context is a `Kernel`, and the runtime passes valid pointers.
        unsafe {
            (*context.cast::<Kernel>())(&*call, &*host).map_err(|found| *fault = found).is_ok()
        }
    }
    let op: *const abi::Op = Box::leak(Box::new(abi::Op {
        struct_size: size_of::<abi::Op>(),
        name: abi::Text::new("f"),
        signature: abi::Text::new(signature),
        fingerprint: abi::Text::new(""),
        cpu: enter,
        cpu_context: Box::into_raw(Box::new(kernel)).cast(),
        cuda: None,
        dtype_count: DType::ALL.len(),
    }));
    let table = Box::leak(Box::new(abi::Library {
        version,
        struct_size: size_of::<abi::Library>() as u32,
        op_count: 1,
        ops: Box::leak(Box::new(op)),
    }));
    // SAFETY: the table was just built to the ABI.
    unsafe { Library::from_table(table) }
}
