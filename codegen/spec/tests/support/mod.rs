//! What the tests share. Each uses a part of it.
#![allow(dead_code)]

pub mod canonical;

use std::fs;
use std::path::{Path, PathBuf};

use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, render};

/// The libraries in a folder: each YAML file, and each folder of them.
pub fn libraries(folder: &str) -> Vec<(PathBuf, Vec<Source>)> {
    let read = |path: &PathBuf| Source {
        path: path.file_name().unwrap().to_string_lossy().into_owned(),
        text: fs::read_to_string(path).unwrap(),
    };
    let paths = specs_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    assert!(!paths.is_empty(), "{folder} holds no spec");
    let library = |path: PathBuf| {
        let files = if path.is_dir() { specs_in(&path) } else { vec![path.clone()] };
        (path, files.iter().map(read).collect())
    };
    paths.into_iter().map(library).collect()
}

fn specs_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.is_dir() || path.extension().is_some_and(|ending| ending == "yaml"));
    paths.sort();
    paths
}

pub fn source(text: &str) -> Vec<Source> {
    vec![Source { path: "spec.yaml".to_owned(), text: text.to_owned() }]
}

#[track_caller]
pub fn checked(sources: &[Source]) -> Vec<Op> {
    check(sources).unwrap_or_else(|errors| panic!("{}", render(&errors, sources, false)))
}

/// Compares each text with its file. With `OPSMITH_BLESS=1`, writes the files instead.
#[track_caller]
pub fn expect_files(outputs: impl Iterator<Item = (PathBuf, String)>) {
    let mut differences = String::new();
    for (path, actual) in outputs {
        if std::env::var_os("OPSMITH_BLESS").is_some() {
            fs::write(path, actual).unwrap();
        } else if fs::read_to_string(&path).ok().as_ref() != Some(&actual) {
            differences += &format!("{} differs from:\n{actual}\n", path.display());
        }
    }
    assert!(differences.is_empty(), "{differences}To accept this, run with OPSMITH_BLESS=1.");
}
