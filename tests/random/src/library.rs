//! Compiles a batch of cases into one shared library, for this machine, and loads it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use opsmith_compile::output::{File, Mode, sync};
use opsmith_compile::{compile, host, render};
use opsmith_core::{Library, settings};

use crate::case::{Case, repository};
use crate::{announce, unless_it_panics};

/// The library that holds a case's ops, or why there is none.
pub type Build = Result<&'static Library, String>;

/// One build for each case. A batch that fails is halved until the cases at fault stand alone.
///
/// With `splits`, the driver treats small calls as it would large ones.
pub fn build(cases: &[Case], splits: bool) -> Vec<Build> {
    match unless_it_panics(|| build_together(cases, splits)) {
        Err(_) if cases.len() > 1 => {
            cases.chunks(cases.len().div_ceil(2)).flat_map(|half| build(half, splits)).collect()
        }
        build => vec![build; cases.len()],
    }
}

fn build_together(cases: &[Case], splits: bool) -> Build {
    settings::read_environment().map_err(|error| error.to_string())?;
    let target = Target { isa: settings::isa_name(), splits, exact_scratch: false };
    let binary = write_binary(cases, target)?;
    // SAFETY: the file was just built from the compiler's own output.
    unsafe { Library::open(&binary) }.map_err(|error| error.to_string())
}

#[derive(Clone, Copy)]
pub struct Target {
    pub isa: &'static str,
    pub splits: bool,
    /// Whether the driver asks the host for each piece of scratch, and keeps none on its stack.
    pub exact_scratch: bool,
}

/// Gives the path of the shared library.
pub fn write_binary(cases: &[Case], target: Target) -> Result<PathBuf, String> {
    let start = Instant::now();
    let name = format!("{}_to_{}", cases[0].name, cases[cases.len() - 1].name).replace('-', "_");
    let sources: Vec<_> = cases.iter().flat_map(|case| case.sources.clone()).collect();
    let command = "cargo test -p opsmith-random";
    let library = opsmith_compile::Library {
        name: &name,
        module: &name,
        binary: None,
        command,
        project: "",
        revision: "",
    };
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random");
    let mut files =
        compile(&sources, &library).map_err(|errors| render(&errors, &sources, false))?;
    files.retain(|file| file.path.starts_with("src/"));
    let spec = sources.iter().map(|source| source.text.as_str()).collect::<Vec<_>>().join("\n");
    files.push(File { path: "spec.yaml".into(), text: spec });
    files.push(File { path: "Cargo.toml".into(), text: manifest(&name, target) });

    // Unchanged files keep their times, so cargo builds only what the compiler now emits differently.
    sync(&cache.join(&name), &files, Mode::Write).map_err(|error| error.to_string())?;
    let built = cache.join(format!("target-{}", target.isa));
    let output = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--offline"])
        .current_dir(cache.join(&name))
        .env("CARGO_TARGET_DIR", &built)
        .env("CARGO_ENCODED_RUSTFLAGS", host::rustflags(Some(target.isa))?.join("\x1f"))
        .output()
        .map_err(|error| format!("cannot start cargo: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let start = errors.lines().skip_while(|line| !line.starts_with("error")).take(40);
        let start = start.collect::<Vec<_>>().join("\n");
        return Err(format!(
            "the code in {} does not compile:\n{start}",
            cache.join(name).display()
        ));
    }
    announce(&format!("built {name} in {:.1?}", start.elapsed()));
    Ok(built.join("release").join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")))
}

fn manifest(name: &str, target: Target) -> String {
    let (kernel, mut features) = (repository().join("runtime/kernel"), vec!["host-only"]);
    features.extend(target.splits.then_some("split-everything"));
    features.extend(target.exact_scratch.then_some("exact-scratch"));
    format!(
        r#"[package]
name = "{name}"
edition = "2024"

[workspace]

[lib]
crate-type = ["cdylib"]

[features]
default = ["cdylib"]
cdylib = []

[dependencies]
opsmith-kernel = {{ path = {kernel:?}, features = {features:?} }}
"#
    )
}
