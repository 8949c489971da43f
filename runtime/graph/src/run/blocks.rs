//! Runs a chain. Each thread takes all its links through one block of elements before the next.

use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use opsmith_core::Caller;
use smallvec::SmallVec;

use super::chain::{Chain, Link, Source};
use super::{Binding, Context, RowCall};
use crate::copy::Copier;
use crate::memory::Pool;
use crate::tensor::{Dims, row_major};
use crate::{Error, Result, Tensor, Value};

/// The most that a block of one tensor takes, so that a few stay in the first-level cache.
const BLOCK_BYTES: usize = 4 << 10;
/// The same, in a chain that has to hide the start-up of the stage driver.
const DRIVEN_BLOCK_BYTES: usize = 16 << 10;
/// A thread takes adjacent blocks of about this size in all at a time.
const TURN_BYTES: usize = 128 << 10;
/// The elements, over all links, that repay one more thread.
const THREAD_WORK: i64 = 1 << 18;

/// How the chain's shape is cut up. Every block is a run of a row-major result.
struct Grid {
    /// The axes that blocks are counted along. The last is the one that is cut.
    counts: Dims,
    /// A whole block's shape, and the last one's along the axis that is cut.
    shapes: [Dims; 2],
    /// The inputs, and then the results.
    places: Vec<Place>,
    /// The places that move from block to block, and so are not in cache beforehand.
    moving: Vec<usize>,
    scratch_bytes: usize,
    blocks_in_turn: i64,
}

/// Where a tensor's blocks lie.
struct Place {
    /// The first block. With no buffer, the offset of a result is one into a thread's scratch.
    first: Tensor,
    is_scratch: bool,
    /// From one block to the next, along each of [`Grid::counts`].
    steps: Dims,
}

/// A link, for blocks of one shape.
enum Kernel {
    Rows(RowCall),
    Call(Box<Binding>),
    Cast(Copier),
}

/// With the places of its tensor arguments, and of its first result.
type Placed = (Kernel, SmallVec<[usize; 4]>);

/// Blocks are already shared out.
struct Serial;

impl Caller for Serial {
    fn threads(&mut self) -> usize {
        1
    }
}

pub(super) fn run(chain: &Chain, context: &mut Context) -> Result<()> {
    context.host.begin_long_work();
    let grid = Grid::new(chain, context.pool)?;
    let work = chain.results[0].count().saturating_mul(chain.links.len() as i64);
    let threads = context.host.threads().min((work / THREAD_WORK).max(1) as usize);
    let scratch = context.pool.take(grid.scratch_bytes * threads)?;

    let (next, failures) = (AtomicI64::new(0), Mutex::new(Vec::new()));
    context.host.run_workers(threads, &|worker| {
        let scratch = scratch.data().wrapping_add(worker * grid.scratch_bytes);
        if let Some(failure) = grid.work(chain, &next, scratch) {
            failures.lock().expect("no worker panics").push(failure);
        }
    });
    let failures = failures.into_inner().expect("no worker panics");
    match failures.into_iter().min_by_key(|&(link, block, _)| (link, block)) {
        Some((link, _, error)) => Err(error.at(chain.links[link].tag)),
        None => Ok(()),
    }
}

impl Grid {
    fn new(chain: &Chain, pool: &mut Pool) -> Result<Self> {
        let tensors = || chain.inputs.iter().chain(&chain.results);
        let widest = tensors().map(|it| it.dtype.bytes()).max().unwrap_or(1);
        let is_driven = chain.links.iter().any(|link| link.op.is_some() && link.rows.is_none());
        let block_bytes = if is_driven { DRIVEN_BLOCK_BYTES } else { BLOCK_BYTES };
        let most = (block_bytes / widest) as i64;
        let (shape, axes) = merged_axes(&chain.results[0].shape, &chain.inputs);
        let (mut cut, mut inner) = (shape.len() - 1, 1);
        while cut > 0 && inner * shape[cut] <= most {
            (cut, inner) = (cut - 1, inner * shape[cut]);
        }
        let rows = (most / inner).min(shape[cut]);
        let mut counts = Dims::from_slice(&shape[..=cut]);
        counts[cut] = (shape[cut] - 1) / rows + 1;
        let shapes = [rows, shape[cut] - (counts[cut] - 1) * rows].map(|rows| {
            Dims::from_iter([rows].into_iter().chain(shape[cut + 1..].iter().copied()))
        });

        let mut places = Vec::new();
        for tensor in tensors() {
            let mut steps: Dims = axes.iter().map(|&axis| tensor.strides[axis]).collect();
            let mut first = tensor.view(shapes[0].clone(), Dims::from_slice(&steps[cut..]));
            steps.truncate(cut + 1);
            steps[cut] *= rows;
            // The driver is quickest on dense arguments, so what all blocks share is written out once.
            if is_driven && steps.iter().all(|&step| step == 0) {
                first = first.converted(pool, first.dtype)?;
            }
            let is_scratch = tensor.is_pending();
            if is_scratch {
                first.strides = row_major(&first.shape, first.dtype.bytes() as i64);
            }
            places.push(Place { first, is_scratch, steps });
        }
        let scratch_bytes = assign_scratch(chain, &mut places[chain.inputs.len()..], block_bytes);
        let blocks_in_turn = (TURN_BYTES / block_bytes) as i64;
        let moves = |place: &Place| !place.is_scratch && place.steps.iter().any(|&step| step != 0);
        let moving = (0..places.len()).filter(|&place| moves(&places[place])).collect();
        Ok(Self { counts, shapes, places, moving, scratch_bytes, blocks_in_turn })
    }

    /// Takes blocks until none is left. It gives the earliest link that failed, and where. A plain
    /// run would report that one, so the links before it go on after a failure.
    fn work(
        &self,
        chain: &Chain,
        next: &AtomicI64,
        scratch: *mut u8,
    ) -> Option<(usize, i64, Error)> {
        let total: i64 = self.counts.iter().product();
        let mut kernels: Vec<[Option<Placed>; 2]> =
            chain.links.iter().map(|_| [None, None]).collect();
        let start = |Place { first, is_scratch, .. }: &Place| match is_scratch {
            true => scratch.wrapping_offset(first.offset as isize),
            false => first.data(),
        };
        let (mut pointers, mut failure) = (Vec::from_iter(self.places.iter().map(start)), None);
        let turns = std::iter::repeat_with(|| next.fetch_add(self.blocks_in_turn, Relaxed));
        let blocks = turns.flat_map(|first| first..first + self.blocks_in_turn);
        for block in blocks.take_while(|&block| block < total) {
            let is_last = self.locate(block, &mut pointers);
            let which = usize::from(is_last && self.shapes[0][0] != self.shapes[1][0]);
            let failed = kernels.iter_mut().enumerate().find_map(|(position, kernels)| {
                let link = &chain.links[position];
                // Each link fetches the next block of one place, so memory works while they compute.
                let ahead = self.moving.get(position).map_or(scratch, |&place| {
                    let step = self.places[place].steps[self.counts.len() - 1];
                    pointers[place].wrapping_offset(step as isize)
                });
                let kernel = &mut kernels[which];
                let outcome = self.run_link(chain, link, which, kernel, &pointers, ahead);
                outcome.err().map(|error| (position, block, error))
            });
            if let Some((position, ..)) = failed {
                kernels.truncate(position);
                failure = failed;
            }
        }
        failure
    }

    /// Moves `pointers` to a block. It tells whether that is the last along the axis that is cut.
    fn locate(&self, mut block: i64, pointers: &mut [*mut u8]) -> bool {
        self.moving.iter().for_each(|&place| pointers[place] = self.places[place].first.data());
        let mut is_last = None;
        for (axis, &count) in self.counts.iter().enumerate().rev() {
            let position = block % count;
            block /= count;
            is_last.get_or_insert(position + 1 == count);
            for &place in &self.moving {
                let offset = position * self.places[place].steps[axis];
                pointers[place] = pointers[place].wrapping_offset(offset as isize);
            }
        }
        is_last == Some(true)
    }

    #[inline]
    fn run_link(
        &self,
        chain: &Chain,
        link: &Link,
        which: usize,
        kernel: &mut Option<Placed>,
        pointers: &[*mut u8],
        ahead: *mut u8,
    ) -> Result<()> {
        let kernel = match kernel {
            Some(kernel) => kernel,
            None => {
                let args = link.args.iter().filter_map(|source| place_of(chain, source));
                let places = args.chain([chain.inputs.len() + link.results.start]).collect();
                kernel.insert((self.kernel(chain, link, &self.shapes[which])?, places))
            }
        };
        let (kernel, places) = kernel;
        let all = places.iter().map(|&place| pointers[place]);
        let mut args = all.clone().map(<*mut u8>::cast_const);
        let results = &pointers[chain.inputs.len()..][link.results.clone()];
        // SAFETY: the pointers are to one block of each place, whose layouts the kernel was made for.
        // No other thread has this block or this scratch, and a link's results are not its arguments.
        unsafe {
            match kernel {
                Kernel::Rows(call) => call.launch(all, ahead),
                Kernel::Call(binding) => return binding.launch(args, results, &mut Serial),
                Kernel::Cast(copier) => {
                    copier.run(results[0], args.next().expect("a cast has one"))
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn kernel(&self, chain: &Chain, link: &Link, shape: &Dims) -> Result<Kernel> {
        let layout =
            |place: usize| Tensor { shape: shape.clone(), ..self.places[place].first.layout() };
        let arg = |source: &Source| match (source, place_of(chain, source)) {
            (Source::Constant(value), _) => value.clone(),
            (_, place) => place.map_or(Value::None, |place| layout(place).into()),
        };
        let args: SmallVec<[Value; 4]> = link.args.iter().map(arg).collect();
        let args: SmallVec<[&Value; 4]> = args.iter().collect();
        let result = layout(chain.inputs.len() + link.results.start);
        let Some(op) = link.op else {
            return Ok(Kernel::Cast(Copier::new(shape, result.side(), args[0].tensor()?.side())));
        };
        match link.rows.and_then(|(rows, compute)| RowCall::new(rows, compute, &args, &result)) {
            Some(call) => Ok(Kernel::Rows(call)),
            None => Binding::new(op, &args, link.weak).map(Kernel::Call),
        }
    }
}

#[inline]
fn place_of(chain: &Chain, source: &Source) -> Option<usize> {
    match *source {
        Source::Input(position) => Some(position),
        Source::Result(position) => Some(chain.inputs.len() + position),
        Source::Constant(_) => None,
    }
}

/// Merges the axes along which every input runs on evenly. It gives their lengths, and for each the
/// axis whose strides it has. The shape must have several elements.
fn merged_axes(shape: &[i64], inputs: &[Tensor]) -> (Dims, Vec<usize>) {
    let (mut lengths, mut axes) = (Dims::new(), Vec::<usize>::new());
    for (axis, &length) in shape.iter().enumerate().filter(|axis| *axis.1 != 1) {
        let continues = |outer: &mut usize| {
            inputs.iter().all(|it| it.strides[axis].wrapping_mul(length) == it.strides[*outer])
        };
        let outer = axes.pop_if(continues).and_then(|_| lengths.pop());
        lengths.push(outer.unwrap_or(1) * length);
        axes.push(axis);
    }
    (lengths, axes)
}

/// Gives each result that nothing outside reads a block of scratch, until its last use. It gives the
/// size of all that scratch.
fn assign_scratch(chain: &Chain, results: &mut [Place], block_bytes: usize) -> usize {
    let mut last_use = vec![0; results.len()];
    for (position, link) in chain.links.iter().enumerate() {
        last_use[link.results.clone()].fill(position);
        for source in &link.args {
            if let &Source::Result(result) = source {
                last_use[result] = position;
            }
        }
    }
    let (mut free, mut bytes) = (Vec::new(), 0);
    for (position, link) in chain.links.iter().enumerate() {
        for place in results[link.results.clone()].iter_mut().filter(|place| place.is_scratch) {
            place.first.offset = free.pop().unwrap_or_else(|| {
                bytes += block_bytes;
                (bytes - block_bytes) as i64
            });
        }
        let done = results.iter().zip(&last_use).filter(|it| it.0.is_scratch && *it.1 == position);
        free.extend(done.map(|(place, _)| place.first.offset));
    }
    bytes
}
