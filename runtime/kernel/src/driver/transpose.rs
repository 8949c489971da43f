//! Copies between layouts that have their neighbours along different axes, a block at a time.

use core::mem::MaybeUninit;

use super::panels::MOST_CORE_AXES;
use super::variants::{Job, run_job};
use crate::abi::{DType, Isa};
use crate::simd::{Vector, vectors};
use crate::strided::{self, Strided};
use crate::view::{Any, Block, View, prefetch_to_second_level};

/// Adjacent lines of up to this many elements are taken apart by shuffles, with no idle lanes.
const LONGEST_SHUFFLED_LINE: i64 = 8;
/// How many such lines go through one buffer on the stack.
const SHUFFLED_LINES: usize = 256;
/// Lines that are at most this many bytes apart need no prefetches.
const NEAR_LINES: i64 = 256;
/// How many lines a copy without vectors reads at once. They all fit one set of the cache.
const PLAIN_LINES: i64 = 8;

type Room = [[f32; LONGEST_SHUFFLED_LINE as usize]; SHUFFLED_LINES];

/// One side of a copy. The strides are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub data: *mut u8,
    pub dtype: DType,
    pub strides: &'a [i64],
}

#[derive(Clone, Copy)]
struct Axis {
    length: i64,
    from: i64,
    to: i64,
}

/// Whether a copy can turn this dtype into float32 and back.
pub(super) fn converts(dtype: DType) -> bool {
    matches!(dtype, DType::Float32 | DType::BFloat16 | DType::Float16)
}

/// Estimated cycles to transpose one short line.
pub(super) fn work_per_line(length: i64) -> f64 {
    if length <= LONGEST_SHUFFLED_LINE { 0.5 * length as f64 } else { 9.0 + 0.3 * length as f64 }
}

/// # Safety
/// Every element of `shape` must be readable in `from` and writable in `to`, and the two must be apart.
/// Their dtypes are the same, or both [`converts`]. The CPU must be able to run `isa`.
pub(super) unsafe fn copy(isa: Isa, shape: &[i64], from: Side, to: Side) {
    if shape.contains(&0) {
        return;
    }
    // Two axes of one element come first, so that there is always a plane to copy.
    let (mut axes, mut rank) = ([Axis { length: 1, from: 0, to: 0 }; 4 + MOST_CORE_AXES], 2);
    for ((&length, &from), &to) in shape.iter().zip(from.strides).zip(to.strides) {
        let outer = &mut axes[rank - 1];
        if length == 1 || to == 0 {
            continue;
        }
        if (outer.from, outer.to) == (from * length, to * length) {
            *outer = Axis { length: outer.length * length, from, to };
        } else {
            (axes[rank], rank) = (Axis { length, from, to }, rank + 1);
        }
    }
    // The plane has the target's neighbours on its first axis, and the source's on its second if it can.
    let axes = &mut axes[..rank];
    if let Some(at) = axes.iter().rposition(|axis| axis.to == to.dtype.bytes() as i64) {
        axes[at..].rotate_left(1);
    }
    if let Some(at) = axes[..rank - 1].iter().rposition(|it| it.from == from.dtype.bytes() as i64) {
        axes[at..rank - 1].rotate_left(1);
    }
    let plane = Plane {
        from: from.data,
        to: to.data,
        dtypes: [from.dtype, to.dtype],
        lines: axes[rank - 1],
        along: axes[rank - 2],
    };
    // SAFETY: the caller's promise.
    unsafe { plane.repeat(isa, &axes[..rank - 2]) }
}

/// Two axes of a copy: `lines` lines of the source, and the elements `along` each.
#[derive(Clone, Copy)]
struct Plane {
    from: *mut u8,
    to: *mut u8,
    dtypes: [DType; 2],
    lines: Axis,
    along: Axis,
}

/// Each method needs what [`copy`] does.
impl Plane {
    unsafe fn repeat(self, isa: Isa, outer: &[Axis]) {
        let is_transposed = self.along.from == self.dtypes[0].bytes() as i64;
        // SAFETY: each branch visits only elements of the shape.
        unsafe {
            match outer {
                [axis, inner @ ..] => {
                    (0..axis.length).for_each(|at| self.moved(*axis, at).repeat(isa, inner));
                }
                [] if self.dtypes[0] != self.dtypes[1] => run_job(isa, self),
                [] if (is_transposed || self.lines.from == 0) && converts(self.dtypes[0]) => {
                    run_job(isa, self);
                }
                [] if is_transposed => {
                    for first in (0..self.lines.length).step_by(PLAIN_LINES as usize) {
                        let length = PLAIN_LINES.min(self.lines.length - first);
                        let lines = Axis { length, ..self.lines };
                        self.moved(lines, first).copy_plainly(self.along, lines);
                    }
                }
                [] if self.lines.length < PLAIN_LINES.min(self.along.length) => {
                    self.copy_plainly(self.lines, self.along);
                }
                [] => self.copy_plainly(self.along, self.lines),
            }
        }
    }

    #[inline(always)]
    fn moved(self, axis: Axis, steps: i64) -> Self {
        let from = self.from.wrapping_offset((steps * axis.from) as isize);
        Self { from, to: self.to.wrapping_offset((steps * axis.to) as isize), ..self }
    }

    unsafe fn copy_plainly(self, outer: Axis, inner: Axis) {
        let from = Strided { data: self.from, strides: &[outer.from, inner.from] };
        let to = Strided { data: self.to, strides: &[outer.to, inner.to] };
        // SAFETY: the caller's promise.
        unsafe { strided::copy(&[outer.length, inner.length], self.dtypes[0].bytes(), from, to) }
    }

    #[inline(always)]
    unsafe fn transpose<V: Vector>(self) {
        let Self { lines, along, dtypes: [dtype, target], .. } = self;
        let to = View::<Any, 2>::new(self.to, target, [lines.to, along.to]);
        let mut room = [const { MaybeUninit::<V>::uninit() }; 32];
        for (line, lanes) in vectors::<V>(0, lines.length) {
            // The hardware fetches ahead only within a page.
            let fetches = lines.from.abs() > NEAR_LINES && line + V::LANES < lines.length;
            for first in (0..along.length).step_by(V::COUNT) {
                let columns = &mut room[..V::LANES.min(along.length - first) as usize];
                let data = self.moved(lines, line).moved(along, first).from;
                for later in V::LANES..if fetches { 2 * V::LANES } else { 0 } {
                    let start = data.wrapping_offset((later * lines.from) as isize);
                    prefetch_to_second_level(start);
                    prefetch_to_second_level(start.wrapping_add((V::COUNT - 1) * dtype.bytes()));
                }
                // SAFETY: the lanes are lines of the plane, and each column is loaded before it is used.
                unsafe {
                    V::load_columns(
                        &Block::new(data, dtype, [lines.from, along.from], lanes),
                        columns,
                    );
                    for (at, column) in (first..).zip(&*columns) {
                        to.row([line, at], 0, lanes).store(column.assume_init());
                    }
                }
            }
        }
    }

    /// For a source that is broadcast where the target has its neighbours.
    #[inline(always)]
    unsafe fn fill<V: Vector>(self) {
        let Self { lines, along, dtypes, .. } = self;
        let from = View::<Any, 1>::new(self.from, dtypes[0], [along.from]);
        let to = View::<Any, 2>::new(self.to, dtypes[1], [lines.to, along.to]);
        for at in 0..along.length {
            // SAFETY: these are elements of the plane.
            unsafe {
                let value = V::splat(from.at([at]).load::<V::Scalar>());
                for (line, lanes) in vectors::<V>(0, lines.length) {
                    to.row([line, at], 0, lanes).store(value);
                }
            }
        }
    }

    /// For short lines that follow each other in the source, and a target of float32.
    #[inline(always)]
    unsafe fn deal<V: Vector>(self) {
        let mut room = MaybeUninit::<Room>::uninit();
        for first in (0..self.lines.length).step_by(SHUFFLED_LINES) {
            let count = SHUFFLED_LINES.min((self.lines.length - first) as usize);
            let Self { mut from, to, dtypes, along, .. } = self.moved(self.lines, first);
            // SAFETY: these lines are within the plane, and the room holds them all.
            unsafe {
                if dtypes[0] != DType::Float32 {
                    let floats = room.as_mut_ptr().cast();
                    convert::<V>([from, floats], dtypes, count as i64 * along.length);
                    from = floats;
                }
                shuffle::<true>(from, to, along.to, along.length, count);
            }
        }
    }

    /// The reverse: a few lines of float32, whose elements take turns in the target.
    #[inline(always)]
    unsafe fn interleave<V: Vector>(self) {
        let mut room = MaybeUninit::<Room>::uninit();
        for first in (0..self.along.length).step_by(SHUFFLED_LINES) {
            let count = SHUFFLED_LINES.min((self.along.length - first) as usize);
            let Self { from, to, dtypes, lines, .. } = self.moved(self.along, first);
            let floats = if dtypes[1] == DType::Float32 { to } else { room.as_mut_ptr().cast() };
            // SAFETY: these elements are within the plane, and the room holds them all.
            unsafe {
                shuffle::<false>(floats, from, lines.from, lines.length, count);
                if dtypes[1] != DType::Float32 {
                    convert::<V>([floats, to], dtypes, count as i64 * lines.length);
                }
            }
        }
    }
}

impl Job for Plane {
    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { lines, along, dtypes, .. } = self;
        let [source, target] = dtypes.map(|dtype| dtype.bytes() as i64);
        let is_square = (along.from, lines.to) == (source, target);
        let deals = is_square && lines.from == along.length * source && dtypes[1] == DType::Float32;
        let joins = is_square && along.to == lines.length * target && dtypes[0] == DType::Float32;
        let is_short = |axis: Axis| (2..=LONGEST_SHUFFLED_LINE).contains(&axis.length);
        // The baseline, which has no fused multiply-add on x86, also has no quick shuffles.
        // SAFETY: the job's conditions, and each branch has the layouts that it needs.
        unsafe {
            if const { V::FUSED } && deals && is_short(along) {
                self.deal::<V>();
            } else if const { V::FUSED } && joins && is_short(lines) {
                self.interleave::<V>();
            } else if lines.from == 0 {
                self.fill::<V>();
            } else {
                self.transpose::<V>();
            }
        }
    }
}

/// Moves `count` short lines of float32 between `mixed`, where they follow each other, and `apart`, where
/// each of their `length` positions has a run of its own, `pitch` bytes after the last.
///
/// # Safety
/// Both must hold those elements, and `length` must be from 2 to [`LONGEST_SHUFFLED_LINE`].
#[inline(always)]
unsafe fn shuffle<const DEALS: bool>(
    mixed: *mut u8,
    apart: *mut u8,
    pitch: i64,
    length: i64,
    count: usize,
) {
    // The compiler turns a loop with a literal length into shuffles.
    macro_rules! by_length {
        ($($length:literal)*) => {
            match length {
                $($length => for line in 0..count {
                    for at in 0..$length {
                        let run = apart.wrapping_offset(at as isize * pitch as isize).cast::<f32>();
                        // SAFETY: the caller's promise.
                        unsafe {
                            let places = (mixed.cast::<f32>().add(line * $length + at), run.add(line));
                            let (from, to) = if DEALS { places } else { (places.1, places.0) };
                            to.write_unaligned(from.read_unaligned());
                        }
                    }
                },)*
                _ => unreachable!("the line is too long"),
            }
        };
    }
    by_length!(2 3 4 5 6 7 8)
}

/// # Safety
/// The source and the target must each have `count` adjacent elements, and the CPU must be able to run `V`.
#[inline(always)]
unsafe fn convert<V: Vector>(data: [*mut u8; 2], dtypes: [DType; 2], count: i64) {
    let [from, to] = [0, 1]
        .map(|side| View::<Any, 1>::new(data[side], dtypes[side], [dtypes[side].bytes() as i64]));
    for (at, lanes) in vectors::<V>(0, count) {
        // SAFETY: the caller's promise.
        unsafe { to.row([at], 0, lanes).store(from.row([at], 0, lanes).load::<V>()) };
    }
}
