//! What the package needs of CUDA outside a call: errors, the compiler, and the switches that tests use.

use std::path::PathBuf;

use opsmith_cuda::{Architecture, Compiler, Driver, Program, Version, settings};
use pyo3::prelude::*;

use crate::errors::raise;
use crate::op::Op;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A call may come on a thread that cannot ask Python, so the folders are noted now.
    let entries = module.py().import("sys")?.getattr("path")?.try_iter()?;
    settings::set_package_folders(entries.filter_map(|entry| entry.ok()?.extract().ok()).collect());
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    module.add_function(wrap_pyfunction!(raise_cuda_error, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_programs, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_compile, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_compiler, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_driver, module)?)?;
    module.add_function(wrap_pyfunction!(cuda_cache, module)?)?;
    module.add_function(wrap_pyfunction!(set_cuda_tools, module)?)?;
    module.add_function(wrap_pyfunction!(set_cuda_sync, module)?)
}

/// Waits for the CUDA devices that ops have run on, and raises an error that a kernel met there.
#[pyfunction]
fn synchronize(py: Python<'_>) -> PyResult<()> {
    py.detach(opsmith_cuda::synchronize).map_err(raise)
}

/// Raises an error that a CUDA kernel has met so far, without waiting.
#[pyfunction]
fn raise_cuda_error() -> PyResult<()> {
    opsmith_cuda::take_error().map_err(raise)
}

/// The entry and the source of each kernel that is worth compiling ahead of time.
#[pyfunction]
fn cuda_programs(op: &Op) -> Vec<(String, String)> {
    let programs = opsmith_cuda::programs(op.core);
    programs.into_iter().map(|program| (program.entry, program.source)).collect()
}

/// Gives NVRTC's log. The cubin goes into `folder`, if there is one.
#[pyfunction]
#[pyo3(signature = (entry, source, architecture, folder = None))]
fn cuda_compile(
    py: Python<'_>,
    entry: String,
    source: String,
    architecture: Architecture,
    folder: Option<PathBuf>,
) -> PyResult<String> {
    let program = Program { entry, source };
    let compile = || Compiler::find(architecture, None)?.compile(&program, architecture);
    let compiled = py.detach(compile).map_err(raise)?;
    folder.map(|folder| compiled.save(&folder)).transpose()?;
    Ok(compiled.log)
}

/// The path, version and architectures of the NVRTC for a device, and for a driver's major release.
#[pyfunction]
#[pyo3(signature = (architecture, driver = None))]
fn cuda_compiler(
    architecture: Architecture,
    driver: Option<u32>,
) -> PyResult<(PathBuf, Version, Vec<Architecture>)> {
    let compiler = Compiler::find(architecture, driver).map_err(raise)?;
    Ok((compiler.path.clone(), compiler.version, compiler.architectures.clone()))
}

/// A name, an architecture and a count of multiprocessors.
type Device = (String, Architecture, u32);

#[pyfunction]
fn cuda_driver() -> PyResult<(Version, Vec<Device>)> {
    let driver = Driver::get().map_err(raise)?;
    let describe = |ordinal| {
        let device = driver.properties(ordinal).map_err(raise)?;
        Ok((device.name, device.architecture, device.multiprocessors))
    };
    Ok((driver.version, (0..driver.device_count).map(describe).collect::<PyResult<_>>()?))
}

#[pyfunction]
fn cuda_cache() -> Option<PathBuf> {
    settings::cache()
}

/// Chooses NVRTC's file and the cubins' folder for this process alone. None brings back the usual one.
#[pyfunction]
fn set_cuda_tools(nvrtc: Option<PathBuf>, cache: Option<PathBuf>) {
    settings::set_compiler(nvrtc);
    settings::set_cache(cache);
}

/// Overrides `OPSMITH_CUDA_SYNC`.
#[pyfunction]
fn set_cuda_sync(sync: bool) {
    settings::set_sync(sync);
}
