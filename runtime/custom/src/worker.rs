//! One thread's share of a call: it takes each block to the kernel, and what that wrote back.

use opsmith_kernel::abi::Fault;
use opsmith_kernel::driver::Arena;
use opsmith_kernel::strided::{Strided, row_major};

use crate::batch::Patch;
use crate::convert::convert;
use crate::found::Finder;
use crate::lane::{Lane, Route};
use crate::launch::Launch;
use crate::walk::MOST_AXES;
use crate::{Block, Role, Slot, sums};

#[repr(align(64))]
pub struct Worker<'a> {
    slots: &'a mut [Slot],
    /// For each lane, where its buffer was last filled from, and with how many lines of what length.
    /// A broadcast argument is thus converted only once.
    held: &'a mut [(*mut u8, usize, usize)],
}

impl<'a> Worker<'a> {
    #[inline]
    pub fn new(launch: &Launch, arena: &Arena<'a>, slots: &'a mut [Slot]) -> Result<Self, Fault> {
        for lane in launch.lanes {
            let slot = &mut slots[lane.position];
            slot.step = lane.step() as isize;
            if lane.has_buffer() {
                let rows = if repeats_row(launch, lane) { 1 } else { launch.block_rows };
                slot.data = arena.bytes(lane.row_bytes().saturating_mul(rows))?;
                slot.step = if repeats_row(launch, lane) { 0 } else { lane.row_bytes() as isize };
            }
        }
        Ok(Self { slots, held: arena.filled(launch.lanes.len(), (core::ptr::null_mut(), 0, 0))? })
    }

    /// # Safety
    /// The worker must be this launch's, and no other may run the same part.
    #[inline]
    pub unsafe fn run(&mut self, launch: &Launch, parts: usize, part: usize) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        launch.sums.iter().for_each(|sum| unsafe { sum.clear(part) });
        let finds =
            launch.job.kernel.ports.returns.iter().any(|port| matches!(port.role, Role::Found(_)));
        let finder = finds.then(|| Finder::new(launch.job));
        let mut rows = launch.batch.part(parts, part);
        while !rows.is_empty() {
            let patch = launch.batch.patch(&rows, launch.block_rows);
            // SAFETY: the patch is within the batch, and the buffers have room for it.
            unsafe {
                self.load(launch, patch);
                Block::run(launch.job, finder.as_ref(), self.slots, patch.rows())?;
                self.store(launch, patch, part);
            }
            rows.start += patch.rows();
        }
        Ok(())
    }

    #[inline]
    unsafe fn load(&mut self, launch: &Launch, patch: Patch) {
        for (lane, held) in launch.lanes.iter().zip(&mut *self.held) {
            let slot = &mut self.slots[lane.position];
            let first = first_row(launch, lane, patch);
            if !lane.has_buffer() {
                slot.data = first;
            } else if lane.route == Route::Gathered {
                let patch = match repeats_row(launch, lane) {
                    true => Patch { lines: 1, length: 1, ..patch },
                    false => patch,
                };
                let source = (first, patch.lines, patch.length);
                if core::mem::replace(held, source) != source {
                    // SAFETY: the rows are the argument's, and the buffer has room for them.
                    transfer(lane, patch, first, slot.data, |shape, tensor, buffer| unsafe {
                        convert(shape, tensor, lane.stored, buffer, lane.taken);
                    });
                }
            }
            if lane.is_cleared {
                // SAFETY: a block's rows are adjacent, both in a buffer and in a fresh return.
                unsafe { slot.data.write_bytes(0, lane.row_bytes() * patch.rows()) };
            }
        }
    }

    #[inline]
    unsafe fn store(&self, launch: &Launch, patch: Patch, part: usize) {
        for lane in launch.lanes {
            if !matches!(lane.route, Route::Scattered | Route::Summed) {
                continue;
            }
            let sum = launch.sums.iter().find(|sum| sum.position == lane.position);
            let first = first_row(launch, lane, patch);
            let first = first.wrapping_add(sum.map_or(0, |sum| part * sum.bytes));
            let buffer = self.slots[lane.position].data;
            // SAFETY: the kernel has filled the buffer, and the rows or the sum are this part's alone.
            transfer(lane, patch, first, buffer, |shape, tensor, buffer| unsafe {
                match sum {
                    Some(_) => sums::add(shape, buffer, lane.taken, tensor),
                    None => convert(shape, buffer, lane.taken, tensor, lane.stored),
                }
            });
        }
    }
}

#[inline]
fn first_row(launch: &Launch, lane: &Lane, patch: Patch) -> *mut u8 {
    lane.data.wrapping_offset(launch.batch.offset(lane.steps, patch.start))
}

/// Whether one converted row serves a whole block.
#[inline]
fn repeats_row(launch: &Launch, lane: &Lane) -> bool {
    lane.route == Route::Gathered
        && !lane.shape.is_empty()
        && lane.step() == 0
        && launch.batch.is_even(lane.steps, launch.batch.stacks_lines)
}

/// Gives `copy` a block's shape, and then its layouts in the tensor and in the buffer.
#[inline(never)]
fn transfer(
    lane: &Lane,
    patch: Patch,
    first: *mut u8,
    buffer: *mut u8,
    copy: impl FnOnce(&[i64], Strided, Strided),
) {
    let rank = lane.shape.len() + 2;
    let mut lists = [[0; MOST_AXES]; 3];
    let [shape, strides, packed] = lists.each_mut().map(|list| &mut list[..rank]);
    shape[..2].copy_from_slice(&[patch.lines as i64, patch.length as i64]);
    shape[2..].copy_from_slice(lane.shape);
    strides[..2].copy_from_slice(&lane.steps[lane.steps.len() - 2..]);
    strides[2..].copy_from_slice(lane.strides);
    row_major(shape, lane.taken.bytes(), packed);
    copy(shape, Strided { data: first, strides }, Strided { data: buffer, strides: packed });
}
