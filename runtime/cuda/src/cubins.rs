//! Cubins on disk: in the cache, or carried beside a library.
//!
//! The driver takes a cubin on trust, without even its length. So each file ends with a checksum.

use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, io};

use opsmith_core::Op;
use sha2::{Digest, Sha256};

use crate::{Architecture, Compiled, OLDEST_CUDA, settings};

/// The folder, beside a shared library, of the cubins that it carries.
const CARRIED_FOLDER: &str = "cubins";

pub(crate) fn carried_by(op: &Op) -> Option<PathBuf> {
    let code = op.cuda().ok()?.run as *const libc::c_void;
    // SAFETY: zeros are a valid record, and `dladdr` fills it with text that lasts as the library does.
    let file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(code, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))?
    };
    // A program's own name may be relative, and would then stand for any working directory.
    let file = Some(Path::new(OsStr::from_bytes(file.to_bytes()))).filter(|it| it.is_absolute())?;
    Some(file.with_file_name(CARRIED_FOLDER))
}

/// The cache's folder, unless another user could put code there.
pub(crate) fn private_cache() -> Option<PathBuf> {
    // SAFETY: it only reads the process's id.
    let user = unsafe { libc::geteuid() };
    let is_foreign = |about: fs::Metadata| {
        ![user, 0].contains(&about.uid()) || (about.is_dir() && about.mode() & 0o022 != 0)
    };
    let folder = settings::cache()?;
    let abouts = [fs::symlink_metadata(&folder), fs::metadata(&folder)];
    (!abouts.into_iter().flatten().any(is_foreign)).then_some(folder)
}

/// The sound cubins of a program that can run on a device, best first. One serves later architectures of
/// the same major number, and drivers for its major release of CUDA or a later one.
pub(crate) fn find(
    folders: &[&Path],
    digest: &str,
    architecture: Architecture,
    cuda: u32,
) -> impl Iterator<Item = Vec<u8>> {
    let names = (architecture / 10 * 10..=architecture).rev().flat_map(move |architecture| {
        (OLDEST_CUDA..=cuda).rev().map(move |cuda| file_name(digest, architecture, cuda))
    });
    let paths = names.flat_map(move |name| folders.iter().map(move |folder| folder.join(&name)));
    paths.filter_map(|path| {
        let mut cubin = fs::read(path).ok()?;
        let checksum = cubin.split_off(cubin.len().checked_sub(Sha256::output_size())?);
        (Sha256::digest(&cubin)[..] == checksum).then_some(cubin)
    })
}

pub(crate) fn file_name(digest: &str, architecture: Architecture, cuda: u32) -> String {
    format!("{digest}.sm_{architecture}.cuda{cuda}.cubin")
}

impl Compiled {
    /// Writes the cubin into a folder where a call will look for it. It appears whole or not at all.
    pub fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let (process, serial) = (std::process::id(), SERIAL.fetch_add(1, Relaxed));
        let partial = folder.join(format!("{}.{process}.{serial}", self.file_name));
        let path = folder.join(&self.file_name);
        let bytes = [&self.cubin, &Sha256::digest(&self.cubin)[..]].concat();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        (fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial))
            .and_then(|mut file| file.write_all(&bytes))
            .and_then(|()| fs::rename(&partial, &path))
            .inspect_err(|_| _ = fs::remove_file(&partial))?;
        Ok(path)
    }
}
