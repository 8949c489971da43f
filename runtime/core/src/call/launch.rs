//! Runs a bound call through the C ABI.

use std::ffi::c_void;

use opsmith_kernel::abi::{self, FaultKind};
use opsmith_signature::DType;
use smallvec::SmallVec;

use super::{Call, Layout, ResultType, Storage, Value, found};
use crate::host::{self, Caller};
use crate::library::text;
use crate::{Error, ErrorKind, Op, Result, settings};

/// A call that agrees with its signature, and lacks only memory for its results.
pub struct BoundCall<'a>(pub(super) &'a Call<'a>);

impl<'a> BoundCall<'a> {
    pub(super) fn new(call: &'a Call<'a>) -> Self {
        Self(call)
    }

    #[inline]
    pub fn op(&self) -> &'a Op {
        self.0.op
    }

    /// Float32 or float64.
    #[inline]
    pub fn compute(&self) -> DType {
        self.0.compute
    }

    /// One for each return. It is None if its condition is false, and for a `like` return that is not
    /// wanted, or whose argument is None.
    #[inline]
    pub fn results(&self) -> impl ExactSizeIterator<Item = Option<ResultType<'a>>> + use<'a> {
        let call = self.0;
        call.results.iter().map(|layout| {
            layout.map(|layout| ResultType {
                dtype: layout.dtype,
                shape: call.shape(layout),
                strides: call.strides(layout),
            })
        })
    }

    /// The position of the argument that a return is written into, in a call that is bound in place.
    #[inline]
    pub fn destination_of(&self, result: usize) -> Option<usize> {
        let is_written = self.0.in_place.unbounded_shr(result as u32) & 1 == 1;
        if is_written { self.0.op.destination_of(result) } else { None }
    }

    /// Runs the kernel. `memory` has one pointer for each return, which is ignored if that is None or
    /// is written in place.
    ///
    /// # Safety
    ///
    /// Every array that was pushed must still be readable at all its elements. Each pointer must be to
    /// [`ResultType::bytes`] writable bytes, aligned for the dtype, and apart from all other tensors.
    #[inline]
    pub unsafe fn run(&self, memory: &[*mut u8], caller: &mut dyn Caller) -> Result<()> {
        if self.0.op.finds_sizes() {
            let problem =
                "it finds its results' sizes from the data, so they cannot be given memory";
            return Err(self.0.op.error(ErrorKind::Runtime, problem));
        }
        if self.has_no_effect() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch(memory, caller, std::ptr::null_mut()) }
    }

    /// Whether there is nothing to write or to raise. Empty rows take no memory, so there can be too
    /// many to visit.
    #[inline]
    fn has_no_effect(&self) -> bool {
        !self.0.op.signature.may_fail && self.results().flatten().all(|it| it.shape.contains(&0))
    }

    /// # Safety
    ///
    /// As for `run`. If the op finds sizes, `finds` must be the context of [`found::allocate`].
    pub(super) unsafe fn launch(
        &self,
        memory: &[*mut u8],
        caller: &mut dyn Caller,
        finds: *mut c_void,
    ) -> Result<()> {
        let kernel = self.0.op.table;
        self.with_record(memory, host::advise_huge_pages, found::allocate, finds, |record| {
            let mut fault = abi::Fault::new(FaultKind::Panic);
            host::lend(caller, |host| {
                // SAFETY: binding checked every shape against the signature, and the caller vouches for the memory.
                let succeeded =
                    unsafe { (kernel.cpu)(kernel.cpu_context, record, host, &mut fault) };
                if succeeded { Ok(()) } else { Err(self.explain(&fault)) }
            })
        })
    }

    /// Gives `run` the call as the ABI has it. `prepare` first gets the memory of each fresh result.
    #[inline(always)]
    pub(super) fn with_record<R>(
        &self,
        memory: &[*mut u8],
        prepare: impl Fn(*mut u8, usize),
        allocate_found: abi::AllocateFound,
        found_context: *mut c_void,
        run: impl FnOnce(&abi::Call) -> R,
    ) -> R {
        let call = self.0;
        assert_eq!(memory.len(), call.results.len(), "each return needs a pointer");
        let mut values = SmallVec::<[abi::Value; 16]>::new();
        for value in &call.args {
            values.push(self.argument(value));
        }
        for (position, (layout, &data)) in call.results.iter().zip(memory).enumerate() {
            if let Some(destination) = self.destination_of(position) {
                values.push(values[destination]);
                continue;
            }
            values.push(layout.map_or(ABSENT, |layout| {
                let result =
                    ResultType { dtype: layout.dtype, shape: call.shape(layout), strides: &[] };
                if !data.is_null() {
                    prepare(data, result.bytes());
                }
                self.tensor(data, layout)
            }));
        }
        let (args, returns) = values.split_at(call.args.len());
        let numbering = call.numbering();
        run(&abi::Call {
            struct_size: size_of::<abi::Call>(),
            compute: abi_dtype(call.compute),
            isa: settings::isa(),
            cache_bytes: settings::cache_bytes(),
            batch_rank: call.batch.len(),
            batch_shape: call.batch.as_ptr(),
            sizes: call.sizes.as_ptr(),
            args: args.as_ptr(),
            returns: returns.as_ptr(),
            in_place: call.in_place,
            type_vars: call.type_vars.as_ptr().cast(),
            is_gradient: call.is_gradient,
            allocate_found,
            found_context,
            numbering: numbering.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
        })
    }

    #[inline]
    fn argument(&self, value: &Value) -> abi::Value {
        let payload = match *value {
            Value::None => return ABSENT,
            Value::Int(int) => abi::Payload { int },
            Value::Float(float) => abi::Payload { float },
            Value::Bool(value) => abi::Payload { int: value.into() },
            Value::Choice(choice) => abi::Payload { int: choice as i64 },
            Value::Tensor(Storage::Array(data), layout) => return self.tensor(data, layout),
            Value::Tensor(Storage::Weak(start), layout) => {
                return self.tensor(self.0.weak_words[start..].as_ptr().cast(), layout);
            }
        };
        abi::Value { present: true, payload }
    }

    #[inline(always)]
    fn tensor(&self, data: *const u8, layout: Layout) -> abi::Value {
        let tensor = abi::Tensor {
            data: data.cast_mut(),
            dtype: abi_dtype(layout.dtype),
            rank: layout.rank,
            shape: self.0.shape(layout).as_ptr(),
            strides: self.0.strides(layout).as_ptr(),
        };
        abi::Value { present: true, payload: abi::Payload { tensor } }
    }

    #[cold]
    pub(super) fn explain(&self, fault: &abi::Fault) -> Error {
        // SAFETY: the kernel's library holds the name, and the host, which is still lent, the message.
        let (tensor, message) = unsafe { (text(fault.tensor), text(fault.message)) };
        let batch_rank =
            if fault.kind == FaultKind::Index { self.batch_rank_of(tensor) } else { 0 };
        let axis = fault.axis + batch_rank as u32;
        self.0.op.explain(&abi::Fault { axis, ..*fault }, tensor, message)
    }

    /// A kernel counts core axes, and a caller counts all of them. A local has no batch axes.
    fn batch_rank_of(&self, name: &str) -> usize {
        let call = self.0;
        let args = call.op.tensor_args.iter().map(|arg| {
            (call.name(arg.id), call.tensor(arg.id).map(|(_, layout)| layout), arg.core_rank)
        });
        let returns = (call.op.signature.returns.iter().zip(&call.results))
            .map(|(result, layout)| (result.name.as_str(), *layout, result.ty.axes.len()));
        match args.chain(returns).find(|(found, ..)| *found == name) {
            Some((_, Some(layout), core_rank)) => layout.rank as usize - core_rank,
            _ => 0,
        }
    }
}

const ABSENT: abi::Value = abi::Value {
    present: false,
    payload: abi::Payload {
        tensor: abi::Tensor {
            data: std::ptr::null_mut(),
            dtype: abi::DType::Bool,
            rank: 0,
            shape: std::ptr::dangling(),
            strides: std::ptr::dangling(),
        },
    },
};

#[inline]
fn abi_dtype(dtype: DType) -> abi::DType {
    match dtype {
        DType::Bool => abi::DType::Bool,
        DType::Int8 => abi::DType::Int8,
        DType::UInt8 => abi::DType::UInt8,
        DType::Int16 => abi::DType::Int16,
        DType::Int32 => abi::DType::Int32,
        DType::Int64 => abi::DType::Int64,
        DType::Float16 => abi::DType::Float16,
        DType::BFloat16 => abi::DType::BFloat16,
        DType::Float32 => abi::DType::Float32,
        DType::Float64 => abi::DType::Float64,
        DType::Float8E4M3Fn => abi::DType::Float8E4M3Fn,
        DType::Float8E5M2 => abi::DType::Float8E5M2,
    }
}
