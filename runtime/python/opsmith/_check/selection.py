"""What the command line selects: a library, its samples, and some of its ops."""

import argparse
import unicodedata
from pathlib import Path
from types import ModuleType

from opsmith._check.inputs.samples import find_samples, validate_samples
from opsmith._check.subject import Target, library_of
from opsmith._sources import read_specs


def find_target(args: argparse.Namespace, seed: int, rtol: float | None) -> Target:
    path = Path(args.path).expanduser().absolute()
    specs = read_specs(path)
    samples = args.samples.absolute() if args.samples else find_samples(path, specs)
    return Target(path, specs, args.module, samples, seed, rtol)


def load_ops(target: Target) -> tuple[ModuleType, list[str]]:
    """The module, and the names of the ops that it exports."""
    try:
        module = target.load()
    except ImportError as error:
        raise LookupError(f"cannot import the ops: {error}") from None
    exported = [name for name in library_of(module).names() if not name.startswith("_")]
    if not exported:
        raise LookupError(f"{target.path} exports no op")
    if target.samples:
        validate_samples(target.samples, exported)
    return module, exported


def choose(noun: str, wanted: list[str] | None, known: list[str]) -> list[str]:
    """All of them, if none is named."""
    # Python compares identifiers in this form.
    names = [unicodedata.normalize("NFKC", name) for name in wanted or known]
    for name in names:
        if name not in known:
            raise LookupError(f"there is no {noun} `{name}`. The {noun}s are: {', '.join(known)}")
    return [name for name in known if name in names]
