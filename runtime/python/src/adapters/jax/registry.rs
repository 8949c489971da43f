//! Finds an op by the name in a compiled program, which may come from another process.

use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use opsmith_core::{Error, ErrorKind, Op, Result};

/// Several libraries may hold the same spec under one name, each with a hand-written kernel of its own.
static OPS: LazyLock<RwLock<HashMap<String, Vec<&'static Op>>>> = LazyLock::new(RwLock::default);

/// Gives `library::op@fingerprint#copy`.
pub fn add(library: &str, op: &'static Op) -> String {
    let key = format!("{library}::{}@{}", op.signature().name, op.fingerprint());
    let mut ops = OPS.write().unwrap_or_else(PoisonError::into_inner);
    let copies = ops.entry(key.clone()).or_default();
    let copy = copies.iter().position(|&known| std::ptr::eq(known, op)).unwrap_or_else(|| {
        copies.push(op);
        copies.len() - 1
    });
    format!("{key}#{copy}")
}

pub fn find(name: &str) -> Result<&'static Op> {
    let (key, copy) = name.rsplit_once('#').unwrap_or((name, ""));
    let ops = OPS.read().unwrap_or_else(PoisonError::into_inner);
    // The process that exported a program may have had more copies than this one.
    let found = ops.get(key).and_then(|copies| {
        copy.parse().ok().and_then(|copy: usize| copies.get(copy)).or(copies.last())
    });
    found.copied().ok_or_else(|| missing(key, ops.keys()))
}

#[cold]
fn missing<'a>(key: &str, mut known: impl Iterator<Item = &'a String>) -> Error {
    let without_fingerprint = |key: &str| key.rsplit_once('@').map(|(name, _)| name.to_owned());
    let name = without_fingerprint(key).unwrap_or_default();
    let problem = if known.any(|other| without_fingerprint(other).as_ref() == Some(&name)) {
        "its spec has changed since this program was exported: export it again"
    } else {
        "its library is not loaded: import or load it before this program runs"
    };
    Error::new(ErrorKind::Import, format!("{name}: {problem}"))
}
