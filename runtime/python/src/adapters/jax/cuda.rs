//! Queues a custom call on the stream of XLA's CUDA platform, with scratch from its allocator.

use std::sync::LazyLock;

use opsmith_core::{ErrorKind, Result, ResultType};
use opsmith_cuda::{Lender, Target};
use smallvec::SmallVec;

use super::site::Site;
use super::xla::Frame;

/// XLA too reads its flags once. Its FFI does not show a handler the options of one program.
static IS_DETERMINISTIC: LazyLock<bool> = LazyLock::new(|| {
    let flags = std::env::var("XLA_FLAGS").unwrap_or_default();
    ["--xla_gpu_deterministic_ops", "--xla_gpu_exclude_nondeterministic_ops"].iter().any(|name| {
        let last = flags.split_whitespace().rev().find_map(|flag| flag.strip_prefix(name));
        last.is_some_and(|value| ["", "=true", "=1"].contains(&&*value.to_ascii_lowercase()))
    })
});

pub fn run(frame: &Frame) -> Result<()> {
    Site::with(frame, |site| {
        let Some((device, stream)) = frame.device() else {
            return Err(site.op().error(ErrorKind::Runtime, "XLA did not give it a CUDA stream"));
        };
        let target = Target { device, stream, deterministic: *IS_DETERMINISTIC, on_host: &[] };
        (0..site.count()).try_for_each(|index| {
            let mut scratch = Scratch { frame, blocks: SmallVec::new() };
            // SAFETY: it is the frame's site. XLA's buffers are on the device, and it keeps them for
            // the work that is queued on its stream.
            unsafe {
                site.bound_at(frame, index, |call, memory| {
                    opsmith_cuda::run(call, memory, &target, &mut scratch)
                })
            }
        })
    })
}

struct Scratch<'a> {
    frame: &'a Frame,
    /// The address and the size of each.
    blocks: SmallVec<[(usize, usize); 4]>,
}

impl Lender for Scratch<'_> {
    fn scratch(&mut self, bytes: usize) -> Option<u64> {
        let address = self.frame.allocate(bytes)?;
        self.blocks.push((address, bytes));
        Some(address as u64)
    }

    /// An op that finds sizes is never part of a program.
    fn found(&mut self, _: usize, _: ResultType) -> Option<u64> {
        None
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        for &(address, bytes) in &self.blocks {
            // SAFETY: the frame gave each block, and this is its only owner.
            unsafe { self.frame.free(address, bytes) };
        }
    }
}
