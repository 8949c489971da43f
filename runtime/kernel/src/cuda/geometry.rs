//! Decides how many threads work on each point of a kernel, from the call's sizes and the device's.

use super::Queue;

/// The start of a block's shared memory is for folding its warps' results.
pub const FOLD_BYTES: usize = 128;
/// The kernels' launch bound. It leaves each thread 128 registers. They ask for only one block on a
/// multiprocessor, or ptxas would spill to fit more.
const LARGEST_GROUP: u64 = 512;
const WARP: u64 = 32;
/// For groups that share a block.
const BLOCK: u64 = 128;
/// A thread takes about this many turns at a loop, so that it has several loads under way.
const TURNS: u64 = 4;
/// A second launch costs as much as some turns do.
const TURNS_WORTH_PARTS: u64 = 16;

/// What there is to share out.
#[derive(Clone, Copy)]
pub struct Spread {
    pub points: u64,
    /// The steps of the longest loop that threads can share.
    pub length: u64,
    /// The steps of one turn.
    pub width: u64,
    pub prefers_single_threads: bool,
}

#[derive(Clone, Copy)]
pub struct Geometry {
    pub points: u64,
    /// The threads of a group.
    pub group: u64,
    /// The groups that share each point's reductions.
    pub parts: u64,
}

impl Geometry {
    pub fn of(queue: &Queue, spread: Spread, may_part: bool) -> Self {
        let Spread { points, length, width, prefers_single_threads } = spread;
        let (turns, fill) = (length.div_ceil(width).max(1), queue.threads_to_fill());
        let mut group = if prefers_single_threads {
            1
        } else {
            turns.div_ceil(TURNS).min(LARGEST_GROUP).next_power_of_two()
        };
        let each = turns.div_ceil(group);
        let room = fill / points.saturating_mul(group).max(1);
        if may_part && room >= 2 && each >= TURNS_WORTH_PARTS {
            return Self { points, group, parts: room.min(each / TURNS) };
        }
        // Single threads read best, so they are given up only when the device would be nearly idle.
        let enough = if prefers_single_threads { fill / 16 } else { fill / 2 };
        while points.saturating_mul(group) < enough && 2 * group <= turns.min(LARGEST_GROUP) {
            group *= 2;
        }
        Self { points, group, parts: 1 }
    }

    /// For the launch that folds this one's parts.
    pub fn finishing(self, queue: &Queue) -> Self {
        let prefers_single_threads = self.points >= WARP;
        let spread =
            Spread { points: self.points, length: self.parts, width: 1, prefers_single_threads };
        Self::of(queue, spread, false)
    }

    pub fn groups_in_block(self) -> u64 {
        if self.group > WARP { 1 } else { BLOCK / self.group }
    }

    pub fn threads(self) -> [u64; 2] {
        [self.group, self.groups_in_block()]
    }

    pub fn blocks(self, queue: &Queue) -> u64 {
        let tasks = self.points.saturating_mul(self.parts);
        tasks.div_ceil(self.groups_in_block()).min(queue.most_blocks())
    }
}
