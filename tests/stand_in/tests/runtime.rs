//! What the runtime lends a launcher, seen from one that is written by hand. Generated launchers, and the
//! stand-in itself, are tested in tests/cuda.

use std::ffi::c_void;
use std::ptr::null;

use opsmith_core::{Call, ErrorKind, Library, Mode, Number, Op, Result};
use opsmith_kernel::abi::cuda::{Device, Entry, Launch, Program, Residence, Visit};
use opsmith_kernel::abi::{self, Fault, FaultKind, Text};
use opsmith_signature::DType;
use opsmith_stand_in::Options;

const SPEC: &str = "
op: probe
args: {x: 'int64[n]', y: 'int64[m]', fails: bool}
returns: {out: 'int64[n]'}
inplace: {out: x}
kernel: {cpu: rust}
";

/// It passes what the launcher saw through the end of all the shared memory that it may have.
const SOURCE: &str = r#"
struct Report { unsigned state, kind, axis, length; long long tag, value, size; char text[216]; };
struct Words { long long *out; Report *report; long long tag, shared_bytes, seen[3]; };
extern __shared__ long long shared[];
extern "C" __global__ void probe(const Words p) {
    long long &last = shared[p.shared_bytes / 8 - 1 - threadIdx.x];
    last = p.seen[threadIdx.x];
    p.out[threadIdx.x] = last;
    if (p.report) *p.report = {2, 0, 1, 1, p.tag, 7, 3, "y"};
}"#;

const PROGRAM: Program = Program {
    struct_size: size_of::<Program>(),
    entry: Text::new("probe"),
    source: Text::new(SOURCE),
};

#[test]
fn a_launcher_learns_of_its_device_numbers_and_overlaps() {
    let op = probe(true);
    assert_eq!(run(op, 0, Y::Apart, false).unwrap(), [2, 0, 0]);
    assert_eq!(run(op, 1, Y::Numbers, false).unwrap(), [5, 1, 0]);
    assert_eq!(run(op, 1, Y::InX, false).unwrap(), [5, 0, 1]);
    assert_eq!(opsmith_cuda::programs(op).len(), 1);
}

#[test]
fn a_reported_error_names_its_op_and_is_raised_once() {
    let op = probe(true);
    let error = run(op, 0, Y::Apart, true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    assert_eq!(
        error.to_string(),
        "probe: index 7 is out of range for y, which has size 3 on axis 1"
    );
    run(op, 0, Y::Apart, false).unwrap();
}

#[test]
fn a_missing_kernel_or_device_is_named() {
    let error = run(probe(false), 0, Y::Apart, false).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Type);
    assert!(error.to_string().starts_with("probe: it has no CUDA kernel"), "{error}");
    let error = run(probe(true), 2, Y::Apart, false).unwrap_err();
    assert_eq!(error.to_string(), "probe: there is no cuda:2: the driver counts 2 devices");
}

enum Y {
    Apart,
    InX,
    Numbers,
}

/// Calls the op in place, and gives what `x` then holds.
fn run(op: &Op, device: u32, y: Y, fails: bool) -> Result<[i64; 3]> {
    let mut words = [-1_i64; 4];
    let bytes = words.as_mut_ptr_range();
    let bytes = bytes.start.cast::<u8>()..bytes.end.cast();
    let mut call = Call::new(op);
    call.push_array(bytes.start, DType::Int64, [(3, 8)].into_iter())?;
    let y_at = |offset| bytes.start.wrapping_add(offset);
    match y {
        Y::Apart => call.push_array(y_at(24), DType::Int64, [(1, 8)].into_iter())?,
        Y::InX => call.push_array(y_at(16), DType::Int64, [(1, 8)].into_iter())?,
        Y::Numbers => call.push_weak(&[1], &[Number::Int(0)])?,
    }
    call.push_bool(fails);
    let bound = call.bind_in_place_on_device(Mode::default())?;
    let options = Options { device, ..Options::default() };
    // SAFETY: the words outlive the call.
    unsafe { opsmith_stand_in::run(&bound, &[std::ptr::null_mut()], &[bytes], options) }
        .unwrap()?;
    Ok([words[0], words[1], words[2]])
}

fn probe(has_cuda: bool) -> &'static Op {
    static ENTRY: Entry =
        Entry { struct_size: size_of::<Entry>(), context: null(), run: launch, list_programs };
    unsafe extern "C" fn cpu(
        _: *const c_void,
        _: *const abi::Call,
        _: *const abi::Host,
        _: *mut Fault,
    ) -> bool {
        false
    }
    let sources = [opsmith_spec::Source { path: "probe.yaml".into(), text: SPEC.into() }];
    let Ok(ops) = opsmith_spec::check(&sources) else { panic!("the spec is refused") };
    let signature = serde_json::to_string(&ops[0].signature).unwrap().leak();
    let op = abi::Op {
        cuda: has_cuda.then_some(&ENTRY),
        ..abi::Op::new("probe", signature, "", cpu, null())
    };
    let op: *const abi::Op = Box::leak(Box::new(op));
    let (version, struct_size) = (abi::VERSION, size_of::<abi::Library>() as u32);
    let table = abi::Library { version, struct_size, op_count: 1, ops: Box::leak(Box::new(op)) };
    // SAFETY: the table was just built to the ABI.
    unsafe { Library::from_table(Box::leak(Box::new(table))) }.unwrap().op("probe").unwrap()
}

unsafe extern "C" fn launch(
    _: *const c_void,
    call: *const abi::Call,
    device: *const Device,
    fault: *mut Fault,
) -> bool {
    // SAFETY: the runtime keeps to the ABI, and the call to `SPEC`.
    unsafe {
        let (call, device) = (&*call, &*device);
        *fault = Fault::new(FaultKind::Device);
        let function = (device.load)(device.context, &PROGRAM, false, &mut false);
        let words = [
            (*call.returns).payload.tensor.data.expose_provenance() as u64,
            if (*call.args.add(2)).payload.int == 1 { device.report } else { 0 },
            device.tag,
            device.shared_bytes.into(),
            device.multiprocessors.into(),
            (*device.on_host.add(1) == Residence::Numbers).into(),
            device.overlaps.into(),
        ];
        let launch = Launch {
            struct_size: size_of::<Launch>(),
            function,
            blocks: 1,
            threads: [3, 1],
            shared_bytes: device.shared_bytes,
            words: words.as_ptr(),
            word_count: words.len(),
        };
        !function.is_null() && (device.launch)(device.context, &launch)
    }
}

unsafe extern "C" fn list_programs(_: *const c_void, visit: Visit, data: *mut c_void) {
    // SAFETY: the runtime passes its own function and data.
    (0..2).for_each(|_| unsafe { visit(data, &PROGRAM) });
}
