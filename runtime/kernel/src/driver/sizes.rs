//! What a kernel makes of one call's sizes, and whether its form for short rows would do better.

use super::arena::Arena;
use super::batch::{self, Batch};
use super::checks::Postponed;
use super::frame::Extent;
use super::launch::WIDEST_VECTOR;
use super::variants::usable_isa;
use super::{Frame, Kernel, Measures, ShortRows, Stage, Temp, transpose};
use crate::abi::{Call, DType, Fault, Isa};

/// Tests want both forms of a kernel at all sizes, so there a call's lengths choose one by their parity.
const ALTERNATES: bool = cfg!(feature = "split-everything");
/// Fewer short rows leave most lanes idle, and do not repay the packing.
const FEWEST_SHORT_ROWS: i64 = if ALTERNATES { 2 } else { 16 };
/// The estimates are rough, so the usual form keeps a call unless the other is this much cheaper.
const CLEAR_GAIN: f64 = 0.8;

pub(super) struct Sizes<'a> {
    pub kernel: &'a Kernel,
    /// The core axes of all temporaries, one after another.
    pub axes: &'a mut [i64],
    pub extents: &'a [Extent],
    pub row_work: f64,
    pub call_work: f64,
    pub tile_stages: usize,
    pub across_rows: bool,
    /// The slots that the kernel wants as float32, with their rows side by side.
    pub packed: &'a [usize],
}

impl<'a> Sizes<'a> {
    #[inline(always)]
    pub fn of(
        kernel: &'a Kernel,
        call: &Call,
        batch: &Batch,
        arena: &Arena<'a>,
    ) -> Result<Self, Fault> {
        let (usual, offer) = Self::measure(kernel, call, batch, arena)?;
        if let Some(short) = offer
            && batch.row_count() >= FEWEST_SHORT_ROWS
            && let Some(better) = usual.for_short_rows(short, call, batch, arena)?
        {
            return Ok(better);
        }
        Ok(usual)
    }

    /// The stages that the call needs.
    pub fn stages(&self) -> impl Iterator<Item = &'a Stage> {
        let stages = self.kernel.stages.iter().zip(self.extents);
        stages.filter_map(|(stage, extent)| extent.enabled.then_some(stage))
    }

    #[inline(always)]
    fn measure(
        kernel: &'a Kernel,
        call: &Call,
        batch: &Batch,
        arena: &Arena<'a>,
    ) -> Result<(Self, Option<&'static ShortRows>), Fault> {
        let axes = arena.filled(kernel.temps.iter().map(Temp::core_rank).sum(), 0)?;
        let extents = arena.filled(kernel.stages.len(), Extent::default())?;
        let postponed = Postponed::default();
        let frame = Frame::new(call, &[], batch.row_count(), None, &postponed);
        let mut measures =
            Measures { axes: axes.iter_mut(), stages: extents.iter_mut(), offer: None };
        frame.explain((kernel.measure)(&frame, &mut measures))?;
        let offer = measures.offer;

        let (mut row_work, mut call_work, mut tile_stages, mut across_rows) = (0.0, 0.0, 0, false);
        let enabled = kernel.stages.iter().zip(&*extents).filter(|(_, extent)| extent.enabled);
        for (stage, extent) in enabled {
            *(if stage.per_tile { &mut row_work } else { &mut call_work }) += extent.work;
            tile_stages += usize::from(stage.per_tile);
            across_rows |= stage.across_rows;
        }
        let packed = &[];
        let sizes =
            Self { kernel, axes, extents, row_work, call_work, tile_stages, across_rows, packed };
        Ok((sizes, offer))
    }

    #[inline(never)]
    fn for_short_rows(
        &self,
        short: &'static ShortRows,
        call: &Call,
        batch: &Batch,
        arena: &Arena<'a>,
    ) -> Result<Option<Self>, Fault> {
        if call.compute != DType::Float32 || usable_isa(call.isa) == Isa::Portable {
            return Ok(None);
        }
        let (mut packing, mut longest) = (0.0, 0);
        for (_, tensor) in
            short.packed.iter().filter_map(|&it| batch::tensor(self.kernel, call, it))
        {
            match batch::shape_and_strides(tensor).0.last() {
                Some(&length) if length <= WIDEST_VECTOR && transpose::converts(tensor.dtype) => {
                    packing += transpose::work_per_line(length);
                    longest = length.max(longest);
                }
                _ => return Ok(None),
            }
        }
        let sizes = Self::measure(short.kernel, call, batch, arena)?.0;
        let rows = batch.row_count() as f64;
        let lanes = (rows / WIDEST_VECTOR as f64).ceil() * WIDEST_VECTOR as f64;
        let row_work = (sizes.row_work + packing) * lanes / rows;
        let is_better = match ALTERNATES {
            true => (longest ^ batch.row_count()) & 1 == 0,
            false => row_work < CLEAR_GAIN * self.row_work,
        };
        Ok(is_better.then_some(Self { row_work, packed: short.packed, ..sizes }))
    }
}
