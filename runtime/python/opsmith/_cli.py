"""The `opsmith` command. Each verb imports what it needs, so that the quick ones start quickly."""

import argparse
import io
import os
import signal
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path

from opsmith import _bench as bench
from opsmith import _check as checker
from opsmith import _native
from opsmith._sources import printable, project_root, read_specs

Arguments = argparse.Namespace


def main() -> int:
    # As for any other tool, Ctrl-C ends the compiler at once, and `| head` is no error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What `explain` prints may be saved as a spec, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    args = _parser().parse_args()
    try:
        return args.run(args) or 0
    except _native.SpecError as error:
        message = str(error)
    except OSError as error:
        # A failed write names no file.
        place = f"{error.filename}: " if error.filename else ""
        message = f"error: {place}{error.strerror or error}"
    except (LookupError, RuntimeError) as error:
        message = f"error: {error}"
    print(message, file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="opsmith", description="Custom tensor ops from YAML.")
    parser.add_argument("--version", action="version", version=f"opsmith {_native.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def verb(
        name: str, run: Callable[[Arguments], int | None], about: str
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=about, description=about)
        command.set_defaults(run=run)
        return command

    new = verb("new", _new, "make a project")
    check = verb("check", _check, "report every error in a spec, without building it")
    checker.add_arguments(verb("test", checker.run, "check ops' values, gradients and layouts"))
    bench.add_arguments(verb("bench", bench.run, "time ops beside a copy of as many bytes"))
    explain = verb("explain", _explain, "print an op at each stage of the compiler")
    gen = verb("gen", _gen, "write a library's generated sources")
    sync = verb("sync", _sync, "write a project's .opsmith folder, for plain cargo and editors")
    verb("doctor", _doctor, "show the compilers, frameworks and GPUs found, and what to install")
    about = "manage the cache of built ops"
    actions = commands.add_parser("cache", help=about, description=about).add_subparsers(
        dest="action", required=True, metavar="ACTION"
    )
    for name, run, about in (
        ("clean", _cache_clean, "remove all that opsmith keeps in the cache, once builds finish"),
        ("dir", _cache_dir, "print the cache's folder"),
    ):
        actions.add_parser(name, help=about, description=about).set_defaults(run=run)

    new.add_argument("folder", type=Path, metavar="NAME", help="its name, which is its folder's")
    languages = new.add_mutually_exclusive_group()
    for flag, title in (("rust", "Rust"), ("cpp", "C++")):
        about = f"add a sample kernel in {title}"
        languages.add_argument(
            f"--{flag}", dest="language", action="store_const", const=flag, help=about
        )
    for command in (check, explain, gen):
        about = "a YAML file, a folder of them, or a project"
        command.add_argument("path", type=Path, metavar="PATH", help=about)
    explain.add_argument("op", metavar="OP", help="the op's name")
    explain.add_argument("--stage", metavar="NAME", help="print only this stage, such as gradient")
    gen.add_argument("--out", type=Path, metavar="DIR", required=True, help="where they go")
    gen.add_argument("--name", help="the library's name (default: its package's, or PATH's stem)")
    gen.add_argument("--check", action="store_true", help="write nothing, and fail if DIR is stale")
    sync.add_argument("path", type=Path, metavar="PATH", nargs="?", default=".", help="the project")
    return parser


def _new(args: Arguments) -> None:
    from opsmith._packaging.new import new

    new(args.folder, args.language)
    print(f"Made {args.folder}. In it, run: pip install . --no-build-isolation")


def _check(args: Arguments) -> None:
    specs = read_specs(args.path)
    count = len(_native.check_specs(specs, _wants_colour()))
    _native.hand_written(specs, project_root(args.path), _wants_colour())
    print(f"{printable(args.path)}: {count} {'op' if count == 1 else 'ops'}, no errors")


def _explain(args: Arguments) -> None:
    # Python compares identifiers in this form.
    op, only = unicodedata.normalize("NFKC", printable(args.op)), args.stage
    stages = dict(_native.explain_op(read_specs(args.path), op, _wants_colour()))
    if only is None:
        print("\n\n".join(f"# == {title} ==\n{text.rstrip()}" for title, text in stages.items()))
    elif only in stages:
        print(stages[only].rstrip())
    else:
        raise LookupError(f"there is no stage `{only}`. The stages are: {', '.join(stages)}")


def _gen(args: Arguments) -> None:
    from opsmith._packaging.gen import generate

    changes = generate(args.path, args.name, args.out, args.check)
    if changes and args.check:
        files = "".join(f"\n  {path}" for path in changes)
        raise RuntimeError(f"these are stale, so run `opsmith gen` without --check:{files}")
    count = f"{len(changes)} {'file' if len(changes) == 1 else 'files'}"
    print(f"{args.out}: {f'{count} changed' if changes else 'up to date'}")


def _sync(args: Arguments) -> None:
    from opsmith._packaging.editors import sync
    from opsmith._recipe import Recipe

    folder = sync(Recipe.read(args.path, None, rustflags=None))
    print(f"wrote {folder}" if folder else "there is no hand-written kernel, so nothing to write")


def _doctor(args: Arguments) -> None:
    from opsmith._doctor import report

    print(report())


def _cache_clean(args: Arguments) -> None:
    from opsmith._cache import clean, folders

    print(f"{printable(folders.root())}: removed {clean.clean() / 1e6:.1f} MB")


def _cache_dir(args: Arguments) -> None:
    from opsmith._cache import folders

    print(printable(folders.root()))


def _wants_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR")
