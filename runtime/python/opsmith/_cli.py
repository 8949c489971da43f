"""The `opsmith` command."""

import argparse
import io
import os
import signal
import sys
import unicodedata
from pathlib import Path

from opsmith import _native
from opsmith._sources import printable, read_specs


def main() -> int:
    # As for any other tool, Ctrl-C ends the compiler at once, and `| head` is no error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What `explain` prints may be saved as a spec, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    args = _parser().parse_args()
    try:
        if args.command == "check":
            _check(args.path)
        else:
            _explain(args.path, args.op, args.stage)
    except _native.SpecError as error:
        message = str(error)
    except OSError as error:
        message = f"error: {error.filename}: {error.strerror}" if error.errno else f"error: {error}"
    except (LookupError, RuntimeError) as error:
        message = f"error: {error}"
    else:
        return 0
    print(message, file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="opsmith", description="Custom tensor ops from YAML.")
    parser.add_argument("--version", action="version", version=f"opsmith {_native.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    check = commands.add_parser("check", help="report every error in a spec, without building it")
    explain = commands.add_parser("explain", help="print an op at each stage of the compiler")
    for command in (check, explain):
        command.add_argument("path", type=Path, metavar="PATH", help="a YAML file, or a folder")
    explain.add_argument("op", metavar="OP", help="the op's name")
    explain.add_argument("--stage", metavar="NAME", help="print only this stage, such as gradient")
    return parser


def _check(path: Path) -> None:
    count = len(_native.check_specs(read_specs(path), _wants_colour()))
    print(f"{printable(path)}: {count} {'op' if count == 1 else 'ops'}, no errors")


def _explain(path: Path, op: str, only: str | None) -> None:
    # Python compares identifiers in this form.
    op = unicodedata.normalize("NFKC", printable(op))
    stages = dict(_native.explain_op(read_specs(path), op, _wants_colour()))
    if only is None:
        print("\n\n".join(f"# == {title} ==\n{text.rstrip()}" for title, text in stages.items()))
    elif only in stages:
        print(stages[only].rstrip())
    else:
        raise LookupError(f"there is no stage `{only}`. The stages are: {', '.join(stages)}")


def _wants_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR")
