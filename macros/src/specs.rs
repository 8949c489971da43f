//! Reads the crate's specs, through the compiler's own front end.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, io};

use opsmith_signature::Signature;
use opsmith_spec::kernel::rust::identifier;
use opsmith_spec::model::Op;
use opsmith_spec::{Source, is_spec_name, render};
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Error, Ident, Result};

/// Lists the files and folders of the specs, if they are not in the crate's `op-defs/`.
pub const VARIABLE: &str = "OPSMITH_OP_DEFS";

const MOST_NAMES_SHOWN: usize = 12;

pub struct Library {
    sources: Vec<Source>,
    ops: Vec<Op>,
}

/// A crate has many kernels, and one check serves them all.
static LAST: Mutex<Option<Arc<Library>>> = Mutex::new(None);

impl Library {
    pub fn load(span: Span) -> Result<Arc<Self>> {
        let sources = read_sources().map_err(|message| Error::new(span, message))?;
        let last = &mut *LAST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = last.as_ref().filter(|library| library.sources == sources) {
            return Ok(library.clone());
        }
        let ops = opsmith_spec::check(&sources).map_err(|errors| {
            let errors = render(&errors, &sources, false);
            Error::new(span, format!("the spec has errors\n\n{}", errors.trim_end()))
        })?;
        Ok(last.insert(Arc::new(Self { sources, ops })).clone())
    }

    pub fn paths(&self) -> Vec<&str> {
        self.sources.iter().map(|source| &*source.path).collect()
    }

    pub fn op_of(&self, function: &Ident) -> Result<&Signature> {
        let (name, written) = (function.unraw().to_string(), function.to_string());
        let is_rust = |op: &&Op| op.kernels.iter().any(|kernel| kernel.is_rust());
        let exact = self.ops.iter().find(|op| op.signature.name == name);
        let op = exact.or(self.ops.iter().find(|op| identifier(&op.signature.name) == written));
        let message = match op {
            Some(op) if is_rust(&op) => return Ok(&op.signature),
            Some(_) => {
                format!("the op `{name}` has no Rust kernel: give it `kernel: {{cpu: rust}}`")
            }
            None => {
                let names = self.ops.iter().filter(is_rust).take(MOST_NAMES_SHOWN);
                let names: Vec<_> = names.map(|op| format!("`{}`", op.signature.name)).collect();
                match names.is_empty() {
                    true => {
                        format!("there is no op `{name}`, and no op has `kernel: {{cpu: rust}}`")
                    }
                    false => format!(
                        "there is no op `{name}`\nops with a Rust kernel: {}",
                        names.join(", ")
                    ),
                }
            }
        };
        Err(Error::new(function.span(), message))
    }
}

fn read_sources() -> std::result::Result<Vec<Source>, String> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let places = match env::var_os(VARIABLE).filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).map(|place| root.join(place)).collect(),
        None => vec![root.join("op-defs")],
    };
    let refuse = |path: &Path, error| format!("cannot read {}: {error}", path.display());
    let mut sources = Vec::new();
    for place in places {
        for file in files(&place).map_err(|error| refuse(&place, error))? {
            let path = file.to_str().ok_or_else(|| format!("the path {file:?} is not Unicode"))?;
            let source = fs::File::open(&file).and_then(|it| Source::read(path.to_owned(), it));
            sources.push(source.map_err(|error| refuse(&file, error))?);
        }
    }
    Ok(sources)
}

/// The file itself, or the YAML files directly in a folder.
fn files(place: &Path) -> io::Result<Vec<PathBuf>> {
    if place.is_file() {
        return Ok(vec![place.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(place)? {
        let path = entry?.path();
        if path.file_name().is_some_and(is_spec_name) && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
