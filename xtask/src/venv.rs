//! The Python environment: `.venv`, made on first use, or the one that `OPSMITH_VENV` names.

use std::path::{self, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell::{root, run};

const INTERPRETERS: [&str; 7] =
    ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "python3.10"];

/// Lets the environment import the package from the checkout.
const LINK_PACKAGE: &str = "import pathlib, site; pathlib.Path(site.getsitepackages()[0], \
    'opsmith.pth').write_text(str(pathlib.Path('runtime/python').resolve()))";

pub struct Venv {
    folder: PathBuf,
    /// Whether it is ours to install into.
    managed: bool,
}

impl Venv {
    pub fn open() -> Result<Self> {
        if let Some(folder) = env::var_os("OPSMITH_VENV").filter(|folder| !folder.is_empty()) {
            let venv = Self { folder: path::absolute(folder)?, managed: false };
            let python = venv.interpreter();
            ensure!(python.exists(), "OPSMITH_VENV is set, but there is no {}", python.display());
            return Ok(venv);
        }
        let venv = Self { folder: root().join(".venv"), managed: true };
        // An environment holds absolute paths, so one that was moved is made again.
        let place = venv.folder.display().to_string();
        if !venv.interpreter().exists() || !venv.has_stamp("place", &place) {
            run(Command::new(system_python()?).args(["-m", "venv", "--clear", ".venv"]))
                .context("cannot make .venv (on Debian and Ubuntu, install python3-venv)")?;
            let linked = venv.python().args(["-c", LINK_PACKAGE]).current_dir(root()).status()?;
            ensure!(linked.success(), "cannot add the checkout to the path of .venv");
            fs::write(venv.stamp("place"), place)?;
        }
        Ok(venv)
    }

    /// Installs a dependency group of pyproject.toml, unless it is there already.
    pub fn install(&self, group: &str) -> Result<()> {
        let project = fs::read_to_string(root().join("pyproject.toml"))?;
        if !self.managed || self.has_stamp(group, &project) {
            return Ok(());
        }
        let pip = || {
            let mut command = self.python();
            command.args(["-m", "pip", "install", "--quiet"]);
            command
        };
        run(pip().args(["pip>=25.1", "uv"]))?;
        // uv unpacks PyTorch many times faster, but only pip knows of a mirror in pip.conf.
        let mut uv = self.python();
        uv.args(["-m", "uv", "pip", "install", "--quiet", "--group", group]);
        // Where Python may not write bytecode, each test's process would compile PyTorch again.
        uv.arg("--compile-bytecode");
        if run(uv.env("UV_NATIVE_TLS", "1")).is_err() {
            run(pip().args(["--group", group]))?;
        }
        Ok(fs::write(self.stamp(group), project)?)
    }

    /// The interpreter, set to import the checkout's `opsmith`.
    pub fn python(&self) -> Command {
        let mut command = Command::new(self.interpreter());
        command.env("PYTHONPATH", root().join("runtime/python"));
        command
    }

    pub fn interpreter(&self) -> PathBuf {
        self.folder.join("bin/python")
    }

    fn stamp(&self, name: &str) -> PathBuf {
        self.folder.join(format!("opsmith-{name}.stamp"))
    }

    fn has_stamp(&self, name: &str, contents: &str) -> bool {
        fs::read_to_string(self.stamp(name)).is_ok_and(|stamp| stamp == contents)
    }
}

fn system_python() -> Result<&'static str> {
    let is_recent = |name: &&str| {
        let probe = ["-c", "import sys; sys.exit(sys.version_info < (3, 10))"];
        Command::new(name).args(probe).output().is_ok_and(|output| output.status.success())
    };
    INTERPRETERS.into_iter().find(is_recent).context("no Python 3.10 or later is on PATH")
}
