//! The one writer of generated files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Makes `root` hold `files`, and gives the paths that differed. Equal files keep their times, so
/// nothing is rebuilt. The files' subfolders are theirs alone: any other file in one is stale.
pub fn sync(root: &Path, files: &[File], mode: Mode) -> io::Result<Vec<PathBuf>> {
    // Stale files go first: where case is folded, one may be a wanted file under its old spelling.
    let mut changed = stale(root, files)?;
    if mode == Mode::Write {
        for path in &changed {
            fs::remove_file(path).map_err(at(path))?;
        }
    }
    for file in files {
        let path = root.join(&file.path);
        if fs::read(&path).is_ok_and(|bytes| bytes == file.text.as_bytes()) {
            continue;
        }
        if mode == Mode::Write {
            fs::create_dir_all(path.parent().unwrap_or(root)).map_err(at(&path))?;
            fs::write(&path, &file.text).map_err(at(&path))?;
        }
        changed.push(path);
    }
    Ok(changed)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative, with `/` between its parts.
    pub path: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    /// Only finds what `Write` would change.
    Check,
}

fn stale(root: &Path, files: &[File]) -> io::Result<Vec<PathBuf>> {
    let wanted: BTreeSet<_> = files.iter().map(|file| root.join(&file.path)).collect();
    let folders: BTreeSet<_> = wanted.iter().filter_map(|path| path.parent()).collect();
    let mut stale = Vec::new();
    for folder in folders.into_iter().filter(|folder| *folder != root && folder.is_dir()) {
        for entry in fs::read_dir(folder).map_err(at(folder))? {
            let path = entry.map_err(at(folder))?.path();
            if !path.is_dir() && !wanted.contains(&path) {
                stale.push(path);
            }
        }
    }
    stale.sort();
    Ok(stale)
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
