//! The repository's commands. It depends on the code generator only, so it runs whatever state
//! `generated/` is in.

mod extension;
mod generate;
mod reference;
mod shell;
mod venv;

use std::process::ExitCode;
use std::{env, thread};

use anyhow::{Result, bail};
use opsmith_compile::output::Mode;

use shell::{cargo, run};
use venv::Venv;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  demo            set up, generate, build, and run two ops
  test [--full]   run the Rust and Python tests; --full adds the whole matrix
  bench [ARGS]    time the ops beside their peers; ARGS go to benches/run.py
  gpu-check       write dist/opsmith-gpu-check.pyz, which checks and times the ops on a GPU
  gen [--check]   write generated/ and docs/ops.md from op-defs/, or fail if they are stale
  build           set up the Python environment, and build the package in place
  lint            run rustfmt, clippy, ruff and mypy";

/// The pytest suite covers these, and `cargo test` would compile every kernel a second time.
const TESTED_FROM_PYTHON: [&str; 5] =
    ["opsmith-generated", "opsmith-graph", "opsmith-prims", "opsmith-python", "saved-graph"];

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    match dispatch(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(args: &[&str]) -> Result<()> {
    match args {
        ["demo"] => {
            generate::generate(Mode::Write)?;
            run(build("demo")?.python().arg("examples/demo.py"))
        }
        ["test"] => test(false),
        ["test", "--full"] => test(true),
        ["bench", rest @ ..] => run(build("bench")?.python().arg("benches/run.py").args(rest)),
        ["gpu-check"] => run(build("demo")?.python().arg("benches/gpu/pack.py")),
        ["gen"] => generate::generate(Mode::Write),
        ["gen", "--check"] => generate::generate(Mode::Check),
        ["build"] => build("demo").map(drop),
        ["lint"] => lint(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command `{}`\n\n{USAGE}", args.join(" ")),
    }
}

/// Builds the extension while the Python packages of a dependency group download.
fn build(group: &str) -> Result<Venv> {
    let venv = Venv::open()?;
    thread::scope(|scope| {
        let installing = scope.spawn(|| venv.install(group));
        let built = extension::build(&venv);
        installing.join().expect("the installer does not panic").and(built)
    })?;
    Ok(venv)
}

fn test(full: bool) -> Result<()> {
    let venv = build("test")?;
    let mut rust = cargo(&venv);
    rust.args(["test", "--workspace"]);
    for package in TESTED_FROM_PYTHON {
        rust.args(["--exclude", package]);
    }
    let mut python = venv.python();
    // Much of a test's time goes to imports and compilers that use one core. With several workers,
    // OpenMP's threads must not spin while they wait.
    python.args(["-m", "pytest", "--numprocesses=2", "--dist=loadfile"]);
    python.env("OMP_WAIT_POLICY", "passive");
    if full {
        rust.args(["--", "--include-ignored"]).env("OPSMITH_FULL", "1");
        python.env("OPSMITH_FULL", "1");
    }
    run(&mut rust)?;
    run(&mut python)
}

/// Runs every check, so that one failure does not hide the next.
fn lint() -> Result<()> {
    let venv = Venv::open()?;
    venv.install("test")?;
    let results = [
        run(cargo(&venv).args(["fmt", "--all", "--check"])),
        run(cargo(&venv).args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"])),
        run(venv.python().args(["-m", "ruff", "check"])),
        run(venv.python().args(["-m", "ruff", "format", "--check"])),
        run(venv.python().args(["-m", "mypy"])),
    ];
    let failures: Vec<_> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    if !failures.is_empty() {
        bail!("{}", failures.join("\nerror: "));
    }
    Ok(())
}
