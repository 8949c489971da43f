"""Users' projects, and virtual environments to install them in."""

import os
import re
import shlex
import sysconfig
import venv
from pathlib import Path
from textwrap import dedent

from support import TESTS, code_blocks
from support.processes import python, run

EXAMPLES = TESTS.parent / "examples"


def opsmith(*args, cwd=None):
    """Runs the command, with no compiler on the path."""
    return python("-m", "opsmith", *args, cwd=cwd, PATH="")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text), encoding="utf-8")
    return folder


def replace(file, old, new):
    """Keeps the file's time, as an archive or `cp -p` may, so that only its bytes show the edit."""
    text, before = file.read_text(encoding="utf-8"), file.stat()
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def readme_examples(project):
    """Each Python block, and what the comments after its `print` calls say that it prints."""
    text = (project / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert blocks
    return [(code, re.findall(r"^print.*  # (.*)", code, re.M)) for code in blocks]


def commands(page, start):
    """The words of each command in the block that starts so, and what the page says it prints."""
    (block,) = (it for it in code_blocks(page, "console") if it.startswith(f"$ {start}"))
    found = re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", block, re.M)
    return [(shlex.split(command), printed) for command, printed in found]


def output_of(words):
    """Of a command that is a Python module: its results, or else its errors."""
    done = python("-m", *words)
    return done.stdout or done.stderr


class Environment:
    """A virtual environment, which cannot see the checkout."""

    def __init__(self, folder, borrow):
        """With `borrow`, it also sees the packages that the tests run with, pip among them."""
        venv.create(folder, with_pip=not borrow, symlinks=True)
        self.folder = folder
        (self.site,) = folder.glob("lib/python*/site-packages")
        if borrow:
            (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, program, *args, cwd=None, **variables):
        """Keyword arguments are environment variables."""
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.folder / "bin" / program, *args]
        return run(command, cwd or self.folder, inherited | variables)

    def pip(self, *args, cwd=None):
        result = self.run("python", "-m", "pip", *args, cwd=cwd)
        assert result.returncode == 0, result.stdout + result.stderr

    def install(self, *args, cwd=None):
        # opsmith is on no index, so any package of that name there is a stranger's.
        self.pip("install", "--no-index", "--no-build-isolation", "--no-compile", *args, cwd=cwd)

    def prints(self, code, cwd=None, **variables):
        result = self.run("python", "-c", dedent(code), cwd=cwd, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def prints_without_compiler(self, code):
        cache = self.folder / "unused-cache"
        lines = self.prints(code, PATH="", OPSMITH_CACHE_DIR=str(cache))
        assert not cache.exists()
        return lines


def assemble_wheel(folder):
    """The checkout's built package as a wheel. Maturin's own takes minutes to compile."""
    from opsmith import __version__
    from opsmith._inputs import source_files
    from opsmith._packaging import metadata, project, wheel

    ours = project.Project(TESTS.parent)
    fields = ours.pyproject["project"]
    fields |= {"version": __version__, "dynamic": []}
    package = TESTS.parent / "runtime/python/opsmith"
    contents = {f"opsmith/{name}": package / name for name in source_files(package)}
    return Path(folder, wheel.write(folder, metadata.Metadata(ours), contents))
