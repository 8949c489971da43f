//! Collects large elementwise nodes of one shape, so that they can run together, block by block.
//!
//! A result is a pending tensor until then. It gets memory of its own only if something outside the
//! chain still holds it.

use std::cmp::Reverse;
use std::sync::Arc;

use opsmith_core::Op;
use opsmith_rows::RowKernel;
use opsmith_signature::{DType, Element};
use smallvec::SmallVec;

use super::{Args, Binding, Context, blocks};
use crate::memory::Buffer;
use crate::nodes::views::{broadcast, transpose};
use crate::{Result, Tensor, Value};

/// It bounds the work between two looks at the clock, and the search for a result.
const MOST_LINKS: usize = 64;

#[derive(Default)]
pub(super) struct Chain {
    pub links: Vec<Link>,
    /// What the links read from outside, broadcast to the chain's shape.
    pub inputs: Vec<Tensor>,
    /// What they give, in order.
    pub results: Vec<Tensor>,
    /// The axes, from the outermost in the results' memory. A transposed input is so read in order.
    order: Axes,
}

type Axes = SmallVec<[usize; 8]>;

pub(super) struct Link {
    /// None for a cast.
    pub op: Option<&'static Op>,
    /// With the compute type.
    pub rows: Option<(&'static RowKernel, DType)>,
    pub args: SmallVec<[Source; 3]>,
    /// A bit for each argument that stands for a number.
    pub weak: u64,
    pub results: std::ops::Range<usize>,
    pub tag: Option<u64>,
}

pub(super) enum Source {
    Input(usize),
    Result(usize),
    /// An attribute, or a number that a row kernel repeats.
    Constant(Value),
}

impl Chain {
    /// Smaller tensors stay in cache anyway.
    pub const FEWEST_ELEMENTS: i64 = 1 << 15;

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    #[inline]
    pub fn run(&mut self, context: &mut Context) -> Result<()> {
        if self.is_empty() { Ok(()) } else { std::mem::take(self).finish(context) }
    }

    /// Reads a condition, which may be a view of a result.
    pub fn is_true(&mut self, context: &mut Context, condition: &Value) -> Result<bool> {
        if condition.is_pending() {
            self.run(context)?;
        }
        condition.is_true()
    }

    pub fn push_call(
        &mut self,
        context: &mut Context,
        binding: &Binding,
        rows: Option<&'static RowKernel>,
        args: &Args,
        outs: &mut [Value],
        tag: Option<u64>,
    ) -> Result<()> {
        let signature = binding.op.signature();
        let shape = &binding.results[0].as_ref().expect("the call has elements").shape;
        self.make_room(context, shape, args.iter().filter_map(|arg| arg.as_tensor()))?;
        let (mut sources, mut weak) = (SmallVec::new(), 0);
        for (position, (param, bound)) in signature.args.iter().zip(&binding.args).enumerate() {
            sources.push(match (param.tensor(), args[position]) {
                (Some(_), Value::Tensor(tensor)) => self.source(tensor, shape)?,
                (Some(_), number) if rows.is_some() => Source::Constant(number.clone()),
                (Some(ty), &Value::Number(number)) => {
                    let dtype = match ty.element {
                        element if signature.is_float(element) => binding.compute,
                        Element::Fixed(DType::Bool) => DType::Bool,
                        _ => DType::Int64,
                    };
                    weak |= 1 << position;
                    self.source(&Tensor::scalar(context.pool, dtype, number)?, shape)?
                }
                _ => Source::Constant(bound.clone()),
            });
        }
        let first = self.results.len();
        for (result, out) in binding.results.iter().zip(outs) {
            *out = result.as_ref().map_or(Value::None, |it| self.promise(it.layout()).into());
        }
        let results = first..self.results.len();
        let rows = rows.map(|kernel| (kernel, binding.compute));
        self.links.push(Link { op: Some(binding.op), rows, args: sources, weak, results, tag });
        Ok(())
    }

    pub fn push_cast(
        &mut self,
        context: &mut Context,
        x: &Tensor,
        dtype: DType,
        tag: Option<u64>,
    ) -> Result<Tensor> {
        self.make_room(context, &x.shape, [x].into_iter())?;
        let args = SmallVec::from_iter([self.source(x, &x.shape)?]);
        let first = self.results.len();
        let result = self.promise(Tensor::unplaced(dtype, &x.shape)?);
        self.links.push(Link {
            op: None,
            rows: None,
            args,
            weak: 0,
            results: first..first + 1,
            tag,
        });
        Ok(result)
    }

    /// Runs the chain unless a node of this shape, with these arguments, can join it.
    fn make_room<'a>(
        &mut self,
        context: &mut Context,
        shape: &[i64],
        mut args: impl Iterator<Item = &'a Tensor> + Clone,
    ) -> Result<()> {
        let joins = self.links.len() < MOST_LINKS
            && self.results.first().is_none_or(|result| result.shape[..] == *shape)
            && args.clone().all(|arg| !arg.is_pending() || self.position_of(arg).is_some());
        if !joins {
            self.run(context)?;
        }
        if self.is_empty() {
            self.order = (0..shape.len()).collect();
            let is_whole = |arg: &&Tensor| {
                arg.shape[..] == *shape && arg.axes().all(|(length, step)| length == 1 || step != 0)
            };
            if let Some(lead) = args.find(is_whole) {
                self.order.sort_by_key(|&axis| Reverse(lead.strides[axis].unsigned_abs()));
            }
        }
        Ok(())
    }

    /// A view of a result is not that result.
    fn position_of(&self, tensor: &Tensor) -> Option<usize> {
        self.results.iter().rposition(|it| it.shares_buffer(tensor) && it.has_layout_of(tensor))
    }

    fn source(&mut self, tensor: &Tensor, shape: &[i64]) -> Result<Source> {
        if let Some(position) = self.position_of(tensor) {
            return Ok(Source::Result(position));
        }
        self.inputs.push(broadcast(tensor, shape)?);
        Ok(Source::Input(self.inputs.len() - 1))
    }

    fn promise(&mut self, mut layout: Tensor) -> Tensor {
        let mut next = layout.dtype.bytes() as i64;
        for &axis in self.order.iter().rev() {
            (layout.strides[axis], next) = (next, next * layout.shape[axis]);
        }
        layout.buffer = Some(Arc::new(Buffer::pending(layout.bytes())));
        self.results.push(layout.clone());
        layout
    }

    #[inline(never)]
    fn finish(mut self, context: &mut Context) -> Result<()> {
        for tensor in self.inputs.iter_mut().chain(&mut self.results) {
            *tensor = transpose(tensor, &self.order)?;
        }
        for link in &self.links {
            let buffers = self.results[link.results.clone()].iter().flat_map(|it| &it.buffer);
            for buffer in buffers.filter(|buffer| Arc::strong_count(buffer) > 1) {
                context.pool.fill(buffer).map_err(|error| error.at(link.tag))?;
            }
        }
        blocks::run(&self, context)?;
        let buffers = self.inputs.into_iter().filter_map(|input| input.buffer);
        buffers.for_each(|buffer| context.pool.give(buffer));
        Ok(())
    }
}
