//! Gives each of a call's tensors its memory on the device.
//!
//! Three kinds of return are written to scratch first, and moved at the end: one that adds up over
//! the axes that its argument was broadcast along, one that cannot go straight over its `inplace`
//! argument, and any destination that another argument overlaps.

use super::{Batch, Inputs, Launcher, Outcome, Queue, Temp, View};
use crate::abi::cuda::Residence;
use crate::abi::{DType, Fault, FaultKind, Tensor, Text};
use crate::driver::{Kind, Port, shape_and_strides};

pub struct Memory<'a> {
    launcher: &'a Launcher,
    inputs: Inputs<'a>,
    measures: Vec<u64>,
    batch: Batch,
    /// By slot, with the merged batch axes. A temporary has none until a kernel needs it.
    views: Vec<Option<View>>,
    detours: Vec<Detour>,
}

/// The arguments of the transfer that completes a return.
struct Detour {
    shape: Vec<i64>,
    from: View,
    target: Vec<i64>,
    to: View,
}

impl<'a> Memory<'a> {
    pub fn new(launcher: &'a Launcher, inputs: Inputs<'a>, queue: &Queue) -> Outcome<Self> {
        let measures = (launcher.measure)(&inputs)?;
        let (batch_shape, mut views, mut detours) = (inputs.batch_shape(), Vec::new(), Vec::new());
        let rank = |slot| match launcher.axes(slot) {
            (true, core) => batch_shape.len() + core,
            (false, core) => core,
        };
        for (arg, port) in launcher.args.iter().enumerate() {
            let tensor = if matches!(port, Port::Attribute) { None } else { inputs.tensor(arg) };
            let view = tensor.map(|tensor| argument(launcher, arg, tensor, rank(arg), queue));
            views.push(view.transpose()?);
        }
        for output in 0..launcher.returns.len() {
            let slot = launcher.args.len() + output;
            let Some(tensor) = inputs.output(output) else {
                views.push(None);
                continue;
            };
            let (to, own) = (View::of(tensor, rank(slot)), shape_and_strides(tensor).0);
            let target = [&vec![1; rank(slot) - own.len()], own].concat();
            let (is_batched, core) = launcher.axes(slot);
            let shape =
                [if is_batched { batch_shape } else { &[] }, &own[own.len() - core..]].concat();
            let is_unsafe = inputs.is_in_place(output)
                && (queue.device().overlaps || launcher.overwrites >> output & 1 == 0);
            if shape == target && !is_unsafe {
                views.push(Some(to));
                continue;
            }
            let dtype = if shape == target { to.dtype } else { wide(to.dtype, inputs.compute()) };
            let (from, _) = View::scratch(queue, &shape, dtype)?;
            views.push(Some(from.clone()));
            detours.push(Detour { shape, from, target, to });
        }

        let is_batched = |slot: usize| launcher.axes(slot).0;
        let batched = views.iter().enumerate().filter(|&(slot, _)| is_batched(slot));
        let batch = Batch::merge(batch_shape, batched.filter_map(|(_, view)| view.as_ref()));
        for (_, view) in views.iter_mut().enumerate().filter(|&(slot, _)| is_batched(slot)) {
            view.iter_mut().for_each(|view| batch.apply(view));
        }
        views.resize(views.len() + launcher.temps.len(), None);
        Ok(Self { launcher, inputs, measures, batch, views, detours })
    }

    pub fn finish(self, queue: &Queue) -> Outcome {
        let transfer = |it: &Detour| queue.transfer(&it.shape, &it.from, &it.target, &it.to);
        self.detours.iter().try_for_each(transfer)
    }

    pub fn compute(&self) -> DType {
        self.inputs.compute()
    }

    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    pub fn measure(&self, position: usize) -> u64 {
        self.measures[position]
    }

    /// A measure that counts something, and so is 0 if it is negative.
    pub fn count(&self, position: usize) -> u64 {
        (self.measures[position] as i64).max(0) as u64
    }

    pub fn view(&self, slot: usize) -> Option<&View> {
        self.views[slot].as_ref()
    }

    /// A tensor that the call lacks gets the dtype that it has in the usual call most like this one.
    pub fn dtype(&self, slot: usize) -> DType {
        if let Some(temp) = self.launcher.temp(slot) {
            return temp.kind.dtype(self.compute());
        }
        self.view(slot).map(|view| view.dtype).unwrap_or_else(|| {
            let agrees = |usual: &&&[DType]| {
                let pairs = self.views.iter().zip(&usual[1..]);
                pairs
                    .filter(|(view, dtype)| view.as_ref().is_some_and(|it| it.dtype == **dtype))
                    .count()
            };
            self.launcher.usual.iter().max_by_key(agrees).expect("there is a usual call")[1 + slot]
        })
    }

    /// Whether a temporary lies in the memory of the return that it would be copied to.
    pub fn is_its_return(&self, slot: usize) -> bool {
        self.launcher.temp(slot).and_then(|temp| self.return_for(temp)).is_some()
    }

    fn return_for(&self, temp: &Temp) -> Option<&View> {
        let output = temp.becomes.filter(|&output| !self.inputs.is_in_place(output))?;
        let view = self.view(self.launcher.args.len() + output)?;
        (view.dtype == temp.kind.dtype(self.compute())).then_some(view)
    }

    /// Gives memory to a temporary that has none yet.
    pub fn provide(&mut self, slot: usize, queue: &Queue) -> Outcome {
        let Some(temp) = self.launcher.temp(slot).filter(|_| self.views[slot].is_none()) else {
            return Ok(());
        };
        if self.measure(temp.exists) == 0 {
            return Ok(());
        }
        let leading = if temp.batched { &self.batch.lengths[..] } else { &[] };
        let core = temp.shape.iter().map(|&axis| self.count(axis) as i64);
        let shape: Vec<i64> = leading.iter().copied().chain(core).collect();
        let dtype = temp.kind.dtype(self.compute());
        let (view, bytes) = match self.return_for(temp) {
            Some(view) => (view.clone(), shape.iter().product::<i64>() as usize * dtype.bytes()),
            None => {
                // The axes of its innermost subscript go last.
                let first = match (temp.batched, temp.innermost) {
                    (true, 0) => 0..leading.len(),
                    (true, axis) => leading.len() + axis - 1..leading.len() + axis,
                    (false, axis) => axis..shape.len().min(axis + 1),
                };
                let order: Vec<usize> = (0..shape.len())
                    .filter(|axis| !first.contains(axis))
                    .chain(first.clone())
                    .collect();
                let stored: Vec<i64> = order.iter().map(|&axis| shape[axis]).collect();
                let (mut view, bytes) = View::scratch(queue, &stored, dtype)?;
                let strides = view.strides.clone();
                order.iter().zip(strides).for_each(|(&axis, stride)| view.strides[axis] = stride);
                (view, bytes)
            }
        };
        if temp.zeroed {
            queue.zero(view.address, bytes)?;
        }
        self.views[slot] = Some(view);
        Ok(())
    }
}

/// The dtype in which elements of `dtype` are added up.
fn wide(dtype: DType, compute: DType) -> DType {
    if dtype.is_float() { compute } else { Kind::Int.dtype(compute) }
}

fn argument(
    launcher: &Launcher,
    arg: usize,
    tensor: &Tensor,
    rank: usize,
    queue: &Queue,
) -> Outcome<View> {
    let mut view = View::of(tensor, rank);
    if launcher.unfolding.is_some_and(|unfolding| arg >= unfolding.args) {
        return Ok(view);
    }
    // SAFETY: the caller gave this argument.
    match unsafe { queue.residence(arg) } {
        Residence::Device => {}
        Residence::Numbers => {
            let elements: i64 = shape_and_strides(tensor).0.iter().product();
            if elements > 0 {
                let length = elements as usize * tensor.dtype.bytes();
                // SAFETY: Python numbers are row-major, in the host's memory.
                view.address =
                    queue.upload(unsafe { core::slice::from_raw_parts(tensor.data, length) })?;
            }
        }
        Residence::Host => {
            if let Some(&(_, problem)) = launcher.needed_on_device.iter().find(|it| it.0 == arg) {
                return Err(Fault {
                    message: Text::new(problem),
                    ..Fault::new(FaultKind::BadType)
                });
            }
        }
    }
    Ok(view)
}
