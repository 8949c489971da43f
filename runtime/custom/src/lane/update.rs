//! An `inplace` pair, which the kernel sees as one mutable tensor.

use opsmith_kernel::abi::{DType, Fault};

use super::{Layout, Route, checks};
use crate::kernel::{Role, tensor};
use crate::launch::Setup;

/// A copy that the kernel updates, because it cannot use the tensor itself.
pub struct Detour<'a> {
    copy: Layout<'a>,
    home: Layout<'a>,
}

/// Makes `layout`, which is the pair's return, hold the argument's values in a form that fits.
///
/// # Safety
/// `position` must be such a return, in a call that is bound to the kernel's op.
#[inline]
pub unsafe fn prepare<'a>(
    setup: &mut Setup<'a, '_>,
    position: usize,
    layout: &mut Layout<'a>,
    taken: DType,
) -> Result<Route, Fault> {
    let (kernel, call) = (setup.job.kernel, setup.job.call);
    let port = kernel.ports.get(position);
    let Role::Updated { arg, is_untouched } = port.role else { unreachable!("this is a pair") };
    let home = *layout;
    let is_in_place = call.in_place >> (position - kernel.ports.args.len()) & 1 == 1;
    // SAFETY: the argument of a pair is a tensor with the same core axes, and is never None.
    let source = unsafe {
        let source = tensor(kernel.ports.value(call, arg)).expect("a destination is not optional");
        Layout::new(source, port.core_rank)
    };
    let has_layout = if port.core_rank == 0 { home.is_dense() } else { home.has_dense_rows() };
    // SAFETY: the argument is readable. The return is writable, and either is it or is apart from it.
    unsafe {
        if is_in_place && is_untouched && port.core_rank > 0 && home.dtype == taken {
            checks::untouched(setup, &kernel.ports.args[arg], &home)?;
        } else if is_in_place {
            if home.dtype != taken || !has_layout || !home.is_valid() {
                *layout = take_detour(setup, home, home, taken)?;
            }
        } else {
            checks::narrowing(setup, &kernel.ports.args[arg], &source, taken)?;
            setup.begin_copy(&home);
            let source = source.broadcast(setup.arena, home.shape)?;
            if home.dtype == taken && home.is_aligned() {
                source.copy_to(home);
            } else {
                *layout = take_detour(setup, source, home, taken)?;
            }
        }
    }
    Ok(if home.rows() == setup.rows { Route::Direct } else { Route::Shared })
}

#[cold]
unsafe fn take_detour<'a>(
    setup: &mut Setup<'a, '_>,
    source: Layout<'a>,
    home: Layout<'a>,
    taken: DType,
) -> Result<Layout<'a>, Fault> {
    setup.begin_copy(&home);
    // SAFETY: the caller's source is readable.
    let copy = unsafe { source.copied(setup.arena, taken) }?;
    setup.detours.push(Detour { copy, home });
    Ok(copy)
}

impl Detour<'_> {
    /// # Safety
    /// The kernel must have finished, and the call must still be running.
    pub unsafe fn finish(&self) {
        // SAFETY: the copy is scratch memory of its home's shape.
        unsafe { self.copy.copy_to(self.home) }
    }
}
