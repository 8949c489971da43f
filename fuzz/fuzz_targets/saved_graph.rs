//! Any bytes are refused, or load as a model. Nothing is run, since a graph may loop for ever.

#![no_main]

use libfuzzer_sys::fuzz_target;
use opsmith_graph::{Graph, Model, Saved, Tensors};

fuzz_target!(|bytes: &[u8]| {
    if let Some(saved) = Saved::from_bytes(bytes).ok().or_else(|| saved_and_read(bytes)) {
        let _ = Model::new(saved, &[]);
    }
});

/// No changed file gets past its checksum, so the bytes are also tried as a graph's JSON.
fn saved_and_read(json: &[u8]) -> Option<Saved> {
    let graph = Graph::from_json(str::from_utf8(json).ok()?).ok()?;
    let saved = Saved { graph, weights: Tensors::new(), metadata: String::new() };
    let file = saved.to_bytes().expect("a graph without weights can be saved");
    let read = Saved::from_bytes(&file).expect("what was saved can be read");
    assert_eq!(read.graph.to_json(), saved.graph.to_json());
    Some(read)
}
