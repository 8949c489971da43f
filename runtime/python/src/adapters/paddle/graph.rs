//! Runs a node of a static graph. Paddle's executor calls this through `opsmith/_paddle/shim.cc`,
//! on any thread and without the GIL. The structs here mirror those of that file.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use opsmith_core::{Call, ErrorKind, Number, Op, Result, ResultType, Standalone};
use opsmith_cuda::Lender;
use opsmith_signature::{Arg, ArgType, DType};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::adapters::placement::Placement;
use crate::adapters::raw::{items, row_major};
use crate::errors::panicked;
use crate::run::Binding;

/// How one kind of node calls its op.
#[pyclass(frozen, module = "opsmith._native")]
pub struct PaddleKernel(&'static Kernel);

#[repr(C)]
struct Kernel {
    /// The shim sees only the first two fields.
    run: unsafe extern "C" fn(&Kernel, &Node) -> bool,
    /// A bit for each input that is an `int` attribute, which must be on the CPU.
    attributes: u64,
    op: &'static Op,
    binding: Binding,
    sources: Vec<Source>,
    /// The return that goes to each output of the node.
    outputs: Vec<usize>,
}

/// Where an argument comes from: its letter, as in `opsmith._paddle.nodes`, and
/// a position among the node's inputs or words.
#[derive(FromPyObject)]
struct Source(char, usize);

#[repr(C)]
struct Node {
    context: *mut c_void,
    inputs: *const Tensor,
    input_count: usize,
    /// The attributes, as `opsmith._paddle.words` encodes them.
    words: *const i64,
    word_count: usize,
    /// Paddle's stream, if an input is on a CUDA device.
    stream: usize,
    deterministic: bool,
    /// Gives memory to an output, or to [`SCRATCH`], on the device that the tensor names.
    allocate: unsafe extern "C" fn(*mut c_void, usize, &mut Tensor) -> bool,
    fail: unsafe extern "C" fn(*mut c_void, Failure, *const u8, usize),
}

/// In place of an output's position: memory that the shim frees when the node has been queued.
const SCRATCH: usize = usize::MAX;

/// It is row-major.
#[repr(C)]
struct Tensor {
    data: *mut u8,
    /// A position in `DType::ALL`.
    dtype: usize,
    rank: usize,
    shape: *const i64,
    /// A CUDA device's ordinal, or -1 for the CPU.
    device: i64,
}

#[repr(C)]
enum Failure {
    Type,
    Value,
    Index,
    Other,
}

#[pymethods]
impl PaddleKernel {
    #[new]
    fn new(
        op: &crate::op::Op,
        sources: Vec<Source>,
        outputs: Vec<usize>,
        inherited: Option<(bool, Vec<bool>)>,
    ) -> Self {
        let binding = Binding { inherited, weak: 0 };
        let attributes = sources.iter().filter(|source| source.0 == 'i');
        let attributes =
            attributes.fold(0, |bits, source| bits | 1_u64.unbounded_shl(source.1 as u32));
        // Paddle never forgets an op.
        Self(Box::leak(Box::new(Kernel {
            run,
            attributes,
            op: op.core,
            binding,
            sources,
            outputs,
        })))
    }

    #[getter]
    fn address(&self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }
}

/// # Safety
///
/// The node's pointers must be good for their counts, and its tensors readable.
unsafe extern "C" fn run(kernel: &Kernel, node: &Node) -> bool {
    // SAFETY: the caller vouches for the node.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { kernel.call(node) }));
    let Err(error) = outcome.unwrap_or_else(|_| Err(panicked(kernel.op))) else { return true };
    let failure = match error.kind() {
        ErrorKind::Type => Failure::Type,
        ErrorKind::Value => Failure::Value,
        ErrorKind::Index => Failure::Index,
        _ => Failure::Other,
    };
    let message = error.to_string();
    // SAFETY: the shim copies the text.
    unsafe { (node.fail)(node.context, failure, message.as_ptr(), message.len()) };
    false
}

impl Kernel {
    /// # Safety
    ///
    /// As for [`run`].
    unsafe fn call(&self, node: &Node) -> Result<()> {
        // SAFETY: the caller vouches for the node.
        let (inputs, words) =
            unsafe { (items(node.inputs, node.input_count), items(node.words, node.word_count)) };
        let mut call = Call::new(self.op);
        for (&Source(letter, at), arg) in self.sources.iter().zip(&self.op.signature().args) {
            match letter {
                'n' => call.push_none(),
                'a' => push_attribute(&mut call, self.op, arg, words[at])?,
                'w' => push_numbers(&mut call, &words[words[at] as usize..])?,
                // SAFETY: the caller vouches for the tensor.
                _ => unsafe { inputs[at].push(&mut call, letter) }?,
            }
        }
        let places = self.sources.iter().enumerate().filter(|(_, source)| source.0 == 't');
        let places = places.map(|(at, source)| (at, u32::try_from(inputs[source.1].device).ok()));
        let placement = Placement::of(self.op, &places.collect::<SmallVec<[_; 8]>>())?;
        let device = placement.as_ref().map(|it| it.device);
        let mut allocator = Allocator { kernel: self, node, device };

        let bound = call.bind_as(self.binding.mode())?;
        let mut memory = SmallVec::<[*mut u8; 8]>::new();
        for (position, result) in bound.results().enumerate() {
            let result = result.filter(|_| !bound.is_found(position));
            let allocated = result.map(|result| allocator.result(position, result));
            memory.push(allocated.transpose()?.unwrap_or_default());
        }
        if let Some(placement) = placement {
            let target = placement.target(node.stream, node.deterministic);
            // SAFETY: the tensors are where the target says, and Paddle frees in its stream's order.
            return unsafe { opsmith_cuda::run(&bound, &memory, &target, &mut allocator) };
        }
        // SAFETY: the executor keeps the inputs alive, and each result is fresh and of its size.
        unsafe {
            if !self.op.finds_sizes() {
                return bound.run(&memory, &mut Standalone);
            }
            for found in bound.run_finding(&memory, &mut Standalone)? {
                let data = allocator.result(found.position, found.ty())?;
                if !found.bytes.is_empty() {
                    data.copy_from_nonoverlapping(found.bytes.as_ptr(), found.bytes.len());
                }
            }
        }
        Ok(())
    }
}

/// Paddle's allocator, through a node that is running.
struct Allocator<'a> {
    kernel: &'a Kernel,
    node: &'a Node,
    device: Option<u32>,
}

impl Allocator<'_> {
    fn result(&self, position: usize, result: ResultType) -> Result<*mut u8> {
        let output = self.kernel.outputs.iter().position(|&output| output == position);
        let output = output.expect("each result that is computed has an output");
        self.allocate(output, result.dtype, result.shape).ok_or_else(|| {
            let message = format!("cannot allocate {} bytes for a result", result.bytes());
            self.kernel.op.error(ErrorKind::Memory, message)
        })
    }

    fn allocate(&self, output: usize, dtype: DType, shape: &[i64]) -> Option<*mut u8> {
        let mut tensor = Tensor {
            data: std::ptr::null_mut(),
            dtype: dtype as usize,
            rank: shape.len(),
            shape: shape.as_ptr(),
            device: self.device.map_or(-1, i64::from),
        };
        // SAFETY: the node is running. The shim reads the shape, and writes the pointer.
        unsafe { (self.node.allocate)(self.node.context, output, &mut tensor) }
            .then_some(tensor.data)
    }
}

impl Lender for Allocator<'_> {
    fn scratch(&mut self, bytes: usize) -> Option<u64> {
        let data = self.allocate(SCRATCH, DType::UInt8, &[bytes.try_into().ok()?])?;
        Some(data.expose_provenance() as u64)
    }

    fn found(&mut self, position: usize, ty: ResultType) -> Option<u64> {
        Some(self.result(position, ty).ok()?.expose_provenance() as u64)
    }
}

impl Tensor {
    /// The letter is `i` for an `int` attribute, and else `t`.
    ///
    /// # Safety
    ///
    /// The tensor must be an input of a node that is running.
    unsafe fn push(&self, call: &mut Call, letter: char) -> Result<()> {
        let Some(&dtype) = DType::ALL.get(self.dtype) else {
            let problem = "is on a device, or of a dtype, that opsmith does not support";
            return Err(call.refuse(ErrorKind::Type, problem));
        };
        // SAFETY: the caller vouches for the tensor.
        let shape = unsafe { items(self.shape, self.rank) };
        if letter == 'i' {
            if dtype != DType::Int64 || self.device >= 0 || shape.iter().any(|&length| length != 1)
            {
                return Err(call.refuse(ErrorKind::Value, "must be a single integer"));
            }
            // SAFETY: it has one element, which is an int64 on the CPU.
            call.push_int(unsafe { self.data.cast::<i64>().read_unaligned() });
            return Ok(());
        }
        call.push_array(self.data, dtype, row_major(shape, dtype).into_iter())
    }
}

fn push_attribute(call: &mut Call, op: &Op, arg: &Arg, word: i64) -> Result<()> {
    match arg.ty {
        ArgType::Literal(_) | ArgType::DType(_) => {
            return call.push_text(op.signature().choices(arg).nth(word as usize).unwrap_or("?"));
        }
        ArgType::Float => call.push_float(f64::from_bits(word as u64)),
        ArgType::Bool => call.push_bool(word != 0),
        _ => call.push_int(word),
    }
    Ok(())
}

/// The words are a rank, a shape, and then a kind and a value for each element.
fn push_numbers(call: &mut Call, words: &[i64]) -> Result<()> {
    let (shape, rest) = words[1..].split_at(words[0] as usize);
    let count = shape.iter().product::<i64>() as usize;
    let numbers = rest[..2 * count].chunks_exact(2).map(|pair| match pair[0] {
        0 => Number::Bool(pair[1] != 0),
        1 => Number::Int(pair[1]),
        _ => Number::Float(f64::from_bits(pair[1] as u64)),
    });
    call.push_weak(shape, &numbers.collect::<Vec<_>>())
}
