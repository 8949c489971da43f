"""`opsmith bench`: times a library's ops beside a copy of as many bytes.

`request` reads the options, and `session` hands each op to a worker of `opsmith test`. There,
`calls` makes ever larger arguments, `measure` settles on one call, and `clock` times it.
"""

import argparse
from collections.abc import Callable
from typing import Any

from opsmith._check import add_shared_arguments, comma_separated

DEFAULT_ELEMENTS = 1 << 23


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def several(flag: str, kind: Callable[[str], list[Any]], metavar: str, help: str) -> None:
        parser.add_argument(flag, action="extend", type=kind, metavar=metavar, help=help)

    add = parser.add_argument
    add_shared_arguments(parser, "time")
    several("--dtype", comma_separated, "NAME,...", "time each of these (default: float32)")
    several("--size", _sizes, "NAME=N,...", "fix these sizes of the signatures")
    several("--attr", _pairs, "NAME=VALUE,...", "fix these attributes. None leaves an argument out")
    add("--batch", type=_shape, metavar="N,...", help="fix the axes that `...` stands for")
    add(
        "--elements",
        type=_count,
        default=DEFAULT_ELEMENTS,
        metavar="N",
        help=f"other sizes grow until a tensor has this many (default: {DEFAULT_ELEMENTS})",
    )
    add("--threads", type=_count, metavar="N", help="for the ops and the copy (default: all cores)")


def run(args: argparse.Namespace) -> int:
    # The other commands should not pay for importing NumPy.
    from opsmith._bench.session import run_session

    return run_session(args)


def _pairs(text: str) -> list[tuple[str, str]]:
    parts = [pair.partition("=") for pair in comma_separated(text)]
    if not all(name and equals for name, equals, _ in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _sizes(text: str) -> list[tuple[str, int]]:
    return [(name, _count(value)) for name, value in _pairs(text)]


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(_count, comma_separated(text)))


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 1 << 40:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2**40")
    return int(text)
