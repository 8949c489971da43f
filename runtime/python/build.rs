//! Embeds what users' builds need of this repository: the crates that op libraries link, and a hash
//! of all that decides what is built from a spec.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// From the repository's root. The crates inherit from the workspace, so its manifest goes too.
const SHIPPED: [&str; 16] = [
    "Cargo.toml",
    "Cargo.lock",
    "codegen/signature/Cargo.toml",
    "codegen/signature/src",
    "codegen/spec/Cargo.toml",
    "codegen/spec/src",
    "macros/Cargo.toml",
    "macros/src",
    "runtime/cc/Cargo.toml",
    "runtime/cc/src",
    "runtime/custom/Cargo.toml",
    "runtime/custom/src",
    "runtime/facade/Cargo.toml",
    "runtime/facade/src",
    "runtime/kernel/Cargo.toml",
    "runtime/kernel/src",
];
const COMPILER: [&str; 3] = [
    "codegen/compile/src",
    "codegen/compile/templates",
    "runtime/python/opsmith/_toolchain/profile.toml",
];

fn main() -> io::Result<()> {
    let root = Path::new("../..").canonicalize()?;
    let shipped = watch(&root, &SHIPPED)?;
    let mut hasher = DefaultHasher::new();
    for path in shipped.iter().chain(&watch(&root, &COMPILER)?) {
        fs::read(path)?.hash(&mut hasher);
    }
    println!("cargo::rustc-env=OPSMITH_TOOLCHAIN_HASH={:016x}", hasher.finish());

    let mut table = String::new();
    for path in &shipped {
        let name = path.strip_prefix(&root).expect("the crates are in the repository");
        writeln!(table, "({name:?}, {:?}),", fs::read_to_string(path)?).expect("a string grows");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("crate_files.rs"), format!("&[{table}]"))
}

/// The files at or under `paths`, in order. A change to any runs this script again.
fn watch(root: &Path, paths: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut pending: Vec<_> = paths.iter().map(|path| root.join(path)).collect();
    for path in paths {
        println!("cargo::rerun-if-changed=../../{path}");
    }
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            continue;
        }
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                pending.push(entry?.path());
            }
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
