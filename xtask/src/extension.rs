use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::{env, fs};

use anyhow::{Context, Error, Result};
use opsmith_compile::host;

use crate::shell::{cargo, root, run};
use crate::venv::Venv;

/// Builds `opsmith._native`, and puts it in the package's folder.
pub fn build(venv: &Venv) -> Result<()> {
    let target = root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
    let mut command = cargo(venv);
    command.args(["build", "--release", "--package", "opsmith-python"]);
    command.env("CARGO_TARGET_DIR", &target);
    if env::var_os("OPSMITH_HOST_ONLY").is_some_and(|value| value == "1") {
        let cap = env::var("OPSMITH_MAX_ISA").ok();
        let flags = host::rustflags(cap.as_deref()).map_err(Error::msg)?;
        command.args(["--features", "host-only"]).env("RUSTFLAGS", flags.join(" "));
    }
    run(&mut command)?;

    let built = target.join(format!("release/{DLL_PREFIX}_native{DLL_SUFFIX}"));
    let placed = root().join("runtime/python/opsmith/_native.abi3.so");
    // Writing over the old file would crash any process that has it loaded.
    let staged = placed.with_extension("new.so");
    fs::copy(&built, &staged)
        .and_then(|_| fs::rename(&staged, &placed))
        .with_context(|| format!("cannot copy {} to {}", built.display(), placed.display()))
}
