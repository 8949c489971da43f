use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::Op;
use opsmith_spec::print;
use sha2::{Digest, Sha256};

/// For each op, a hash of its spec and of its gradients' specs. The ops that it calls are inlined
/// by now, so they count too. Comments, layout and unrelated ops do not. `revision` stands for the
/// code of hand-written kernels.
pub fn fingerprints(ops: &[Op], revision: &str) -> Vec<String> {
    let positions: HashMap<&str, usize> =
        ops.iter().enumerate().map(|(position, op)| (&*op.signature.name, position)).collect();
    let spec = |op: &Op| print::op(op) + if op.kernels.is_empty() { "" } else { revision };
    let specs: Vec<_> = ops.iter().map(|op| Sha256::digest(spec(op))).collect();
    let fingerprint = |position: usize| {
        let mut hash = Sha256::new();
        // `backward` keys can form a cycle.
        let mut seen = BTreeSet::new();
        let mut next = Some(position);
        while let Some(position) = next.filter(|&position| seen.insert(position)) {
            hash.update(specs[position]);
            next = ops[position].signature.gradient.as_ref().map(|link| positions[&*link.op]);
        }
        hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
    };
    (0..ops.len()).map(fingerprint).collect()
}
