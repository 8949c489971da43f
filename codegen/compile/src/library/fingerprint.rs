//! Saved graphs name an op by its fingerprint, so a later release must give the same one.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Op;
use opsmith_spec::print;
use sha2::{Digest, Sha256};

/// For each op, a hash of what its author wrote: its spec, and those that `backward` leads to. The
/// ops that it calls are inlined by now, so they count too. Docs, comments, layout and unrelated ops
/// do not. `revision` stands for the code of hand-written kernels.
///
/// A derived gradient's formula is the compiler's to improve, and its signature follows from its
/// op's. So it counts for nothing, and takes its own fingerprint from that op.
pub fn fingerprints(ops: &[Op], revision: &str) -> Vec<String> {
    let by_name: HashMap<&str, &Op> = ops.iter().map(|op| (&*op.signature.name, op)).collect();
    let mut derived = HashMap::new();
    let mut fingerprints = Vec::new();
    for op in ops {
        let signature = &op.signature;
        let own =
            derived.remove(&signature.name).unwrap_or_else(|| written(op, &by_name, revision));
        // A derived gradient comes after its op.
        if let Some(link) = signature.gradient.as_ref().filter(|link| link.derived) {
            derived.insert(&link.op, hex(Sha256::new_with_prefix(format!("gradient of {own}"))));
        }
        fingerprints.push(own);
    }
    fingerprints
}

fn written(op: &Op, by_name: &HashMap<&str, &Op>, revision: &str) -> String {
    let mut hash = Sha256::new();
    // `backward` keys can form a cycle.
    let mut seen = BTreeSet::new();
    let mut next = Some(op);
    while let Some(op) = next.filter(|op| seen.insert(&op.signature.name)) {
        let mut bare = op.clone();
        bare.signature.doc = None;
        hash.update(print::op(&bare));
        hash.update(if op.kernels.is_empty() { "" } else { revision });
        next = op.backward.as_deref().map(|name| by_name[name]);
    }
    hex(hash)
}

fn hex(hash: Sha256) -> String {
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
