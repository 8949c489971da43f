"""`opsmith doctor`."""

import re
import subprocess
from importlib.metadata import version

from support.processes import python

from opsmith import _doctor, _native


def doctor(*flags, **variables):
    """Each finding by its subject, and the advice."""
    result = python(*flags, "-m", "opsmith", "doctor", **variables)
    assert result.returncode == 0, result.stderr
    return *parsed(result.stdout), result.stderr


def parsed(report):
    findings, _, advice = report.partition("\n\n")
    return dict(re.split(r"  +", line, maxsplit=1) for line in findings.splitlines()), advice


def test_it_shows_what_is_installed_and_imports_no_framework():
    found, advice, imports = doctor("-X", "importtime")
    assert found["Rust"].split()[0] in subprocess.check_output(["cargo", "-V"], text=True)
    assert found["C++ compiler"] in subprocess.check_output(["c++", "--version"], text=True)
    assert [found["PyTorch"], found["JAX"]] == [version("torch"), version("jax")]
    assert found["instruction sets"].endswith(_native.current_isa())
    assert str(_native.cuda_compiler(80)[0]) in found["NVRTC"]
    assert not re.search("Rust|compiler|cache|NVRTC", advice)
    assert not re.search(r"\| +(torch|jax|paddle)$", imports, re.M)


def test_it_says_what_to_install(tmp_path):
    (file := tmp_path / "file").touch()
    missing = {"OPSMITH_NVRTC": str(tmp_path / "gone.so"), "OPSMITH_CACHE_DIR": f"{file}/cache"}
    found, advice, _ = doctor(PATH="", OPSMITH_MAX_ISA="portable", **missing)
    assert (found["Rust"], found["NVRTC"]) == ("not usable", "none for sm_80")
    assert found["instruction sets"] == "portable (OPSMITH_MAX_ISA is set)"
    for words in ("rustup.rs", "Install gcc", "Install g++", "OPSMITH_NVRTC", "OPSMITH_CACHE_DIR"):
        assert words in advice


def test_it_lists_the_drivers_devices(device):
    found, advice = parsed(_doctor.report())
    assert found["CUDA driver"].startswith("for CUDA 1")
    assert found["cuda:0"].endswith("sm_80, 2 SMs") and found["cuda:1"].endswith("sm_86, 5 SMs")
    assert "CUDA" not in advice
