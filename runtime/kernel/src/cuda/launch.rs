//! Runs an op's steps: for each kernel, its variant, its geometry, its shared memory and its parameter.

use super::geometry::{FOLD_BYTES, Geometry, Spread};
use super::memory::Memory;
use super::variant::Variant;
use super::{Choice, Function, Inputs, Kernel, Launcher, Outcome, Queue, View};
use crate::driver::shape_and_strides;

/// With more for each block, too few blocks would fit on a multiprocessor.
const MOST_SHARED_BYTES: usize = 96 << 10;
/// A thread may take this many turns at a point, even in a launch that leaves the device idle.
const FEW_TURNS: u64 = 32;
/// A share is added up in the compute type, so it must not have many terms.
const MOST_ROWS_IN_A_SHARE: u64 = 64;
/// A single thread's part of a temporary would share its banks with others if it were larger.
const SMALL_LOCAL_BYTES: usize = 32;
/// As in group.cuh.
const WHOLE: u64 = 0;
const PARTIAL: u64 = 1;
const FINISH: u64 = 2;
/// In place of an offset in a slab.
const NOT_ON_CHIP: u64 = u64::MAX;

pub fn launch(launcher: &Launcher, inputs: Inputs, queue: &Queue) -> Outcome {
    if inputs.rows() == 0 {
        return add_up_nothing(launcher, inputs, queue);
    }
    let mut run = Run { launcher, queue, memory: Memory::new(launcher, inputs, queue)? };
    for step in launcher.steps {
        let suits = match step.choice {
            Choice::Always => true,
            Choice::IfRowsFit => run.rows_fit(&launcher.kernels[step.first[0]]),
            Choice::UnlessDeterministic => !queue.device().deterministic,
        };
        let kernels = if suits { step.first } else { step.otherwise };
        kernels.iter().try_for_each(|&number| run.kernel(number))?;
    }
    run.memory.finish(queue)
}

/// An empty batch evaluates nothing, and so raises nothing. Any return that has elements is a sum over it.
fn add_up_nothing(launcher: &Launcher, inputs: Inputs, queue: &Queue) -> Outcome {
    (0..launcher.returns.len()).filter_map(|output| inputs.output(output)).try_for_each(|tensor| {
        let own = shape_and_strides(tensor).0;
        let to = View::of(tensor, 1 + own.len());
        queue.transfer(&[&[0], own].concat(), &to, &[&[1], own].concat(), &to)
    })
}

struct Run<'a> {
    launcher: &'a Launcher,
    queue: &'a Queue<'a>,
    memory: Memory<'a>,
}

/// One group's shared memory.
struct Slab {
    bytes: usize,
    most: usize,
}

impl Slab {
    /// The offset of a new part, if there is room for it.
    fn take(&mut self, bytes: usize) -> u64 {
        if bytes > self.most - self.bytes {
            return NOT_ON_CHIP;
        }
        let offset = self.bytes;
        self.bytes += bytes.next_multiple_of(16);
        offset as u64
    }
}

impl Run<'_> {
    fn spread(&self, kernel: &Kernel, width: u64) -> Spread {
        let mut lengths: Vec<u64> =
            kernel.grid.iter().map(|&axis| self.memory.count(axis)).collect();
        if let Some(last) = lengths.last_mut().filter(|_| kernel.packs_points) {
            *last = last.div_ceil(width);
        }
        Spread {
            points: lengths.into_iter().fold(1, u64::saturating_mul),
            length: kernel.lanes.iter().map(|&lane| self.memory.count(lane)).max().unwrap_or(0),
            width,
            prefers_single_threads: kernel.prefers_single_threads,
        }
    }

    fn empty_slab(&self, geometry: Geometry) -> Slab {
        let for_block =
            MOST_SHARED_BYTES.min(self.queue.device().shared_bytes as usize) - FOLD_BYTES;
        Slab { bytes: 0, most: for_block / geometry.groups_in_block() as usize / 16 * 16 }
    }

    /// Each thread has whole packs of a share, in as many turns as any thread takes.
    fn share_bytes(&self, length: usize, geometry: Geometry, width: u64) -> usize {
        let elements = self.memory.count(length).next_multiple_of(geometry.group * width);
        elements as usize * self.memory.compute().bytes()
    }

    /// It must hold for any variant, since that is chosen later.
    fn rows_fit(&self, kernel: &Kernel) -> bool {
        let fits = |width: u64| {
            let geometry = Geometry::of(self.queue, self.spread(kernel, width), false);
            let mut slab = self.empty_slab(geometry);
            let mut shares =
                kernel.shares.iter().filter(|share| self.memory.view(share.0).is_some());
            shares.all(|share| slab.take(self.share_bytes(share.1, geometry, width)) != NOT_ON_CHIP)
        };
        let Geometry { points, group, .. } =
            Geometry::of(self.queue, self.spread(kernel, 4), false);
        let turns = f64::from_bits(self.memory.measure(kernel.work)) / (4 * group) as f64;
        let is_busy = points.saturating_mul(group) >= self.queue.threads_to_fill() / 4;
        points > 0 && (is_busy || turns <= FEW_TURNS as f64) && [1, 2, 4, 8].into_iter().all(fits)
    }

    fn kernel(&mut self, number: usize) -> Outcome {
        let (kernel, queue) = (&self.launcher.kernels[number], self.queue);
        if self.memory.measure(kernel.enabled) == 0 || self.spread(kernel, 1).points == 0 {
            return Ok(());
        }
        let is_local = |slot| kernel.locals.iter().any(|local| local.slot == slot);
        for &slot in kernel.tensors.iter().filter(|&&slot| !is_local(slot)) {
            self.memory.provide(slot, queue)?;
        }
        if kernel.copies.is_some_and(|slot| self.memory.is_its_return(slot)) {
            return Ok(());
        }
        let (variant, function) = Variant::choose(self.launcher, number, &self.memory, queue)?;
        let width = variant.width as u64;
        let mut spread = self.spread(kernel, width);
        let mut geometry = Geometry::of(queue, spread, false);
        if let Some((_, steps)) = kernel.parted {
            let has_lanes = kernel.lanes.contains(&steps);
            spread.length = if has_lanes { spread.length } else { self.memory.count(steps) };
            if has_lanes {
                geometry = Geometry::of(queue, spread, true);
            } else {
                // The group shares an inner loop, so to the parts it is like one thread.
                let points = spread.points.saturating_mul(geometry.group);
                let spread = Spread { points, width: 1, prefers_single_threads: true, ..spread };
                geometry.parts = Geometry::of(queue, spread, true).parts;
            }
        }
        self.run(kernel, &variant, function, geometry)
    }

    fn run(
        &mut self,
        kernel: &Kernel,
        variant: &Variant,
        function: Function,
        geometry: Geometry,
    ) -> Outcome {
        let (queue, compute) = (self.queue, self.memory.compute());
        let (mut slab, mut extras, mut shares) =
            (self.empty_slab(geometry), Vec::new(), Vec::new());
        let mut blocks = geometry.blocks(queue);
        if kernel.shares.iter().any(|share| self.memory.view(share.0).is_some()) {
            // Each share is written out and read again, so there are only as many as can run at once.
            let groups = (queue.threads_to_fill() / 3 / geometry.group)
                .clamp(1, geometry.points)
                .max(geometry.points.div_ceil(MOST_ROWS_IN_A_SHARE));
            blocks = groups.div_ceil(geometry.groups_in_block());
        }
        for &(slot, length) in kernel.shares {
            if self.memory.view(slot).is_none() {
                extras.extend([0, 0]);
                continue;
            }
            let shape = [blocks * geometry.groups_in_block(), self.memory.count(length)];
            let shape = shape.map(|length| length as i64);
            let (view, _) = View::scratch(queue, &shape, compute)?;
            let bytes = self.share_bytes(length, geometry, variant.width as u64);
            extras.extend([slab.take(bytes), view.address]);
            shares.push((slot, shape, view));
        }
        let on_chip = self.place_locals(kernel, geometry, &mut slab)?;
        extras
            .extend(on_chip.iter().map(|view| view.as_ref().map_or(NOT_ON_CHIP, |it| it.address)));
        for &(slot, length) in kernel.kept {
            let elements =
                self.memory.count(length).next_multiple_of(variant.width as u64) as usize;
            // A single thread's row would share its banks with the others', and stays in the cache anyway.
            let is_kept =
                !variant.is_general() && geometry.group > 1 && self.memory.view(slot).is_some();
            let bytes = elements * self.memory.dtype(slot).bytes();
            extras.push(if is_kept { slab.take(bytes) } else { NOT_ON_CHIP });
        }

        let (reductions, parts) = (kernel.parted.map_or(0, |parted| parted.0), geometry.parts);
        let partials =
            if parts > 1 { 8 * reductions * (parts * geometry.points) as usize } else { 0 };
        let (phase, device) = (if parts > 1 { PARTIAL } else { WHOLE }, queue.device());
        let mut words = vec![geometry.points, parts, phase, queue.allocate(partials)?];
        words.extend([slab.bytes as u64, device.report, device.tag]);
        self.add_inputs(&mut words, kernel, variant, &on_chip);
        words.extend(extras);
        let shared =
            |geometry: Geometry| FOLD_BYTES + slab.bytes * geometry.groups_in_block() as usize;
        queue.launch(function, blocks, geometry.threads(), shared(geometry), &words)?;
        if parts > 1 {
            let last = geometry.finishing(queue);
            words[2] = FINISH;
            queue.launch(function, last.blocks(queue), last.threads(), shared(last), &words)?;
        }
        for (slot, shape, view) in shares {
            let mut to = self.memory.view(slot).expect("it has a share").clone();
            to.strides.insert(0, 0);
            queue.transfer(&shape, &view, &[1, shape[1]], &to)?;
        }
        Ok(())
    }

    /// For each local that fits on chip: a view whose address is its offset in the slab.
    fn place_locals(
        &mut self,
        kernel: &Kernel,
        geometry: Geometry,
        slab: &mut Slab,
    ) -> Outcome<Vec<Option<View>>> {
        let mut views = Vec::new();
        for local in kernel.locals {
            let temp = self.launcher.temp(local.slot).expect("a local is a temporary");
            let leading = if temp.batched { self.memory.batch().lengths.len() } else { 0 };
            let (dtype, mut strides) =
                (self.memory.dtype(local.slot), vec![0; leading + temp.shape.len()]);
            let mut bytes = dtype.bytes();
            for &axis in local.axes.iter().rev() {
                strides[leading + axis] = bytes as i64;
                bytes = bytes.saturating_mul(self.memory.count(temp.shape[axis]) as usize);
            }
            let suits = geometry.group >= 4 || bytes <= SMALL_LOCAL_BYTES;
            let address = if suits { slab.take(bytes) } else { NOT_ON_CHIP };
            if address == NOT_ON_CHIP {
                self.memory.provide(local.slot, self.queue)?;
            }
            views.push((address != NOT_ON_CHIP).then_some(View { address, dtype, strides }));
        }
        Ok(views)
    }

    /// The batch, the measures and the tensors, as the kernel's `Call` has them.
    fn add_inputs(
        &self,
        words: &mut Vec<u64>,
        kernel: &Kernel,
        variant: &Variant,
        on_chip: &[Option<View>],
    ) {
        let (lengths, rank) = (&self.memory.batch().lengths, variant.batch_rank);
        // A kernel that has no batched tensor needs none of the batch's axes.
        let (spare, used) = (rank.saturating_sub(lengths.len()), rank.min(lengths.len()));
        words.extend(
            std::iter::repeat_n(1, spare).chain(lengths[..used].iter().map(|&it| it as u64)),
        );
        words.extend(kernel.measures.iter().map(|&measure| self.memory.measure(measure)));
        for &slot in kernel.tensors {
            let (is_batched, core) = self.launcher.axes(slot);
            let end = words.len() + 2 + (core + if is_batched { rank } else { 0 }).max(1);
            let local = kernel.locals.iter().position(|local| local.slot == slot);
            if let Some(view) = local.and_then(|at| on_chip[at].as_ref()).or(self.memory.view(slot))
            {
                words.extend([view.address, view.dtype as u64]);
                words.extend(std::iter::repeat_n(0, if is_batched { spare } else { 0 }));
                words.extend(view.strides.iter().map(|&stride| stride as u64));
            }
            words.resize(end, 0);
        }
    }
}
