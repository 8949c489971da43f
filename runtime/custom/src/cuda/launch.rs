//! One call: places its tensors, queues the kernel, and takes its results to the returns.

use opsmith_kernel::abi::Call;
use opsmith_kernel::cuda::{Outcome, Queue};
use opsmith_kernel::strided::count;

use super::places::{Place, Placer};
use super::{Kernel, THREADS, dtypes, found, parameter, program};

/// # Safety
/// `call` must be bound to the kernel's op, on the queue's device.
pub unsafe fn launch(kernel: &'static Kernel, call: &Call, queue: &Queue) -> Outcome {
    // SAFETY: the caller's promise.
    let dtypes = unsafe { dtypes::choose(kernel, call, queue) };
    let mut key = vec![(&raw const *kernel).addr() as u64];
    key.extend(dtypes.iter().map(|&dtype| dtype as u64));
    // This comes first, so that a kernel that does not compile has queued nothing.
    let function = queue.function(&key, || program::source(kernel, &dtypes))?;

    // SAFETY: the caller's promise.
    let mut placer = unsafe { Placer::new(kernel, call, queue, &dtypes) };
    let places = (0..kernel.ports.count()).map(|position| placer.place(position));
    let places = places.collect::<Outcome<Vec<_>>>()?;
    let size_bytes = size_of::<i64>() * kernel.found_sizes.len();
    let sizes = queue.allocate(size_bytes)?;
    queue.zero(sizes, size_bytes)?;

    let rows = count(placer.batch) as u64;
    if rows > 0 {
        let is_ordered = rows > 1 && (kernel.is_ordered || placer.shares_destination);
        let words = parameter::words(queue, placer.batch, is_ordered, &places, sizes)?;
        let blocks = if is_ordered { 1 } else { blocks(queue, rows, &places) };
        queue.launch(function, blocks, [THREADS, 1], 0, &words)?;
    }
    placer.finish()?;
    // SAFETY: the caller's promise, and the places and the sizes are this call's.
    unsafe { found::deliver(kernel, call, queue, &places, sizes) }
}

/// Only NVRTC sees which team a kernel asks for. So a launch has enough blocks for any, and those that
/// find no batch element end at once.
fn blocks(queue: &Queue, rows: u64, places: &[Place]) -> u64 {
    let with_axes = places.iter().filter_map(Place::tensor).filter(|it| !it.shape.is_empty());
    match with_axes.map(|tensor| count(&tensor.shape) as u64).max() {
        None => rows.div_ceil(THREADS).min(queue.most_blocks()),
        Some(longest) => rows.max(longest.div_ceil(THREADS)).min(queue.threads_to_fill() / THREADS),
    }
}
