use std::fs;
use std::io::{IsTerminal, stderr};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use opsmith_compile::output::{File, Mode, sync};
use opsmith_compile::{Diagnostic, Library, Source, compile, compile_prims, render};

use crate::reference;
use crate::shell::root;

const STANDARD: Library = Library {
    name: "opsmith",
    module: "ops",
    binary: None,
    command: "cargo xtask gen",
    project: "",
    revision: "",
};

const PRIMS: Library = Library { name: "prims", ..STANDARD };

/// Brings `generated/` and the op reference in line with `op-defs/`, or checks that they are.
pub fn generate(mode: Mode) -> Result<()> {
    let standard = files("op-defs", |sources| compile(sources, &STANDARD))?;
    let prims = files("op-defs/prims", |sources| compile_prims(sources, &PRIMS))?;
    let page = files("op-defs", |sources| {
        Ok(vec![reference::page(sources, &opsmith_spec::check(sources)?)])
    })?;
    let mut changed = sync(&root().join("generated"), &standard, mode)?;
    changed.extend(sync(&root().join("generated/prims"), &prims, mode)?);
    changed.extend(sync(&root().join("docs"), &page, mode)?);
    for path in &changed {
        let verdict = match mode {
            Mode::Check => "stale",
            Mode::Write if path.exists() => "wrote",
            Mode::Write => "removed",
        };
        eprintln!("{verdict} {}", relative(path));
    }
    ensure!(
        mode == Mode::Write || changed.is_empty(),
        "generated files are stale: run `cargo xtask gen`"
    );
    Ok(())
}

fn files(
    folder: &str,
    compile: impl Fn(&[Source]) -> Result<Vec<File>, Vec<Diagnostic>>,
) -> Result<Vec<File>> {
    let sources = sources(folder)?;
    compile(&sources).or_else(|errors| {
        eprintln!("{}", render(&errors, &sources, stderr().is_terminal()));
        bail!("{folder}/ has errors, so nothing was written")
    })
}

fn sources(folder: &str) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for entry in
        fs::read_dir(root().join(folder)).with_context(|| format!("cannot list {folder}/"))?
    {
        let entry = entry?;
        if opsmith_spec::is_spec_name(&entry.file_name()) {
            let path = relative(&entry.path());
            let source = fs::File::open(entry.path()).and_then(|it| Source::read(path.clone(), it));
            sources.push(source.with_context(|| format!("cannot read {path}"))?);
        }
    }
    sources.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(sources)
}

fn relative(path: &Path) -> String {
    path.strip_prefix(root()).unwrap_or(path).display().to_string()
}
