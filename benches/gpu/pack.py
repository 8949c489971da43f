"""Packs gpu-check, with opsmith as it is built in this checkout, into one file."""

import os
import shutil
import subprocess
import sys
import zipapp
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 60_000_000
LIGER = "liger-kernel==0.8.*"

FROM_BENCHES = ["gpu", "peers/__init__.py", "peers/torch_eager.py", "peers/torch_compile.py"]
FROM_BENCHES += [f"{name}.py" for name in ("agreement", "problem", "tables", "workloads")]

# Shared libraries cannot be imported from a zip file.
LAUNCHER = """\
import os, subprocess, sys, tempfile, zipfile

with tempfile.TemporaryDirectory() as folder:
    zipfile.ZipFile(os.path.dirname(__file__)).extractall(folder)
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", "import gpu.run; gpu.run.main()", *sys.argv[1:]]
    sys.exit(subprocess.call(command, env={**os.environ, "PYTHONPATH": path}))
"""


def main() -> None:
    if os.environ.get("OPSMITH_HOST_ONLY") == "1":
        print(
            "warning: with OPSMITH_HOST_ONLY, the bundle needs a CPU like this one", file=sys.stderr
        )
    # `load` would build for this machine's instruction set.
    os.environ["OPSMITH_MAX_ISA"] = "portable"
    import opsmith

    bundle = ROOT / "dist" / "opsmith-gpu-check.pyz"
    pack(bundle, opsmith.load(ROOT / "tests/ops/custom.yaml"), with_liger=True)
    print(
        f"wrote {bundle} ({bundle.stat().st_size / 1e6:.1f} MB): run it with `python {bundle.name}`"
    )


def pack(bundle: Path, custom_ops: ModuleType, *, with_liger: bool) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        copy(ROOT / "runtime/python/opsmith", folder / "opsmith")
        copy(Path(custom_ops.__path__[0]), folder / "custom_ops")
        for path in FROM_BENCHES:
            copy(ROOT / "benches" / path, folder / path)
        for path in ("support/cases.py", "support/references.py"):
            copy(ROOT / "tests" / path, folder / path)
        (folder / "support/__init__.py").touch()
        (folder / "__main__.py").write_text(LAUNCHER)
        if with_liger:
            # It is plain Python, and PyTorch brings the Triton that it needs.
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
            subprocess.run([*pip, "--target", folder, LIGER], check=True)
        bundle.parent.mkdir(parents=True, exist_ok=True)
        zipapp.create_archive(folder, bundle, compressed=True)
    if (size := bundle.stat().st_size) >= MOST_BYTES:
        raise SystemExit(f"error: {bundle} has {size:,} bytes, and the limit is {MOST_BYTES:,}")


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copyfile(source, target)


if __name__ == "__main__":
    main()
