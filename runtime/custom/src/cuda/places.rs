//! Gives each tensor of a call device memory that the kernel can use: its own, or else a copy.

use opsmith_kernel::abi::cuda::Residence;
use opsmith_kernel::abi::{Call, DType, FaultKind, Tensor};
use opsmith_kernel::cuda::{Outcome, Queue, View};
use opsmith_kernel::strided::{Strided, count, row_major};

use super::{Kernel, refusal};
use crate::convert::convert;
use crate::kernel::tensor;
use crate::lane::{Layout, too_wide};
use crate::{Port, Role, Slot};

/// What the shim gets for a port.
pub enum Place {
    /// For the argument of an `inplace` pair, which the kernel reaches through the pair's return.
    Nothing,
    /// Its bits, unless it is None.
    Attribute(Option<i64>),
    Absent {
        core_rank: usize,
    },
    Tensor(Placed),
}

pub struct Placed {
    /// It has all of the call's batch axes.
    pub view: View,
    /// The core axes, with their strides in elements.
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub is_wanted: bool,
}

pub struct Placer<'a> {
    kernel: &'a Kernel,
    call: &'a Call,
    queue: &'a Queue<'a>,
    dtypes: &'a [DType],
    pub batch: &'a [i64],
    /// Whether several batch elements update the same memory.
    pub shares_destination: bool,
    /// Each scratch tensor that the kernel writes, and the return that it stands for.
    detours: Vec<[Whole; 2]>,
}

/// A tensor with all of the call's batch axes. They have a length of 1 where it is broadcast.
#[derive(Clone)]
struct Whole {
    shape: Vec<i64>,
    view: View,
}

impl Place {
    pub fn tensor(&self) -> Option<&Placed> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

impl<'a> Placer<'a> {
    /// # Safety
    /// `call` must be bound to the kernel's op, on the queue's device.
    pub unsafe fn new(
        kernel: &'a Kernel,
        call: &'a Call,
        queue: &'a Queue,
        dtypes: &'a [DType],
    ) -> Self {
        let batch = match call.batch_rank {
            0 => &[],
            // SAFETY: a bound call has a length for each batch axis.
            rank => unsafe { core::slice::from_raw_parts(call.batch_shape, rank) },
        };
        Self { kernel, call, queue, dtypes, batch, shares_destination: false, detours: Vec::new() }
    }

    pub fn place(&mut self, position: usize) -> Outcome<Place> {
        let port = self.kernel.ports.get(position);
        let given = match port.role {
            Role::Destination => return Ok(Place::Nothing),
            Role::Attribute => {
                // SAFETY: the promise of `new`, and the port is an attribute.
                let slot = unsafe { Slot::attribute(self.kernel.ports.value(self.call, position)) };
                return Ok(Place::Attribute(slot.present.then_some(slot.value)));
            }
            _ => self.given(position),
        };
        // A return that is not wanted is still written.
        let model = match port.role {
            Role::Like { arg } | Role::Updated { arg, .. } => given.or(self.given(arg)),
            _ => given,
        };
        let Some(model) = model else { return Ok(Place::Absent { core_rank: port.core_rank }) };
        let Whole { shape, view } = match port.role {
            Role::Input | Role::Untouched => self.read(position, model)?,
            Role::Updated { .. } => self.update(position, given)?,
            Role::Found(_) => self.write(position, model, None)?,
            _ => self.write(position, model, given)?,
        };

        let core = self.batch.len()..;
        let width = view.dtype.bytes() as i64;
        let mut strides: Vec<_> = view.strides[core.clone()].iter().map(|it| it / width).collect();
        if !matches!(port.role, Role::Untouched | Role::Updated { is_untouched: true, .. }) {
            row_major(&shape[core.clone()], 1, &mut strides);
        }
        let (shape, is_wanted) = (shape[core].to_vec(), given.is_some());
        Ok(Place::Tensor(Placed { view, shape, strides, is_wanted }))
    }

    /// Queues what must follow the kernel: sums over the batch, and copies to the returns.
    pub fn finish(&self) -> Outcome {
        let finish = |[from, to]: &[Whole; 2]| {
            self.queue.transfer(&from.shape, &from.view, &to.shape, &to.view)
        };
        self.detours.iter().try_for_each(finish)
    }

    fn read(&self, position: usize, given: &Tensor) -> Outcome<Whole> {
        let port = self.kernel.ports.get(position);
        let mut whole = self.on_device(position, given)?;
        if self.residence(position) != Residence::Device
            || (self.is_usable(port, port.name, given)? && !self.queue.device().overlaps)
        {
            return Ok(whole);
        }
        // A row that is broadcast is copied once.
        let axes = whole.shape.iter_mut().zip(&whole.view.strides).take(self.batch.len());
        axes.filter(|axis| *axis.1 == 0).for_each(|(length, _)| *length = 1.min(*length));
        self.copy(&whole, &whole.shape, port)
    }

    /// `model` has the return's shape. `home` is the return, if the caller has memory for it.
    fn write(&mut self, position: usize, model: &Tensor, home: Option<&Tensor>) -> Outcome<Whole> {
        let port = self.kernel.ports.get(position);
        let own = self.whole(port, model);
        let shape = [self.batch, &own.shape[self.batch.len()..]].concat();
        let written = match home {
            Some(home) if own.shape == shape && self.is_usable(port, port.name, home)? => own,
            _ => {
                // Each batch element has a share of its own, even where the return is their sum.
                let shares = self.scratch(shape, port)?;
                self.detours.extend(home.map(|_| [shares.clone(), own]));
                shares
            }
        };
        if self.kernel.stored >> (position - self.kernel.ports.args.len()) & 1 == 0 {
            let bytes = count(&written.shape) * written.view.dtype.bytes();
            self.queue.zero(written.view.address, bytes)?;
        }
        Ok(written)
    }

    /// Makes the return of an `inplace` pair hold the argument's values.
    fn update(&mut self, position: usize, home: Option<&Tensor>) -> Outcome<Whole> {
        let (ports, port) = (&self.kernel.ports, self.kernel.ports.get(position));
        let Role::Updated { arg, .. } = port.role else { unreachable!("this is a pair") };
        let name = ports.args[arg].name;
        let is_in_place = self.call.in_place >> (position - ports.args.len()) & 1 == 1;
        if is_in_place && self.residence(arg) != Residence::Device {
            let problem = format!("{name} is on the CPU, where a CUDA kernel cannot write it");
            return Err(refusal(FaultKind::BadType, problem));
        }
        let source =
            self.on_device(arg, self.given(arg).expect("a destination is not optional"))?;
        let own = home.map(|home| self.whole(port, home));
        let is_usable =
            |home: &Tensor| Ok(home.dtype == self.taken(port) && self.is_usable(port, name, home)?);
        let written = match own {
            Some(own) if home.map_or(Ok(false), is_usable)? => {
                if !is_in_place {
                    self.queue.transfer(&own.shape, &source.view, &own.shape, &own.view)?;
                }
                own
            }
            own => {
                let copy = self.copy(&source, &own.as_ref().unwrap_or(&source).shape, port)?;
                self.detours.extend(own.map(|own| [copy.clone(), own]));
                copy
            }
        };
        self.shares_destination |= written.shape[..self.batch.len()] != *self.batch;
        Ok(written)
    }

    /// Whether the shim can use a tensor on the device as it lies. It refuses one that must be used so.
    fn is_usable(&self, port: &Port, name: &str, given: &Tensor) -> Outcome<bool> {
        let (layout, taken) = (layout(port, given), self.taken(port));
        if port.core_rank == 0 {
            // The shim widens and rounds a scalar itself, unless the kernel has its address.
            let is_narrow = given.dtype.is_float() && given.dtype.bytes() < 4;
            let is_passed = matches!(port.role, Role::Input | Role::Untouched) || self.is_plain();
            let converts = is_narrow && taken == DType::Float32 && is_passed;
            return Ok(layout.is_aligned() && (given.dtype == taken || converts));
        }
        let is_untouched =
            matches!(port.role, Role::Untouched | Role::Updated { is_untouched: true, .. });
        if is_untouched && !layout.is_aligned() {
            let problem = format!("{name} is unaligned, and skip_transform forbids a copy");
            return Err(refusal(FaultKind::BadValue, problem));
        }
        Ok(given.dtype == taken && layout.is_aligned() && (is_untouched || layout.has_dense_rows()))
    }

    /// Whether no tensor has core axes.
    fn is_plain(&self) -> bool {
        self.kernel.ports.all().all(|port| port.core_rank == 0)
    }

    /// An argument, whose values are taken to the device if they are in the host's memory.
    fn on_device(&self, arg: usize, given: &Tensor) -> Outcome<Whole> {
        let port = self.kernel.ports.get(arg);
        let (Whole { shape, view }, dtype) = (self.whole(port, given), self.taken(port));
        if self.residence(arg) == Residence::Device {
            return Ok(Whole { shape, view });
        }
        // SAFETY: the tensor is in the host's memory.
        if let Some(problem) = unsafe { too_wide(port, &layout(port, given), dtype) } {
            return Err(refusal(FaultKind::BadValue, problem));
        }
        let mut strides = vec![0; shape.len()];
        let (mut packed, bytes) = (Vec::new(), row_major(&shape, dtype.bytes(), &mut strides));
        packed.try_reserve_exact(bytes).map_err(|_| crate::found::no_memory(bytes))?;
        packed.resize(bytes, 0);
        let from = Strided { data: given.data, strides: &view.strides };
        let to = Strided { data: packed.as_mut_ptr(), strides: &strides };
        // SAFETY: as above, and `packed` has room for the tensor.
        unsafe { convert(&shape, from, given.dtype, to, dtype) };
        strides.iter_mut().zip(&shape).for_each(|(step, &length)| *step *= i64::from(length > 1));
        Ok(Whole { shape, view: View { address: self.queue.upload(&packed)?, dtype, strides } })
    }

    /// A row-major copy of `shape`, to which `from` is broadcast.
    fn copy(&self, from: &Whole, shape: &[i64], port: &Port) -> Outcome<Whole> {
        let copy = self.scratch(shape.to_vec(), port)?;
        self.queue.transfer(shape, &from.view, shape, &copy.view)?;
        Ok(copy)
    }

    fn scratch(&self, shape: Vec<i64>, port: &Port) -> Outcome<Whole> {
        let (view, _) = View::scratch(self.queue, &shape, self.taken(port))?;
        Ok(Whole { shape, view })
    }

    fn whole(&self, port: &Port, given: &Tensor) -> Whole {
        let (own, rank) = (layout(port, given).shape, self.batch.len() + port.core_rank);
        Whole { shape: [&vec![1; rank - own.len()], own].concat(), view: View::of(given, rank) }
    }

    fn taken(&self, port: &Port) -> DType {
        port.dtype_among(self.dtypes)
    }

    /// The port must be a tensor.
    fn given(&self, position: usize) -> Option<&'a Tensor> {
        // SAFETY: the promise of `new`.
        unsafe { tensor(self.kernel.ports.value(self.call, position)) }
    }

    fn residence(&self, arg: usize) -> Residence {
        assert!(arg < self.kernel.ports.args.len());
        // SAFETY: the call has that argument.
        unsafe { self.queue.residence(arg) }
    }
}

/// Its address may be a device's, and only what reads no element can then be asked of it.
fn layout<'a>(port: &Port, given: &'a Tensor) -> Layout<'a> {
    // SAFETY: the tensor is the port's, in a bound call.
    unsafe { Layout::new(given, port.core_rank) }
}
