"""`opsmith test`: checks a library's ops on inputs that it makes up.

`selection` finds the ops, and `session` plans the work. `worker` does it in other processes, which
a kernel may crash. `inputs` makes the cases, `checks` judges them, and `report` and `script` print
the outcome.
"""

import argparse
from pathlib import Path

CHECKS = ("calls", "formula", "sizes", "layouts", "inplace", "grad", "grad2")
FRAMEWORKS = {"torch": "torch.compile", "jax": "jax.jit", "paddle": "to_static"}
"""The checks of each framework's eager mode, and of its traced one."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def names(*flags: str, metavar: str, help: str) -> None:
        parser.add_argument(
            *flags, action="extend", type=comma_separated, metavar=metavar, help=help
        )

    add = parser.add_argument
    add_shared_arguments(parser, "test")
    names(
        "--framework",
        metavar="NAME,...",
        help="torch, jax, paddle, or numpy for none of them (default: all that are installed)",
    )
    names("--skip", metavar="[OP:]CHECK,...", help="leave out a column of the table, or one cell")
    add("--seed", type=_seed, default=0, metavar="N", help="chooses the inputs (default: 0)")
    add(
        "--rtol",
        type=_positive_number,
        metavar="X",
        help="the relative error of an approximate kernel",
    )
    add("--strict", action="store_true", help="also fail if a check could not be made")
    add("--verbose", action="store_true", help="show what kernels and frameworks print")


def add_shared_arguments(parser: argparse.ArgumentParser, verb: str) -> None:
    """Those that `opsmith bench` has too."""
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="a YAML file, a folder of them, or a project")
    add(
        "--op",
        action="extend",
        type=comma_separated,
        metavar="NAME,...",
        help=f"{verb} only these ops",
    )
    add("--samples", type=Path, metavar="FILE", help="sample inputs (default: samples.py in PATH)")
    add("--module", metavar="NAME", help=f"{verb} this installed build of PATH, and build nothing")
    add(
        "--timeout",
        type=_positive_number,
        default=120.0,
        metavar="SECONDS",
        help="when a call counts as hung (default: 120)",
    )


def run(args: argparse.Namespace) -> int:
    # The other commands should not pay for importing NumPy.
    from opsmith._check.session import run_session

    return run_session(args)


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _positive_number(text: str) -> float:
    try:
        if 0 < float(text) <= 1e6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number up to 1e6")
