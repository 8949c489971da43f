//! Reads whole files, and replaces them atomically.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use crate::error::fail;
use crate::{Error, ErrorKind, Result};

/// An error of `decode` gets the path before it.
pub(super) fn read<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    // Reading a pipe or a device might never end.
    if fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        fail!(Value, "{} is not a regular file", path.display());
    }
    let bytes = fs::read(path).map_err(|error| refused("read", path, &error))?;
    decode(&bytes).map_err(|error| Error::new(error.kind(), format!("{}: {error}", path.display())))
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|it| !it.is_file() && !it.is_dir()) {
        fail!(Value, "{} is not a regular file", path.display());
    }
    // A link keeps pointing to the file.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (staged, mut file) = loop {
        let name = format!(".opsmith-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let staged = target.with_file_name(name);
        match fs::File::create_new(&staged) {
            Ok(file) => break (staged, file),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(refused("write", path, &error)),
        }
    };
    let replaced = (old.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&staged, &target));
    replaced.map_err(|error| {
        let _ = fs::remove_file(&staged);
        refused("write", path, &error)
    })
}

fn refused(verb: &str, path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    Error::new(ErrorKind::Os(error.raw_os_error()), message)
}
