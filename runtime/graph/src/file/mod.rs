//! The saved form: one safetensors file, with the graph in its header. See `docs/graphs.md`.

mod disk;
mod tensors;

use std::collections::BTreeSet;
use std::path::Path;

use safetensors::View;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::fail;
use crate::model::{Axis, Input};
use crate::{Graph, Result, Tensor};
use tensors::{Dense, damaged};
pub use tensors::{Tensors, read_tensors, write_tensors};

const VERSION: u64 = 1;
/// Of the header, among the safetensors metadata.
const KEY: &str = "opsmith.graph";

/// What a file holds.
#[derive(Debug)]
pub struct Saved {
    pub graph: Graph,
    /// The values of the inputs with these names.
    pub weights: Tensors,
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

impl Saved {
    pub fn read(path: &Path) -> Result<Self> {
        disk::read(path, Self::from_bytes)
    }

    /// Whatever happens, `path` is left with its old contents or with all of the new ones.
    pub fn write(&self, path: &Path) -> Result<()> {
        disk::write(path, &self.to_bytes()?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some(text) = tensors::metadata(bytes, KEY)? else {
            fail!(Value, "it holds tensors, but no opsmith graph");
        };
        let Versioned { version } = serde_json::from_str(&text).or_else(damaged)?;
        if version != VERSION {
            fail!(
                Value,
                "it has version {version} of the format, and this opsmith reads version {VERSION}"
            );
        }
        let Header { graph, metadata, sha256, .. } =
            serde_json::from_str(&text).or_else(damaged)?;
        let weights = tensors::decode(bytes)?;
        if digest(&graph, &metadata, &tensors::dense(&weights)?) != sha256 {
            return damaged("its checksum is wrong");
        }
        let saved = Self { graph: Graph::from_json(&graph)?, weights, metadata };
        saved.check_weights().map(|()| saved)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_weights()?;
        let weights = tensors::dense(&self.weights)?;
        let (graph, metadata) = (self.graph.to_json(), self.metadata.clone());
        let sha256 = digest(&graph, &metadata, &weights);
        let header = Header { version: VERSION, graph, metadata, sha256 };
        let text = serde_json::to_string(&header).expect("a header is plain data");
        tensors::encode(weights, Some((KEY.to_owned(), text)))
    }

    fn check_weights(&self) -> Result<()> {
        let mut unclaimed: BTreeSet<_> = self.weights.keys().collect();
        for input in &self.graph.inputs {
            let weight = input.name.as_ref().and_then(|name| self.weights.get_key_value(name));
            let Some((name, weight)) = weight else { continue };
            if !takes(input, weight) {
                fail!(Value, "the weight {name:?} is {weight:?}, which its input does not take");
            }
            if !unclaimed.remove(name) {
                fail!(Value, "two inputs have the name of the weight {name:?}");
            }
        }
        match unclaimed.first() {
            Some(name) => fail!(Value, "the weight {name:?} is no input of the graph"),
            None => Ok(()),
        }
    }
}

fn takes(input: &Input, tensor: &Tensor) -> bool {
    let fits = |(axis, &length): (&Axis, &i64)| match *axis {
        Axis::Fixed(fixed) => fixed == length as u64,
        Axis::Named(_) | Axis::Any => true,
    };
    input.dtype == Some(tensor.dtype)
        && input.shape.as_ref().is_some_and(|axes| {
            axes.len() == tensor.shape.len() && axes.iter().zip(&tensor.shape).all(fits)
        })
}

fn digest(graph: &str, metadata: &str, weights: &[(&str, Dense)]) -> String {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update((bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    };
    add(graph.as_bytes());
    add(metadata.as_bytes());
    for (name, weight) in weights {
        let lengths = weight.shape().iter().flat_map(|&length| (length as u64).to_le_bytes());
        add(name.as_bytes());
        add(weight.dtype().to_string().as_bytes());
        add(&lengths.collect::<Vec<_>>());
        add(&weight.data());
    }
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
