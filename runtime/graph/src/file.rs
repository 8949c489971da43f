//! The saved form: one safetensors file, with the graph in its header. See `docs/graphs.md`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use opsmith_signature::DType;
use safetensors::{Dtype, SafeTensors, View};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::fail;
use crate::model::Axis;
use crate::{Error, ErrorKind, Graph, Result, Tensor};

const VERSION: u64 = 1;
/// Among the safetensors metadata. There is only one, since several would come in any order.
const KEY: &str = "opsmith.graph";
/// By [`DType`].
const DTYPES: [Dtype; 10] = {
    use Dtype::*;
    [BOOL, I8, U8, I16, I32, I64, F16, BF16, F32, F64]
};

// Tensors are written as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// What a file holds.
#[derive(Debug)]
pub struct Saved {
    pub graph: Graph,
    /// The values of the inputs with these names.
    pub weights: BTreeMap<String, Tensor>,
    /// Any text of the saver's.
    pub metadata: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    version: u64,
    graph: String,
    metadata: String,
    sha256: String,
}

/// What every version's header has.
#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// A row-major tensor, as safetensors takes it.
struct Weight {
    tensor: Tensor,
    shape: Vec<usize>,
}

impl Saved {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|error| refused("read", path, &error))?;
        Self::from_bytes(&bytes)
            .map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    /// Whatever happens, `path` is left with its old contents or with all of the new ones.
    pub fn write(&self, path: &Path) -> Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let bytes = self.to_bytes()?;
        let (staged, mut file) = loop {
            let name =
                format!(".opsmith-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Relaxed));
            let staged = path.with_file_name(name);
            match fs::File::create_new(&staged) {
                Ok(file) => break (staged, file),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(refused("write", path, &error)),
            }
        };
        let written = file.write_all(&bytes).and_then(|()| file.sync_all());
        written.and_then(|()| fs::rename(&staged, path)).map_err(|error| {
            let _ = fs::remove_file(&staged);
            refused("write", path, &error)
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, index) = SafeTensors::read_metadata(bytes).or_else(damaged)?;
        let Some(text) = index.metadata().as_ref().and_then(|entries| entries.get(KEY)) else {
            fail!(Value, "it is not a saved opsmith graph");
        };
        let Versioned { version } = serde_json::from_str(text).or_else(damaged)?;
        if version != VERSION {
            fail!(
                Value,
                "it has version {version} of the format, and this opsmith reads version {VERSION}"
            );
        }
        let header: Header = serde_json::from_str(text).or_else(damaged)?;
        let mut weights = BTreeMap::new();
        for (name, view) in SafeTensors::deserialize(bytes).or_else(damaged)?.iter() {
            let Some(code) = DTYPES.iter().position(|&dtype| dtype == view.dtype()) else {
                return damaged(format_args!("the weight {name:?} is {}", view.dtype()));
            };
            let tensor = Tensor::from_bytes(DType::ALL[code], view.shape(), view.data())?;
            weights.insert(name.to_owned(), Weight::new(&tensor)?);
        }
        if digest(&header.graph, &header.metadata, &weights) != header.sha256 {
            return damaged("its checksum is wrong");
        }
        let weights = weights.into_iter().map(|(name, weight)| (name, weight.tensor)).collect();
        let saved =
            Self { graph: Graph::from_json(&header.graph)?, weights, metadata: header.metadata };
        saved.check_weights().map(|()| saved)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_weights()?;
        let weights = self.weights.iter().map(|(name, it)| Ok((name.clone(), Weight::new(it)?)));
        let weights = weights.collect::<Result<BTreeMap<_, _>>>()?;
        let (graph, metadata) = (self.graph.to_json(), self.metadata.clone());
        let sha256 = digest(&graph, &metadata, &weights);
        let header = Header { version: VERSION, graph, metadata, sha256 };
        let text = serde_json::to_string(&header).expect("a header is plain data");
        safetensors::serialize(weights, Some([(KEY.to_owned(), text)].into()))
            .or_else(|error| fail!(Value, "the graph cannot be saved: {error}"))
    }

    fn check_weights(&self) -> Result<()> {
        let mut unclaimed: BTreeMap<_, _> = self.weights.iter().collect();
        for input in &self.graph.inputs {
            let Some((name, weight)) =
                input.name.as_ref().and_then(|it| self.weights.get_key_value(it))
            else {
                continue;
            };
            let fits = |(axis, &length): (&Axis, &i64)| !matches!(*axis, Axis::Fixed(it) if it != length as u64);
            let has_shape = input.shape.as_ref().is_some_and(|axes| {
                axes.len() == weight.shape.len() && axes.iter().zip(&weight.shape).all(fits)
            });
            if input.dtype != Some(weight.dtype) || !has_shape {
                fail!(Value, "the weight {name:?} is {weight:?}, which its input does not take");
            }
            if unclaimed.remove(name).is_none() || name == "__metadata__" {
                fail!(Value, "the name of the weight {name:?} is taken");
            }
        }
        match unclaimed.pop_first() {
            Some((name, _)) => fail!(Value, "the weight {name:?} is no input of the graph"),
            None => Ok(()),
        }
    }
}

impl Weight {
    fn new(tensor: &Tensor) -> Result<Self> {
        let shape = tensor.shape.iter().map(|&length| length as usize).collect();
        if tensor.is_row_major() && tensor.count() > 0 {
            return Ok(Self { tensor: tensor.clone(), shape });
        }
        Ok(Self { tensor: tensor.to_owned_copy()?, shape })
    }
}

impl View for Weight {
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

fn digest(graph: &str, metadata: &str, weights: &BTreeMap<String, Weight>) -> String {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update((bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    };
    add(graph.as_bytes());
    add(metadata.as_bytes());
    for (name, weight) in weights {
        add(name.as_bytes());
        add(weight.tensor.dtype.name().as_bytes());
        add(&weight
            .tensor
            .shape
            .iter()
            .flat_map(|length| length.to_le_bytes())
            .collect::<Vec<_>>());
        add(&weight.data());
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn damaged<T>(reason: impl std::fmt::Display) -> Result<T> {
    fail!(Value, "it is damaged, or is not a saved opsmith graph: {reason}")
}

fn refused(verb: &str, path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    Error::new(ErrorKind::Os(error.raw_os_error()), message)
}
