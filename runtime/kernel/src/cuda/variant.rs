//! What a kernel is compiled for: its compute type, its tensors' dtypes, and how wide its accesses are.
//!
//! No attribute or size is part of that, so few variants are ever needed.

use super::memory::Memory;
use super::{ELEMENTS, Function, GROUP, Kernel, Launcher, MATHS, Outcome, Queue, RANDOM, REPORT};
use super::{Site, Source, TENSOR};
use crate::abi::DType;

/// The most bytes that one instruction moves.
const VECTOR_BYTES: usize = 16;
const WIDEST: usize = 8;
/// As in tensor.cuh.
const ANY: u8 = 15;
const PACKED: u8 = 16;
/// The batch axes that a general variant has room for.
const GENERAL_BATCH_RANK: usize = 4;

#[derive(Clone, PartialEq, Eq)]
pub struct Variant {
    compute: DType,
    pub width: usize,
    /// Whether a loop may end inside a pack.
    is_ragged: bool,
    pub batch_rank: usize,
    /// One for each of the kernel's tensors.
    layouts: Vec<u8>,
}

impl Variant {
    /// The best variant for a call that there is a cubin or a compiler for.
    pub fn choose(
        launcher: &Launcher,
        number: usize,
        memory: &Memory,
        queue: &Queue,
    ) -> Outcome<(Self, Function)> {
        let (kernel, compute) = (&launcher.kernels[number], memory.compute());
        let packed_loops =
            if kernel.packs_points { &kernel.grid[kernel.grid.len() - 1..] } else { kernel.lanes };
        let lengths = || packed_loops.iter().map(|&length| memory.count(length));
        let length = lengths().max().unwrap_or(0);
        let views = || kernel.tensors.iter().filter_map(|&slot| memory.view(slot));
        let batch_rank = match kernel.tensors.iter().any(|&slot| launcher.axes(slot).0) {
            true => memory.batch().lengths.len().next_power_of_two(),
            false => 1,
        };
        if views().all(|view| view.is_aligned(view.dtype.bytes(), None)) {
            let is_packed = |site: &Site, width: usize| {
                // A pack of rows must end within the last batch axis.
                let ends_within = match memory.batch().lengths[..] {
                    [_, .., last] if kernel.packs_rows => last % width as i64 == 0,
                    _ => true,
                };
                ends_within && length >= width as u64 && can_pack(launcher, memory, site, width)
            };
            let dtype = |slot| memory.dtype(slot);
            let mut variant = Self::typed(kernel, compute, batch_rank, dtype, is_packed);
            variant.is_ragged |= lengths().any(|length| length % variant.width as u64 != 0);
            let source = || variant.source(launcher, number);
            if let Some(function) = queue.optional_function(&variant.key(kernel), source)? {
                return Ok((variant, function));
            }
        }
        let variant = Self::general(launcher, kernel, compute, batch_rank);
        let function = queue.function(&variant.key(kernel), || variant.source(launcher, number))?;
        Ok((variant, function))
    }

    pub fn is_general(&self) -> bool {
        self.layouts.contains(&ANY)
    }

    fn typed(
        kernel: &Kernel,
        compute: DType,
        batch_rank: usize,
        dtype: impl Fn(usize) -> DType,
        is_packed: impl Fn(&Site, usize) -> bool,
    ) -> Self {
        let is_wide = |dtype: &DType| dtype.bytes() > 1;
        let narrowest = kernel.sites.iter().map(|site| dtype(site.slot)).filter(is_wide);
        let width = narrowest.map(|dtype| VECTOR_BYTES / dtype.bytes()).max().unwrap_or(WIDEST);
        let packs = |slot| {
            let mut sites = kernel.sites.iter().filter(|site| site.slot == slot).peekable();
            sites.peek().is_some() && sites.all(|site| is_packed(site, width))
        };
        // Stores of single elements, a pack apart from thread to thread, would waste most of each sector.
        let has_packs = kernel.sites.iter().any(|site| packs(site.slot))
            && kernel.sites.iter().all(|site| !site.is_store || packs(site.slot));
        let layout =
            |&slot: &usize| dtype(slot) as u8 + PACKED * u8::from(has_packs && packs(slot));
        let layouts = kernel.tensors.iter().map(layout).collect();
        let (width, is_ragged) = if has_packs { (width, !kernel.knows_lanes) } else { (1, false) };
        Self { compute, width, is_ragged, batch_rank, layouts }
    }

    /// It serves any dtypes, strides and alignment, slowly.
    fn general(launcher: &Launcher, kernel: &Kernel, compute: DType, batch_rank: usize) -> Self {
        let layout =
            |&slot: &usize| launcher.temp(slot).map_or(ANY, |it| it.kind.dtype(compute) as u8);
        let layouts = kernel.tensors.iter().map(layout).collect();
        Self {
            compute,
            width: 1,
            is_ragged: false,
            batch_rank: batch_rank.max(GENERAL_BATCH_RANK),
            layouts,
        }
    }

    fn key(&self, kernel: &Kernel) -> Vec<u64> {
        let head = [
            (&raw const *kernel).addr(),
            self.compute as usize,
            self.width,
            self.is_ragged.into(),
            self.batch_rank,
        ];
        let packed = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        head.map(|word| word as u64).into_iter().chain(self.layouts.chunks(8).map(packed)).collect()
    }

    fn source(&self, launcher: &Launcher, number: usize) -> Source {
        let Self { width, is_ragged, batch_rank, .. } = self;
        let real = if self.compute == DType::Float64 { "double" } else { "float" };
        let layouts: String = self.layouts.iter().map(|layout| format!("{layout}, ")).collect();
        let text = format!(
            "#define OPSMITH_KERNEL {number}\n#define OPSMITH_REAL {real}\n\
             #define OPSMITH_WIDTH {width}\n#define OPSMITH_IS_RAGGED {is_ragged}\n\
             #define OPSMITH_BATCH_RANK {batch_rank}\n\
             #define OPSMITH_LAYOUTS {layouts}0\n{ELEMENTS}{REPORT}{MATHS}{RANDOM}{GROUP}{TENSOR}{}",
            launcher.source
        );
        Source { entry: launcher.kernels[number].name.to_owned(), text }
    }
}

/// Whether a site's packs are dense and aligned.
fn can_pack(launcher: &Launcher, memory: &Memory, site: &Site, width: usize) -> bool {
    let (is_batched, lengths) = (launcher.axes(site.slot).0, &memory.batch().lengths);
    let Some(view) = memory.view(site.slot) else { return true };
    let (axis, bytes) =
        (site.axis + if is_batched { lengths.len() - 1 } else { 0 }, view.dtype.bytes());
    view.strides[axis] == bytes as i64
        && view.is_aligned(VECTOR_BYTES.min(width * bytes), Some(axis))
        && site
            .multiples
            .iter()
            .all(|&measure| memory.measure(measure).is_multiple_of(width as u64))
}

/// Each kernel for the usual dense calls, and in general.
pub fn usual_programs(launcher: &Launcher) -> impl Iterator<Item = Source> {
    launcher.kernels.iter().enumerate().flat_map(move |(number, kernel)| {
        let mut variants = Vec::new();
        for usual in launcher.usual {
            let compute = usual[0];
            let dtype = |slot: usize| match launcher.temp(slot) {
                Some(temp) => temp.kind.dtype(compute),
                None => usual[1 + slot],
            };
            let dense = Variant::typed(kernel, compute, 1, dtype, |_, _| true);
            for variant in [dense, Variant::general(launcher, kernel, compute, 1)] {
                if !variants.contains(&variant) {
                    variants.push(variant);
                }
            }
        }
        variants.into_iter().map(move |variant| variant.source(launcher, number))
    })
}
