//! One tensor of a call, and the route by which its rows reach the kernel.

mod checks;
mod layout;
mod update;

use opsmith_kernel::abi::{DType, Fault};

use crate::batch::Batch;
use crate::kernel::{Role, tensor};
use crate::launch::Setup;
use crate::{Port, Slot};
pub use checks::too_wide;
pub use layout::Layout;
pub use update::Detour;

pub struct Lane<'a> {
    pub position: usize,
    pub route: Route,
    pub data: *mut u8,
    /// The dtype in memory, and the one that the kernel takes.
    pub stored: DType,
    pub taken: DType,
    /// For each batch axis, in bytes. They are 0 where the tensor is broadcast.
    pub steps: &'a mut [i64],
    /// The core axes, with their strides in bytes.
    pub shape: &'a [i64],
    pub strides: &'a [i64],
    /// Of one row, which saturates.
    pub elements: usize,
    /// Whether the kernel expects zeros.
    pub is_cleared: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// The kernel reads or writes the tensor itself.
    Direct,
    /// As `Direct`, but rows write the same memory, so they must take turns.
    Shared,
    /// The kernel reads a thread's buffer, into which each block is converted.
    Gathered,
    /// The kernel writes a buffer, which is converted into the tensor.
    Scattered,
    /// The kernel writes a buffer, which is added to a sum over the batch.
    Summed,
    /// The kernel writes a buffer that nobody wants.
    Discarded,
}

impl<'a> Lane<'a> {
    /// Fills in the port's slot, but for its data and step. An attribute and a None have no lane.
    ///
    /// # Safety
    /// The call must be bound to the kernel's op.
    #[inline]
    pub unsafe fn new(
        setup: &mut Setup<'a, '_>,
        position: usize,
        slot: &mut Slot,
    ) -> Result<Option<Self>, Fault> {
        let (kernel, call) = (setup.job.kernel, setup.job.call);
        let port = kernel.ports.get(position);
        // SAFETY: the caller's promise.
        let value = unsafe { kernel.ports.value(call, position) };
        if port.role == Role::Attribute {
            // SAFETY: the port is an attribute.
            *slot = unsafe { Slot::attribute(value) };
            return Ok(None);
        }
        let result = position.wrapping_sub(kernel.ports.args.len());
        let has_bit = |mask: u64| mask.checked_shr(result as u32).is_some_and(|it| it & 1 == 1);
        let is_returned = has_bit(kernel.code.returned);
        // SAFETY: the port is a tensor, and so is the argument that a return is like.
        let given = unsafe {
            match (port.role, tensor(value)) {
                (Role::Like { arg }, None) if !has_bit(kernel.code.skippable) => {
                    tensor(kernel.ports.value(call, arg))
                }
                (Role::Updated { arg, .. }, None) => tensor(kernel.ports.value(call, arg)),
                (Role::Destination, _) => None,
                (_, given) => given,
            }
        };
        let Some(given) = given else { return Ok(None) };
        // SAFETY: the tensor is part of a bound call.
        let mut layout = unsafe { Layout::new(given, port.core_rank) };
        let taken = port.dtype(setup.job.instance);
        if position < kernel.ports.args.len() {
            // SAFETY: an argument is readable.
            unsafe { checks::narrowing(setup, port, &layout, taken) }?;
        }

        // SAFETY: the call's arguments are readable, and its returns writable.
        let route = unsafe {
            match port.role {
                Role::Input | Role::Untouched => Self::read(setup, port, &mut layout, taken)?,
                Role::Updated { .. } if !value.present => {
                    layout = layout.copied(setup.arena, taken)?;
                    Route::Shared
                }
                Role::Updated { .. } => update::prepare(setup, position, &mut layout, taken)?,
                Role::Found(_) if is_returned => Route::Direct,
                Role::Found(_) => {
                    layout = setup.zeros_like(layout, taken)?;
                    Route::Direct
                }
                _ if !value.present => Route::Discarded,
                _ if layout.rows() != setup.rows => Route::Summed,
                _ if layout.dtype != taken || !layout.is_aligned() => Route::Scattered,
                _ => Route::Direct,
            }
        };
        let (shape, strides) = layout.core();
        let elements = layout.row_elements();
        let is_untouched =
            matches!(port.role, Role::Untouched | Role::Updated { is_untouched: true, .. });
        let keeps_strides = is_untouched && matches!(route, Route::Direct | Route::Shared);
        if port.core_rank > 0 {
            slot.shape = shape.as_ptr();
            slot.strides = layout.seen_strides(setup.arena, keeps_strides)?.as_ptr();
        }
        (slot.present, slot.wanted) = (true, value.present);

        let steps = layout.steps(setup.arena, call.batch_rank)?;
        if layout.data.is_null() || elements == 0 {
            layout.data = core::ptr::dangling_mut::<u64>().cast();
            steps.fill(0);
        }
        let is_cleared = matches!(port.role, Role::Output | Role::Like { .. }) && !is_returned;
        let (data, stored) = (layout.data, layout.dtype);
        Ok(Some(Self {
            position,
            route,
            data,
            stored,
            taken,
            steps,
            shape,
            strides,
            elements,
            is_cleared,
        }))
    }

    /// An argument that all rows share is converted here, once.
    #[inline]
    unsafe fn read(
        setup: &Setup<'a, '_>,
        port: &Port,
        layout: &mut Layout<'a>,
        taken: DType,
    ) -> Result<Route, Fault> {
        // Only a list or a number has another dtype, and a scalar is passed by value anyway.
        let is_untouched = port.role == Role::Untouched && port.core_rank > 0;
        if is_untouched && layout.dtype == taken {
            // SAFETY: the caller's promise.
            return unsafe { checks::untouched(setup, port, layout) }.map(|()| Route::Direct);
        }
        // SAFETY: as above.
        if layout.dtype == taken && layout.has_dense_rows() && unsafe { layout.is_valid() } {
            return Ok(Route::Direct);
        }
        if port.core_rank == 0 || !layout.has_one_row() {
            return Ok(Route::Gathered);
        }
        // SAFETY: as above.
        *layout = unsafe { layout.first_row().copied(setup.arena, taken) }?;
        Ok(Route::Direct)
    }

    /// Whether a block of several lines can reach the kernel.
    #[inline]
    pub fn can_stack(&self, batch: &Batch) -> bool {
        match self.route {
            Route::Shared => false,
            Route::Direct => self.shape.is_empty() || batch.is_even(self.steps, true),
            _ => true,
        }
    }

    /// Sends scalars that are not adjacent through a buffer, now that the blocks' form is known.
    /// Those of a return always are adjacent.
    #[inline]
    pub fn settle(&mut self, batch: &Batch) {
        let is_adjacent = batch.is_even(self.steps, batch.stacks_lines)
            && (batch.line() == 1 || self.step() == self.taken.bytes() as i64);
        if self.route == Route::Direct && self.shape.is_empty() && !is_adjacent {
            self.route = Route::Gathered;
        }
    }

    /// From one row of a line to the next.
    #[inline]
    pub fn step(&self) -> i64 {
        self.steps[self.steps.len() - 1]
    }

    #[inline]
    pub fn has_buffer(&self) -> bool {
        !matches!(self.route, Route::Direct | Route::Shared)
    }

    /// In the dtype that the kernel takes.
    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.elements.saturating_mul(self.taken.bytes())
    }
}
