//! The compiler, as `opsmith.load` and the command line use it.

use std::path::PathBuf;
use std::thread;

use opsmith_compile::output::{self, File, Mode};
use opsmith_compile::{
    Diagnostic, Kernels, Library, Source, explain, host, missing_kernels, render,
};
use opsmith_spec::{MAX_FILE_BYTES, Undecodable};
use pyo3::create_exception;
use pyo3::exceptions::{PyLookupError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SpecError", module.py().get_type::<SpecError>())?;
    module.add("TOOLCHAIN_HASH", env!("OPSMITH_TOOLCHAIN_HASH"))?;
    module.add("OLDEST_RUST", env!("CARGO_PKG_RUST_VERSION"))?;
    module.add("MAX_FILE_BYTES", MAX_FILE_BYTES)?;
    module.add_function(wrap_pyfunction!(decode_spec, module)?)?;
    module.add_function(wrap_pyfunction!(check_specs, module)?)?;
    module.add_function(wrap_pyfunction!(compile_specs, module)?)?;
    module.add_function(wrap_pyfunction!(explain_op, module)?)?;
    module.add_function(wrap_pyfunction!(hand_written, module)?)?;
    module.add_function(wrap_pyfunction!(host_rustflags, module)?)?;
    module.add_function(wrap_pyfunction!(crate_files, module)?)?;
    module.add_function(wrap_pyfunction!(write_files, module)?)
}

create_exception!(opsmith, SpecError, PyValueError, "A spec has errors. The text lists them all.");

/// Files, each as a path and its text.
type Texts = Vec<(String, String)>;

/// Gives a file's path and text, from its bytes.
#[pyfunction]
fn decode_spec(path: &str, bytes: &[u8]) -> PyResult<(String, String)> {
    match Source::decode(path.to_owned(), bytes) {
        Ok(Source { path, text }) => Ok((path, text)),
        Err(Undecodable { message, line, column, help }) => Err(SpecError::new_err(format!(
            "error: {message}\n --> {path}:{line}:{column}\n  = help: {help}"
        ))),
    }
}

/// Gives the names of the exported ops.
#[pyfunction]
fn check_specs(py: Python<'_>, specs: Texts, colour: bool) -> PyResult<Vec<String>> {
    run_compiler(py, specs, colour, |sources| {
        let signatures = opsmith_compile::check(sources)?.into_iter().map(|op| op.signature);
        Ok(signatures.filter(|op| op.is_exported()).map(|op| op.name).collect())
    })
}

/// Whether any CPU kernel is in Rust, the files of the others, and the `.cu` files. Refuses one that
/// `root` lacks.
#[pyfunction]
fn hand_written(
    py: Python<'_>,
    specs: Texts,
    root: PathBuf,
    colour: bool,
) -> PyResult<(bool, Vec<String>, Vec<String>)> {
    run_compiler(py, specs, colour, |sources| {
        let ops = opsmith_spec::check(sources)?;
        let missing = missing_kernels(&ops, |path| root.join(path).is_file());
        let Kernels { rust, files, cuda_files } = Kernels::of(&ops);
        if missing.is_empty() { Ok((rust, files, cuda_files)) } else { Err(missing) }
    })
}

/// Gives a crate's sources, and in `python/` a package that expects the file `binary` beside it.
#[pyfunction]
fn compile_specs(
    py: Python<'_>,
    specs: Texts,
    name: &str,
    binary: &str,
    project: &str,
    revision: &str,
) -> PyResult<Texts> {
    let library = Library {
        name,
        module: "__init__",
        binary: Some(binary),
        command: "opsmith",
        project,
        revision,
    };
    let files = run_compiler(py, specs, false, |specs| opsmith_compile::compile(specs, &library))?;
    Ok(files.into_iter().map(|file| (file.path, file.text)).collect())
}

/// Gives each stage's title and text.
#[pyfunction]
fn explain_op(
    py: Python<'_>,
    specs: Texts,
    name: &str,
    colour: bool,
) -> PyResult<Vec<(&'static str, String)>> {
    run_compiler(py, specs, colour, |sources| {
        let ops = opsmith_compile::check(sources)?;
        let Some(op) = ops.iter().find(|op| op.signature.name == name) else {
            let names: Vec<_> = ops.iter().map(|op| &*op.signature.name).collect();
            let message = format!("there is no op `{name}`. The ops are: {}", names.join(", "));
            return Ok(Err(PyLookupError::new_err(message)));
        };
        explain::stages(op, &ops).map(Ok).map_err(|error| vec![error])
    })?
}

/// The flags that build for the instruction set that calls now use.
#[pyfunction]
fn host_rustflags() -> PyResult<Vec<String>> {
    host::rustflags(Some(opsmith_core::settings::isa_name())).map_err(PyValueError::new_err)
}

/// The crates that op libraries link, laid out as in the repository, and their lock file.
#[pyfunction]
fn crate_files() -> &'static [(&'static str, &'static str)] {
    include!(concat!(env!("OUT_DIR"), "/crate_files.rs"))
}

#[pyfunction]
fn write_files(root: PathBuf, files: Texts) -> PyResult<()> {
    let files: Vec<_> = files.into_iter().map(|(path, text)| File { path, text }).collect();
    output::sync(&root, &files, Mode::Write)?;
    Ok(())
}

fn run_compiler<T: Send>(
    py: Python<'_>,
    specs: Texts,
    colour: bool,
    job: impl FnOnce(&[Source]) -> Result<T, Vec<Diagnostic>> + Send,
) -> PyResult<T> {
    let sources: Vec<_> = specs.into_iter().map(|(path, text)| Source { path, text }).collect();
    let work = || job(&sources).map_err(|errors| render(&errors, &sources, colour));
    let builder = thread::Builder::new().name("opsmith compiler".into()).stack_size(stack_bytes());
    let outcome = py.detach(|| {
        thread::scope(|scope| builder.spawn_scoped(scope, work).map(|thread| thread.join()))
    })?;
    match outcome {
        Ok(result) => result.map_err(|text| SpecError::new_err(text.trim_end().to_owned())),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let reason = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            Err(PyRuntimeError::new_err(format!(
                "the compiler failed, which is a bug in opsmith and not in the spec: {reason}"
            )))
        }
    }
}

/// The passes recurse over expressions, and a Python thread's stack may be small. Under `ulimit -v`,
/// most of the address space is left for the heap.
fn stack_bytes() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur / 16).clamp(64 << 20, 512 << 20) as usize
}
