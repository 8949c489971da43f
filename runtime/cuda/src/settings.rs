//! Settings for the whole process. Each has a variable, which serves until a value is set here.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use opsmith_core::{Error, ErrorKind, Result};

use crate::lock;

static SYNC: Switch = Switch::new("OPSMITH_CUDA_SYNC");
static DETERMINISTIC: Switch = Switch::new("OPSMITH_CUDA_DETERMINISTIC");
static COMPILER: Mutex<Option<PathBuf>> = Mutex::new(None);
static CACHE: Mutex<Option<PathBuf>> = Mutex::new(None);
static PACKAGE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Whether each call waits for its kernels, and so raises their errors itself.
#[inline]
pub fn sync() -> Result<bool> {
    SYNC.get()
}

pub fn set_sync(sync: bool) {
    SYNC.state.store(sync.into(), Relaxed);
}

/// Whether every call is deterministic, whatever its framework asks for.
#[inline]
pub fn deterministic() -> Result<bool> {
    DETERMINISTIC.get()
}

/// `OPSMITH_NVRTC`: the one file to load as NVRTC.
pub fn compiler() -> Option<PathBuf> {
    lock(&COMPILER).clone().or_else(|| path_variable("OPSMITH_NVRTC"))
}

pub fn set_compiler(file: Option<PathBuf>) {
    *lock(&COMPILER) = file;
}

/// Where compiled kernels are kept: the folder `cubins` of opsmith's cache.
pub fn cache() -> Option<PathBuf> {
    lock(&CACHE).clone().or_else(|| {
        let root = path_variable("OPSMITH_CACHE_DIR").or_else(|| {
            let base = path_variable("XDG_CACHE_HOME").filter(|base| base.is_absolute());
            Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("opsmith"))
        })?;
        let in_home = root.strip_prefix("~").ok().zip(std::env::home_dir());
        Some(in_home.map_or(root.clone(), |(rest, home)| home.join(rest)).join("cubins"))
    })
}

pub fn set_cache(folder: Option<PathBuf>) {
    *lock(&CACHE) = folder;
}

/// Where NVIDIA's wheels may be installed: Python's `sys.path`.
pub fn package_folders() -> Vec<PathBuf> {
    lock(&PACKAGE_FOLDERS).clone()
}

pub fn set_package_folders(folders: Vec<PathBuf>) {
    *lock(&PACKAGE_FOLDERS) = folders;
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A variable that is 0 or 1, and is read once.
struct Switch {
    variable: &'static str,
    state: AtomicU8,
}

impl Switch {
    const UNREAD: u8 = 2;

    const fn new(variable: &'static str) -> Self {
        Self { variable, state: AtomicU8::new(Self::UNREAD) }
    }

    #[inline]
    fn get(&self) -> Result<bool> {
        if self.state.load(Relaxed) == Self::UNREAD {
            self.state.store(self.read()?, Relaxed);
        }
        Ok(self.state.load(Relaxed) == 1)
    }

    #[cold]
    fn read(&self) -> Result<u8> {
        match std::env::var_os(self.variable).unwrap_or_default().to_string_lossy().trim() {
            "" | "0" => Ok(0),
            "1" => Ok(1),
            value => {
                let message = format!("{} is {value:?}, but it must be 0 or 1", self.variable);
                Err(Error::new(ErrorKind::Value, message))
            }
        }
    }
}
