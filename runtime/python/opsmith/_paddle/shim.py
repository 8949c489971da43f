"""Builds and loads `shim.cc`, since Paddle can register an operator only from C++."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import sys
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import paddle

from opsmith._cache import folders, locks
from opsmith._toolchain import processes

_SOURCE = Path(__file__).with_name("shim.cc")


def register(name: str, inputs: int, outputs: int, kernel: int) -> None:
    """Takes the numbers of the operator's tensors, and the address of its `PaddleKernel`."""
    path, library = _load()
    library.opsmith_define(name.encode(), inputs, outputs, ctypes.c_void_p(kernel))
    paddle.framework.core.load_op_meta_info_and_register_op(str(path))


def add(name: str, inputs: list[Any], words: list[int], results: list[int]) -> list[Any]:
    """Adds a registered operator to the current graph, and gives its outputs."""
    return list(paddle._C_ops._run_custom_op(name, *inputs, name, words, results))


@cache
def _load() -> tuple[Path, ctypes.PyDLL]:
    build = (paddle.__version__, paddle.version.commit, platform.machine())
    key = hashlib.sha256(ascii((build, platform.libc_ver())).encode() + _SOURCE.read_bytes())
    folder = folders.root() / "paddle" / key.hexdigest()[:24]
    with locks.in_use():
        path = _find(folder) or _build(folder)
        return path, ctypes.PyDLL(str(path))


def _find(folder: Path) -> Path | None:
    """Loading a truncated file would crash the process, so its name is its checksum."""
    try:
        files = folder.glob("*.so") if folders.is_trusted(folder) else []
        return next((path for path in files if path.name == _name_for(path)), None)
    except OSError:
        return None


def _name_for(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}.so"


def _build(folder: Path) -> Path:
    compiler = _compiler()
    with locks.building_in(folders.make(folder)) as lock:
        if found := _find(folder):
            return found
        print("opsmith: compiling the bridge to Paddle's static graphs, once", file=sys.stderr)
        output = folder / "unfinished"
        options = ["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-D_GLIBCXX_USE_CXX11_ABI=1"]
        # It names Paddle's libraries but not their folder. They are loaded before it is.
        links = ["-L", paddle.sysconfig.get_lib(), "-lphi_core", "-lcommon"]
        files = ["-I", paddle.sysconfig.get_include(), str(_SOURCE), "-o", str(output), *links]
        done = processes.run([*compiler, *options, *files], lock)
        if done.returncode:
            raise folders.no_room(done.stderr) or RuntimeError(
                f"opsmith: the C++ compiler {compiler[0]} could not build the bridge to the static "
                f"graphs of Paddle {paddle.__version__}:\n{done.stderr[-4000:]}"
            )
        return output.replace(folder / _name_for(output))


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]}, which was not found" if chosen else "none was found"
    raise RuntimeError(
        f"opsmith needs a C++ compiler once for Paddle's static modes, and {missing}. "
        "Install g++, or set CXX. Dynamic mode needs no compiler"
    )
