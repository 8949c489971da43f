"""Cases from the user's samples: a Python file with a function for each op that needs them."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from opsmith._check.arrays import Array, Values, abstract, arrays_in, usable
from opsmith._check.inputs.case import Case, Cases, Declined, Invalid, Kind, try_case
from opsmith._check.inputs.draft import choose_dtypes
from opsmith._check.inputs.invent import dtype_choices, missing_dtypes
from opsmith._check.subject import Subject
from opsmith._check.verdict import Failure, Unchecked, describe
from opsmith._dtypes import name_of
from opsmith._infer import infer
from opsmith._signature import Arg
from opsmith._sources import Specs


def find_samples(path: Path, specs: Specs) -> Path | None:
    """Beside the specs, or in the project's root."""
    folders = [Path(specs[0][0]).parent, *[path] * path.is_dir()]
    return next((it / "samples.py" for it in folders if (it / "samples.py").is_file()), None)


def validate_samples(file: Path, ops: Sequence[str]) -> None:
    """Finds the file's errors before any op is tested. A misspelt name must not go unnoticed."""
    functions = _functions(file)
    for name in functions.keys() - set(ops):
        for close in get_close_matches(name, set(ops) - functions.keys(), 1, 0.85):
            raise LookupError(f"{file}: there is no op `{name}`. Did you mean `{close}`?")


def samples_of(subject: Subject) -> list[Values]:
    file = subject.target.samples
    function = _functions(file).get(subject.op.name) if file else None
    if function is None:
        return []
    try:
        given = function(
            *[subject.random("samples")][: len(inspect.signature(function).parameters)]
        )
        calls = [given] if isinstance(given, Mapping | tuple) else list(given)
        samples = [_bind(subject, call) for call in calls]
    except Exception as error:
        raise Failure(f"its function in {file} is wrong: {describe(error)}") from None
    if not samples:
        raise Failure(f"its function in {file} gives no samples")
    return samples


def ordinary_cases(subject: Subject, samples: list[Values]) -> Cases:
    """Each sample as it is, and in the op's other dtypes."""
    cases, notes = [], []
    for args in samples:
        subject.announce(subject.script(args, "op(*args)"))
        try:
            infer(subject.op, abstract(args))
            cases.append(try_case(subject, args, "empty" if _is_empty(args) else "plain"))
        except (Invalid, TypeError, ValueError) as error:
            raise Failure(f"a sample was refused: {error}") from None
    if not any(case.finite and case.kind == "plain" for case in cases):
        raise Unchecked("no sample gave a finite result")
    for wished in [{}, *dtype_choices(subject.signature)]:
        dtypes = choose_dtypes(subject.signature, wished)
        casts = [cast_to(args, dtypes) for args in samples]
        found = _valid(subject, [it for it in casts if it], "plain")
        cases += [case for case in found if case.finite or not case.expected]
        if all(casts) and not found:
            notes.append(f"no sample is valid in {' and '.join(dict.fromkeys(dtypes.values()))}")
    return Cases(cases, notes + missing_dtypes(subject.signature))


def size_cases(subject: Subject, ordinary: list[Case]) -> Cases:
    """The samples' core axes can only be emptied, but their batch can also grow."""
    cases = [case for case in ordinary if case.kind == "empty"]
    args = next(case.args for case in ordinary if case.kind == "plain")
    for count in (0, 1, 67) if batch_ranks(subject, args) else ():
        if count * sum(array.size for array in arrays_in(args)) < 1 << 22:
            grown = repeated(subject, args, (count,))
            cases += _valid(subject, [grown], "sized" if count else "empty")
    emptied = (_emptied(subject, args, size) for size in range(len(subject.signature.sizes)))
    cases += _valid(subject, filter(None, emptied), "empty")
    if not cases:
        raise Unchecked("the samples have no batch to grow, and no axis that can be empty")
    return Cases(
        cases, ["the core axes had only the samples' sizes, and 0"] * bool(subject.signature.sizes)
    )


def batch_ranks(subject: Subject, args: Values) -> dict[int, int]:
    """How many batch axes each batched argument has, by its position."""
    tensors = [arg.tensor for arg in subject.signature.args]
    return {
        at: args[at].ndim - len(tensor.axes)
        for at, tensor in enumerate(tensors)
        if tensor and tensor.batched and args[at] is not None
    }


def repeated(subject: Subject, args: Values, batch: tuple[int, ...]) -> Values:
    """The same call at each point of further batch axes."""
    grown, ranks = list(args), batch_ranks(subject, args)
    for at, rank in ranks.items():
        shape = (*batch, *[1] * (max(ranks.values()) - rank), *args[at].shape)
        grown[at] = np.broadcast_to(args[at], shape).copy()
    return tuple(grown)


def _emptied(subject: Subject, args: Values, size: int) -> Values | None:
    """With one size at 0, unless that leaves integers, which might be subscripts into nothing."""
    cut = list(args)
    for at, arg in enumerate(subject.signature.args):
        if arg.tensor and args[at] is not None:
            axes = [slice(0 if axis == {"Size": size} else None) for axis in arg.tensor.axes]
            cut[at] = args[at][(..., *axes)].copy()
            if "int" in cut[at].dtype.name and cut[at].size:
                return None
    try:
        infer(subject.op, abstract(tuple(cut)))
    except ValueError:
        return None
    return tuple(cut)


@cache
def _functions(file: Path) -> dict[str, Callable[..., Any]]:
    file.stat()
    try:
        names = runpy.run_path(str(file), run_name="samples")
    except Exception as error:
        lines = [
            it.lineno
            for it in traceback.extract_tb(error.__traceback__)
            if it.filename == str(file)
        ]
        place = f"{file}:{lines[-1]}" if lines else file
        raise RuntimeError(f"{place}: {describe(error)}") from None
    own = {name: it for name, it in names.items() if getattr(it, "__module__", None) == "samples"}
    return {name: it for name, it in own.items() if inspect.isfunction(it)}


def _bind(subject: Subject, call: Any) -> Values:
    parameters = inspect.signature(subject.function())
    if isinstance(call, Mapping):
        bound = parameters.bind(**call)
    elif isinstance(call, tuple):
        bound = parameters.bind(*call)
    else:
        raise TypeError(f"a sample is a dict or a tuple of arguments, not {type(call).__name__}")
    bound.apply_defaults()
    return tuple(map(_plain, subject.signature.args, bound.args))


def _plain(arg: Arg, value: Any) -> Any:
    if arg.kind == "dtype":
        return name_of(value) or value
    if value is None or arg.tensor is None:
        return value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "dtype"):
        return np.asarray(value).copy()
    return np.array(value, usable(arg.tensor.dtypes)[0])


def _is_empty(args: Values) -> bool:
    return any(array.size == 0 for array in arrays_in(args))


def cast_to(args: Values, dtypes: dict[int, str]) -> Values | None:
    """None if that changes nothing, or if an integer does not fit."""
    cast: list[Any] = list(args)
    for at, dtype in dtypes.items():
        array: Array | None = args[at]
        if array is not None:
            cast[at] = array.astype(dtype)
            if "int" in dtype and not np.array_equal(cast[at], array):
                return None
    is_same = all(a.dtype == b.dtype for a, b in zip(arrays_in(cast), arrays_in(args), strict=True))
    return None if is_same or _is_empty(args) else tuple(cast)


def _valid(subject: Subject, calls: Iterable[Values], kind: Kind) -> list[Case]:
    cases = []
    for args in calls:
        try:
            cases.append(try_case(subject, args, kind))
        except Invalid as error:
            if isinstance(error, Declined) and error.is_fault:
                cases.append(error.case)
    return cases
