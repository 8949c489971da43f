//! How kernels reach a tensor's elements, whatever its dtype and strides.
//!
//! A [`View`] gives places, and a place is loaded or stored. Finding a place is safe for any index,
//! since addresses wrap. Using it is `unsafe`: each lane that is on must be an element of the tensor.
//! Lanes that are off touch no memory, and load zero.

use core::marker::PhantomData;

use crate::abi::DType;
use crate::simd::{Integer, Lanes, Vector};

#[macro_use]
mod element;
pub(crate) mod block;
mod buffer;
mod cache;
pub(crate) mod general;
pub mod half;
mod place;
pub(crate) mod single;
mod window;

pub use block::Block;
pub(crate) use buffer::Buffer;
pub use buffer::Places;
use cache::Streams;
pub(crate) use cache::prefetch_to_second_level;
pub use cache::{AHEAD, finish_streams};
pub use element::{
    Access, Any, BF16, Bool, Dense, E4M3, E5M2, Element, F16, F32, F64, I8, I16, I32, I64, Mixed,
    U8,
};
pub use place::{At, Line, Row, Scattered};
pub use window::{ReadWindow, WriteWindow};

/// The element of a vector's own lanes.
type Own<V> = <<V as Vector>::Storage as Access>::Element;

#[derive(Clone, Copy)]
pub struct View<A: Access, const RANK: usize> {
    data: *mut u8,
    dtype: DType,
    strides: [i64; RANK],
    streams: Streams,
    access: PhantomData<A>,
}

impl<A: Access, const RANK: usize> View<A, RANK> {
    /// The strides are in bytes.
    #[inline(always)]
    pub fn new(data: *mut u8, dtype: DType, strides: [i64; RANK]) -> Self {
        Self { data, dtype, strides, streams: Streams::NEVER, access: PhantomData }
    }

    /// Whether whole rows are stored past the cache. Other threads see those only after [`finish_streams`].
    #[inline(always)]
    pub fn streaming(self, streams: bool) -> Self {
        Self { streams: if streams { Streams::WHERE_ALIGNED } else { Streams::NEVER }, ..self }
    }

    /// In bytes.
    #[inline(always)]
    pub fn stride(&self, axis: usize) -> i64 {
        self.strides[axis]
    }

    /// In bytes, from the first element of the call's tensor, if that is at address 0.
    #[inline(always)]
    pub fn offset(&self, index: [i64; RANK]) -> i64 {
        self.address(index).addr() as i64
    }

    #[inline(always)]
    pub fn at(&self, index: [i64; RANK]) -> At<A> {
        At { data: self.address(index), dtype: self.dtype, access: PhantomData }
    }

    /// Lane `k` is `k` further along `axis`.
    #[inline(always)]
    pub fn row(&self, index: [i64; RANK], axis: usize, lanes: Lanes) -> Row<A> {
        let mut strides = self.strides;
        if A::DENSE {
            strides[axis] = A::Element::BYTES as i64;
        }
        let data = self.data.wrapping_offset(dot(index, strides) as isize);
        Row {
            data,
            dtype: self.dtype,
            stride: strides[axis],
            lanes,
            streams: self.streams,
            access: PhantomData,
        }
    }

    /// Lane `k` is `k * step` further along `axis`.
    #[inline(always)]
    pub fn stepped(&self, index: [i64; RANK], axis: usize, step: i64, lanes: Lanes) -> Line<A> {
        let Row { data, dtype, stride, .. } = self.row(index, axis, lanes);
        let (dtype, stride) = (A::DTYPE.unwrap_or(dtype), stride.wrapping_mul(step));
        Line { data, dtype, stride, last_step: step, lanes, access: PhantomData }
    }

    /// Lane `k` is `k` further along `axis`, which usually has a stride of two elements.
    #[inline(always)]
    pub fn pairs(&self, index: [i64; RANK], axis: usize, lanes: Lanes) -> Line<A> {
        let (data, dtype, stride) = (self.address(index), self.dtype, self.strides[axis]);
        Line { data, dtype, stride, last_step: 2, lanes, access: PhantomData }
    }

    /// Lane `k` is at `index + k * steps`.
    #[inline(always)]
    pub fn line(&self, index: [i64; RANK], steps: [i64; RANK], lanes: Lanes) -> Line<A> {
        Line {
            data: self.address(index),
            dtype: self.dtype,
            stride: dot(steps, self.strides),
            last_step: if RANK == 0 { 0 } else { steps[RANK - 1] },
            lanes,
            access: PhantomData,
        }
    }

    /// An axis with a vector in `subscripts` takes each lane's subscript from it, and not from `index`.
    #[inline(always)]
    pub fn scattered<V: Vector>(
        &self,
        mut index: [i64; RANK],
        subscripts: [Option<V::Int>; RANK],
        lanes: Lanes,
    ) -> Scattered<V> {
        let mut offsets = V::Int::splat(0);
        let mut axis = 0;
        while axis < RANK {
            if let Some(subscript) = subscripts[axis] {
                let stride = V::Int::splat(self.strides[axis]);
                offsets = V::Int::plus(offsets, V::Int::times(subscript, stride));
                index[axis] = 0;
            }
            axis += 1;
        }
        Scattered { data: self.address(index), dtype: self.dtype, offsets, lanes }
    }

    /// Asks for the vector that starts `ahead` bytes past an element to be brought into the cache. Any index is safe.
    #[inline(always)]
    pub fn prefetch<V: Vector>(&self, index: [i64; RANK], ahead: i64) {
        let start = self.address(index).wrapping_offset(ahead as isize);
        let element = if A::DENSE { A::Element::BYTES } else { Own::<V>::BYTES };
        cache::prefetch(start);
        if V::COUNT * element > cache::LINE {
            cache::prefetch(start.wrapping_add(cache::LINE));
        }
    }

    #[inline(always)]
    fn address(&self, index: [i64; RANK]) -> *mut u8 {
        self.data.wrapping_offset(dot(index, self.strides) as isize)
    }
}

/// Not forced inline, so that its loop is unrolled once, and not at each access.
#[inline]
fn dot<const RANK: usize>(index: [i64; RANK], strides: [i64; RANK]) -> i64 {
    let mut offset = 0i64;
    let mut axis = 0;
    while axis < RANK {
        offset = offset.wrapping_add(index[axis].wrapping_mul(strides[axis]));
        axis += 1;
    }
    offset
}
