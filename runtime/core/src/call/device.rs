//! Calls whose tensors are on a CUDA device. Nothing here reads their elements.

use std::ffi::c_void;
use std::mem::offset_of;

use opsmith_kernel::abi::cuda::{Device, Entry, Residence};
use opsmith_kernel::abi::{self, FaultKind};
use opsmith_signature::ArgId;
use smallvec::SmallVec;

use super::{BoundCall, ResultType, Storage, Value, found};
use crate::{Error, ErrorKind, Op, Result};

/// Gives the device's memory for the return at a position, once its size is found.
pub type AllocateFound<'a> = dyn FnMut(usize, ResultType) -> Option<*mut u8> + 'a;

struct Finds<'a> {
    call: &'a BoundCall<'a>,
    allocate: &'a mut AllocateFound<'a>,
    count: usize,
}

impl Op {
    /// How the op runs on a CUDA device, or the `TypeError` which says that it does not.
    #[inline]
    pub fn cuda(&self) -> Result<&'static Entry> {
        let has_field = self.table.struct_size > offset_of!(abi::Op, cuda);
        let entry = if has_field { self.table.cuda } else { None };
        entry.ok_or_else(|| {
            let problem = "it has no CUDA kernel: move the tensors to the CPU, or give the op a \
                           formula or `kernel: {cuda: FILE.cu}`";
            self.error(ErrorKind::Type, problem)
        })
    }

    /// The CUDA device of a call, or None for the CPU. `places` has the position and the device of
    /// each argument that is an array. One in `skip_transform` may stay on the CPU.
    pub fn device_of_call(
        &self,
        places: impl Iterator<Item = (usize, Option<u32>)> + Clone,
    ) -> Result<Option<u32>> {
        let Some(first) = places.clone().find(|place| place.1.is_some()) else { return Ok(None) };
        let may_stay = |at| self.signature.skip_transform.contains(&ArgId(at));
        let strays = |&(at, device): &(usize, Option<u32>)| {
            device != first.1 && !(device.is_none() && may_stay(at))
        };
        match { places }.find(strays) {
            Some(other) => Err(self.mixed_devices([first.min(other), first.max(other)])),
            None => Ok(first.1),
        }
    }

    #[cold]
    fn mixed_devices(&self, culprits: [(usize, Option<u32>); 2]) -> Error {
        let [first, second] = culprits.map(|(position, device)| {
            let device = device.map_or("the CPU".to_owned(), |device| format!("cuda:{device}"));
            format!("{} is on {device}", self.signature.args[position].name)
        });
        self.error(
            ErrorKind::Type,
            format_args!("{first}, but {second}: a call cannot mix devices"),
        )
    }
}

impl BoundCall<'_> {
    /// Queues the call through `device`, whose `overlaps` and `on_host` it fills in. `on_host` lists
    /// the arrays that stayed on the CPU. `memory` is as for [`Self::run_finding`].
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], but the memory is the device's, and must last for the work that is queued.
    /// `device` must keep to the ABI.
    pub unsafe fn run_on_device(
        &self,
        memory: &[*mut u8],
        on_host: &[usize],
        device: Device,
        allocate_found: &mut AllocateFound,
    ) -> Result<()> {
        let op = self.0.op;
        let entry = op.cuda()?;
        let residences = self.residences(on_host)?;
        let device = Device { overlaps: self.0.overlaps, on_host: residences.as_ptr(), ..device };
        let mut allocate = |position: usize, ty: ResultType<'_>| allocate_found(position, ty);
        let mut finds = Finds { call: self, allocate: &mut allocate, count: 0 };
        let mut fault = abi::Fault::new(FaultKind::Panic);
        let context = (&raw mut finds).cast();
        // SAFETY: binding checked every shape against the signature, and the caller vouches for the rest.
        let run =
            |record: &abi::Call| unsafe { (entry.run)(entry.context, record, &device, &mut fault) };
        if !self.with_record(memory, |_, _| {}, allocate_on_device, context, run) {
            return Err(self.explain(&fault));
        }
        let expected = || (0..memory.len()).filter(|&position| self.is_found(position)).count();
        if op.finds_sizes() && finds.count != expected() {
            return Err(op.error(ErrorKind::Runtime, "its kernel did not give every result"));
        }
        Ok(())
    }

    fn residences(&self, on_host: &[usize]) -> Result<SmallVec<[Residence; 16]>> {
        let residence = |value: &Value| match value {
            Value::Tensor(Storage::Weak(_), _) => Residence::Numbers,
            _ => Residence::Device,
        };
        let mut residences: SmallVec<_> = self.0.args.iter().map(residence).collect();
        for &position in on_host {
            if (0..self.0.results.len()).any(|at| self.destination_of(at) == Some(position)) {
                let problem = "is on the CPU, and the call is on a CUDA device";
                return Err(self.0.op.refuse_destination(position, ErrorKind::Type, problem));
            }
            residences[position] = Residence::Host;
        }
        Ok(residences)
    }
}

unsafe extern "C" fn allocate_on_device(
    finds: *mut c_void,
    position: usize,
    shape: *const i64,
) -> *mut u8 {
    // SAFETY: the launcher passes the call's context, on the calling thread.
    let finds = unsafe { &mut *finds.cast::<Finds>() };
    let Some(Some(bound)) = finds.call.results().nth(position) else { return std::ptr::null_mut() };
    // SAFETY: the shape has the return's rank.
    let shape = unsafe { std::slice::from_raw_parts(shape, bound.shape.len()) };
    let ty = ResultType { dtype: bound.dtype, shape, strides: &found::strides(shape, bound.dtype) };
    finds.count += 1;
    match (finds.allocate)(position, ty) {
        // A framework may give an empty tensor no address, and null would mean failure.
        Some(_) if ty.bytes() == 0 => std::ptr::dangling_mut::<u128>().cast(),
        data => data.unwrap_or(std::ptr::null_mut()),
    }
}
