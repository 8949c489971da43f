//! Compiles a batch of cases into one shared library, for this machine, and loads it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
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
    files.push(File { path: "Cargo.toml".into(), text: manifest(&name, splits) });

    // Unchanged files keep their times, so cargo builds only what the compiler now emits differently.
    sync(&cache.join(&name), &files, Mode::Write).map_err(|error| error.to_string())?;
    settings::read_environment().map_err(|error| error.to_string())?;
    let target = cache.join(format!("target-{}", settings::isa_name()));
    let output = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--offline"])
        .current_dir(cache.join(&name))
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_ENCODED_RUSTFLAGS", host::rustflags(Some(settings::isa_name()))?.join("\x1f"))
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
    let binary = target.join("release").join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));
    // SAFETY: the file was just built from the compiler's own output.
    unsafe { Library::open(&binary) }.map_err(|error| error.to_string())
}

fn manifest(name: &str, splits: bool) -> String {
    let features = &["host-only", "split-everything"][..1 + usize::from(splits)];
    let kernel = repository().join("runtime/kernel");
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
