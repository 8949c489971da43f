//! Named tensors, as a safetensors file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use opsmith_signature::DType;
use safetensors::{Dtype, SafeTensors, View};

use super::disk;
use crate::error::fail;
use crate::{Result, Tensor};

pub type Tensors = BTreeMap<String, Tensor>;

/// By [`DType`].
const DTYPES: [Dtype; 10] = {
    use Dtype::*;
    [BOOL, I8, U8, I16, I32, I64, F16, BF16, F32, F64]
};

// Tensors are written as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// A row-major tensor, as safetensors takes it.
pub(super) struct Dense {
    tensor: Tensor,
    shape: Vec<usize>,
}

pub fn read_tensors(path: &Path) -> Result<Tensors> {
    disk::read(path, decode)
}

/// Whatever happens, `path` is left with its old contents or with all of the new ones.
pub fn write_tensors(path: &Path, tensors: &Tensors) -> Result<()> {
    disk::write(path, &encode(dense(tensors)?, None)?)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Tensors> {
    let file = SafeTensors::deserialize(bytes).or_else(damaged)?;
    let tensors = file.iter().map(|(name, view)| {
        let Some(code) = DTYPES.iter().position(|&dtype| dtype == view.dtype()) else {
            fail!(Value, "the tensor {name:?} is {}, which a graph cannot hold", view.dtype());
        };
        Ok((name.to_owned(), Tensor::from_bytes(DType::ALL[code], view.shape(), view.data())?))
    });
    tensors.collect()
}

/// The entry of the file's metadata, if it has one with this key.
pub(super) fn metadata(bytes: &[u8], key: &str) -> Result<Option<String>> {
    let (_, index) = SafeTensors::read_metadata(bytes).or_else(damaged)?;
    Ok(index.metadata().as_ref().and_then(|entries| entries.get(key)).cloned())
}

/// There is at most one entry of metadata, since several would be written in any order.
pub(super) fn encode(
    tensors: Vec<(&str, Dense)>,
    metadata: Option<(String, String)>,
) -> Result<Vec<u8>> {
    if tensors.iter().any(|&(name, _)| name == "__metadata__") {
        fail!(Value, "safetensors keeps the name \"__metadata__\" for itself");
    }
    safetensors::serialize(tensors, metadata.map(|entry| [entry].into()))
        .or_else(|error| fail!(Value, "the tensors cannot be saved: {error}"))
}

pub(super) fn dense(tensors: &Tensors) -> Result<Vec<(&str, Dense)>> {
    let each = tensors.iter().map(|(name, tensor)| {
        let shape = tensor.shape.iter().map(|&length| length as usize).collect();
        let is_ready = tensor.is_row_major() && tensor.count() > 0;
        let tensor = if is_ready { tensor.clone() } else { tensor.to_owned_copy()? };
        Ok((name.as_str(), Dense { tensor, shape }))
    });
    each.collect()
}

pub(super) fn damaged<T>(reason: impl Display) -> Result<T> {
    fail!(Value, "it is truncated, damaged or of another format: {reason}")
}

impl View for Dense {
    fn dtype(&self) -> Dtype {
        DTYPES[self.tensor.dtype as usize]
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        // SAFETY: the tensor is row-major, and its pointer is not null even if it is empty.
        unsafe { std::slice::from_raw_parts(self.tensor.data(), self.tensor.bytes()) }.into()
    }

    fn data_len(&self) -> usize {
        self.tensor.bytes()
    }
}
