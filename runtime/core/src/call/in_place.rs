//! In-place calls: what may be a destination, and the arguments that overlap one.

use opsmith_kernel::strided::{self, Strided};
use opsmith_signature::{ArgId, ReturnId};

use super::overlap::Footprint;
use super::{BoundCall, Call, Layout, Mode, Storage, Value};
use crate::error::tuple;
use crate::{Error, ErrorKind, Op, Result};

impl Call<'_> {
    /// Binds a call that writes each return of `inplace` into its argument. A refusal changes nothing.
    ///
    /// # Safety
    ///
    /// Every array that was pushed must be readable at all its elements, and the destinations writable.
    pub unsafe fn bind_in_place(&mut self, mode: Mode) -> Result<BoundCall<'_>> {
        self.bind_destinations(mode)?;
        for arg in &self.op.tensor_args {
            if self.overlaps_destination(arg.id) {
                // SAFETY: the caller vouches for the array.
                unsafe { self.replace_with_copy(arg.id) }?;
            }
        }
        Ok(BoundCall::new(self))
    }

    /// The same for [`BoundCall::run_on_device`], which leaves any copying to the op's launcher.
    pub fn bind_in_place_on_device(&mut self, mode: Mode) -> Result<BoundCall<'_>> {
        self.bind_destinations(mode)?;
        self.overlaps = self.op.tensor_args.iter().any(|arg| self.overlaps_destination(arg.id));
        Ok(BoundCall::new(self))
    }

    fn bind_destinations(&mut self, mode: Mode) -> Result<()> {
        self.bind_as(mode)?.check_destinations()?;
        self.in_place = self.pairs().fold(0, |bits, (result, _)| bits | 1 << result.0);
        for (position, (_, id)) in self.pairs().enumerate() {
            if self.footprint(id).is_some_and(|own| own.overlaps_itself()) {
                let problem = "is broadcast, or its elements overlap in memory: copy it first";
                return Err(self.op.refuse_destination(id.0, ErrorKind::Value, problem));
            }
            if let Some((_, other)) = self.pairs().take(position).find(|it| self.overlap(id, it.1))
            {
                let problem = format!("shares memory with {}", self.name(other));
                return Err(self.op.refuse_destination(id.0, ErrorKind::Value, &problem));
            }
        }
        Ok(())
    }

    /// Those of `inplace` whose return is not None.
    #[inline]
    fn pairs(&self) -> impl Iterator<Item = (ReturnId, ArgId)> {
        self.op.signature.inplace.iter().copied().filter(|pair| self.results[pair.0.0].is_some())
    }

    fn overlaps_destination(&self, arg: ArgId) -> bool {
        self.pairs().any(|(_, id)| id != arg && self.overlap(id, arg))
    }

    fn overlap(&self, a: ArgId, b: ArgId) -> bool {
        self.footprint(a).zip(self.footprint(b)).is_some_and(|(a, b)| a.overlaps(&b))
    }

    fn footprint(&self, id: ArgId) -> Option<Footprint> {
        let (Storage::Array(data), layout) = self.tensor(id)? else { return None };
        Footprint::new(data.addr(), layout.dtype.bytes(), self.shape(layout), self.strides(layout))
    }

    /// A broadcast axis stays one, so the copy is no larger than the memory it comes from.
    unsafe fn replace_with_copy(&mut self, id: ArgId) -> Result<()> {
        let Some((Storage::Array(data), layout)) = self.tensor(id) else { return Ok(()) };
        let (old, width) = (self.strides(layout).to_vec(), layout.dtype.bytes());
        let axes = self.shape(layout).iter().zip(&old);
        let shape: Vec<_> =
            axes.map(|(&length, &step)| if step == 0 { 1 } else { length }).collect();
        let mut strides = vec![0; shape.len()];
        let bytes = strided::row_major(&shape, width, &mut strides);

        let mut copy = Vec::<u64>::new();
        copy.try_reserve_exact(bytes.div_ceil(size_of::<u64>())).map_err(|_| {
            let message = format!("cannot allocate {bytes} bytes to copy {}", self.name(id));
            self.op.error(ErrorKind::Memory, message)
        })?;
        let from = Strided { data: data.cast_mut(), strides: &old };
        let to = Strided { data: copy.as_mut_ptr().cast(), strides: &strides };
        // SAFETY: the caller vouches for the array, and the copy has room for `shape`.
        unsafe { strided::copy(&shape, width, from, to) };

        self.args[id.0] = Value::Tensor(Storage::Array(to.data), layout);
        let Layout { start, rank, .. } = layout;
        for (stride, new) in self.layouts[(start + rank) as usize..].iter_mut().zip(strides) {
            *stride = if *stride == 0 { 0 } else { new };
        }
        self.copies.push(copy);
        Ok(())
    }
}

impl BoundCall<'_> {
    /// Checks that each destination has its result's dtype and shape. It needs no memory.
    pub fn check_destinations(&self) -> Result<()> {
        let call = self.0;
        for (position, id) in call.pairs() {
            let refuse = |kind, problem: &str| Err(call.op.refuse_destination(id.0, kind, problem));
            let (Some((_, own)), Some(result)) = (call.array(id), call.results[position.0]) else {
                return refuse(ErrorKind::Type, "is a number or a list, and not a tensor");
            };
            let name = &call.op.signature.returns[position.0].name;
            if own.dtype != result.dtype {
                let (own, result) = (own.dtype.name(), result.dtype.name());
                return refuse(ErrorKind::Type, &format!("is {own}, and {name} is {result}"));
            }
            if call.shape(own) != call.shape(result) {
                let (own, result) = (tuple(call.shape(own)), tuple(call.shape(result)));
                let problem = format!("has shape {own}, and {name} has shape {result}");
                return refuse(ErrorKind::Value, &problem);
            }
        }
        Ok(())
    }
}

impl Op {
    /// An error about the destination at `position`. `problem` follows the word "it".
    #[cold]
    pub fn refuse_destination(&self, position: usize, kind: ErrorKind, problem: &str) -> Error {
        let (op, arg) = (&self.signature.name, &self.signature.args[position].name);
        Error::new(kind, format!("{op}_: cannot write into {arg}: it {problem}"))
    }
}
