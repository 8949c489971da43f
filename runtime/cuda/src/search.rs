//! Finds an NVRTC that suits a driver and a device.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use opsmith_core::Result;

use crate::settings::{self, path_variable};
use crate::{Architecture, Compiler, OLDEST_CUDA, failure, lock};

/// The newest major release to look for when no driver says which it supports.
const NEWEST_CUDA: u32 = 13;

static LOADED: Mutex<Vec<&'static Compiler>> = Mutex::new(Vec::new());

impl Compiler {
    /// One that can compile for `device`. With `driver`, the major release of CUDA that a driver supports,
    /// it is no newer than that, since the driver could not load its cubins. The error says what to install.
    pub fn find(device: Architecture, driver: Option<u32>) -> Result<&'static Self> {
        let chosen = settings::compiler();
        let paths = chosen.clone().map_or_else(|| candidates(driver), |path| vec![path]);
        let mut refused = String::new();
        for path in paths {
            let problem = match load(&path) {
                Ok(compiler) => match compiler.unfitness(device, driver) {
                    None => return Ok(compiler),
                    Some(problem) => problem,
                },
                Err(_) if chosen.is_none() && !(path.is_absolute() && path.exists()) => continue,
                Err(problem) => problem,
            };
            _ = write!(refused, "\n  {}: {problem}", path.display());
        }
        let package = match driver.unwrap_or(OLDEST_CUDA) {
            OLDEST_CUDA => "nvidia-cuda-nvrtc-cu12".to_owned(),
            major => format!("'nvidia-cuda-nvrtc=={major}.*'"),
        };
        let advice = match chosen {
            Some(_) => "OPSMITH_NVRTC must name its library".to_owned(),
            None => format!("run `pip install {package}`, or set OPSMITH_NVRTC to its library"),
        };
        Err(failure(format!(
            "NVRTC, which compiles CUDA kernels, was not found for sm_{device}: {advice}{refused}"
        )))
    }

    fn unfitness(&self, device: Architecture, driver: Option<u32>) -> Option<String> {
        let (major, minor) = self.version;
        let problem = match driver {
            _ if major < OLDEST_CUDA => format!("is older than {OLDEST_CUDA}.0"),
            Some(driver) if major > driver => format!("is too new for a driver of CUDA {driver}"),
            _ if self.target_for(device).is_none() => format!("does not know sm_{device}"),
            _ => return None,
        };
        Some(format!("version {major}.{minor} {problem}"))
    }
}

fn load(path: &Path) -> std::result::Result<&'static Compiler, String> {
    let mut loaded = lock(&LOADED);
    if let Some(compiler) = loaded.iter().find(|compiler| compiler.path == path) {
        return Ok(compiler);
    }
    let compiler = Box::leak(Box::new(Compiler::open(path)?));
    loaded.push(compiler);
    Ok(compiler)
}

/// The driver's release comes first, then older ones. Those that are too new come last, for the error's sake.
fn candidates(driver: Option<u32>) -> Vec<PathBuf> {
    let best = driver.unwrap_or(NEWEST_CUDA);
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(path_variable);
    let toolkits: Vec<_> = toolkits.chain(["/usr/local/cuda".into()]).collect();
    let packages = settings::package_folders();
    let mut paths = Vec::new();
    for major in (OLDEST_CUDA..=best).rev().chain(best + 1..=NEWEST_CUDA) {
        let name = format!("libnvrtc.so.{major}");
        let under = |roots: &[PathBuf], folders: [&str; 2]| {
            let paths = roots.iter().flat_map(|root| folders.map(|it| root.join(it).join(&name)));
            paths.filter_map(|path| std::path::absolute(path).ok()).collect::<Vec<_>>()
        };
        paths.extend(under(&packages, [&format!("nvidia/cu{major}/lib"), "nvidia/cuda_nvrtc/lib"]));
        paths.push(PathBuf::from(&name));
        paths.extend(under(&toolkits, ["lib64", "lib"]));
    }
    paths
}
