"""Arguments that lie oddly in memory, and the in-place function."""

from typing import Any

import numpy as np

from opsmith._check.arrays import Array, Values, abstract, is_float, map_arrays, replaced
from opsmith._check.checks.compare import (
    require_evidence,
    require_same_gradients,
    require_same_results,
)
from opsmith._check.checks.gradients import random_upstream
from opsmith._check.checks.values import leaves_alone
from opsmith._check.inputs import Case
from opsmith._check.inputs.case import Invalid, try_case
from opsmith._check.script import Script
from opsmith._check.subject import Subject, as_tuple, pull_back
from opsmith._check.verdict import NOT_APPLICABLE, OK, Failure, Verdict
from opsmith._infer import infer

# These are source text, so that a script lays an array out just as the check did.
_LAYOUTS = {
    "transposed": "np.asfortranarray(x)",
    "strided": "np.stack([x, np.zeros_like(x)], -1)[..., 0]",
    "padded": "np.concatenate([np.zeros_like(x), x], -1)[..., x.shape[-1] :]",
    # It is dense, so it is not copied, and a kernel that reads past its end meets other values.
    "fenced": "np.stack([np.full_like(x, 77), x, np.full_like(x, 77)])[1]",
    "reversed": "np.flip(np.flip(x).copy())",
    "unaligned": "np.frombuffer(bytearray(1) + x.tobytes(), x.dtype, offset=1).reshape(x.shape)",
    "read-only": "np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)",
    "broadcast": "np.broadcast_to(x[:1], x.shape)",
}
_WRITABLE = ("transposed", "strided", "padded", "reversed")


def check_layouts(subject: Subject, cases: list[Case]) -> Verdict:
    compared, note = 0, ""
    for case in _varied(cases):
        tensors = [at for at, arg in enumerate(case.args) if _has_layout(arg)]
        for layout in _LAYOUTS:
            for moved in [[at] for at in tensors] + [tensors] * (len(tensors) > 1):
                try:
                    compared += _check_layout(subject, case, layout, moved)
                except (TypeError, ValueError) as error:
                    # What may not be copied cannot be aligned either.
                    if layout != "unaligned" or not {*moved} & {*subject.signature.skip_transform}:
                        raise
                    note = f"an unaligned argument is refused ({error})"
    if not any(_has_layout(arg) for case in cases for arg in case.args):
        return NOT_APPLICABLE
    require_evidence(subject, compared)
    return Verdict("ok", note)


def check_in_place(subject: Subject, cases: list[Case]) -> Verdict:
    compared = 0
    for case in cases:
        if not is_writable(subject, case) or (case.finite < 1 and case.kind != "plain"):
            continue
        subject.announce(subject.script(case.args, "op(*args)"))
        expected = subject.call(case.args)
        destinations = [at for _, at in _pairs(subject, case.args) if _has_layout(case.args[at])]
        compared += _check_twin(subject, case, expected, None, [])
        for layout in _WRITABLE if destinations and case.kind == "plain" else ():
            compared += _check_twin(subject, case, expected, layout, destinations)
    require_evidence(subject, compared)
    return OK


def is_writable(subject: Subject, case: Case) -> bool:
    """Whether each destination has its result's shape and dtype."""
    results, _ = infer(subject.op, abstract(case.args))
    return all(results[it] == abstract(case.args)[at] for it, at in _pairs(subject, case.args))


def _pairs(subject: Subject, args: Values) -> list[tuple[int, int]]:
    """Those of `inplace` that a call writes."""
    skipped = subject.op.skipped(args)
    return [pair for pair in subject.signature.inplace if not skipped[pair[0]]]


def _check_layout(subject: Subject, case: Case, layout: str, moved: list[int]) -> int:
    args, script = _lay_out(subject, case.args, layout, moved)
    if layout == "broadcast":
        # This changes the values, and they may no longer be valid.
        try:
            dense = try_case(subject, map_arrays(lambda it: it.copy(), args), "ties")
        except Invalid:
            return 0
        if dense.finite < 1:
            return 0
        case = dense._replace(is_steady=case.is_steady)
    expected = subject.call(case.args)
    names = " and ".join(subject.op.arg_names[at] for at in moved)
    source = f"with {names} plain, not {layout}, it is"
    called = script.then("results = op(*args)")
    results = leaves_alone(subject, args, called, lambda: subject.call(args))
    compared = require_same_results(subject, case, results, expected, source, called)

    if compared and subject.gradient() and case.kind == "plain" and _is_precise(case):
        rng = subject.random("layouts")
        upstream = random_upstream(expected, rng)
        odd = tuple(_apply(layout, it) if _has_layout(it) else it for it in upstream)
        relaid = (
            f"upstream = [{_LAYOUTS[layout]} if np.ndim(x) and x.size else x for x in upstream]"
        )
        script = script.then(relaid, *subject.pull_back_lines(), upstream=upstream)
        subject.announce(script)
        wanted = pull_back(subject.op, case.args, upstream)
        found = leaves_alone(subject, args, script, lambda: pull_back(subject.op, args, odd))
        require_same_gradients(subject, case, found, wanted, source, script)
    return compared


def _check_twin(
    subject: Subject, case: Case, expected: Values, layout: str | None, moved: list[int]
) -> int:
    name, pairs = subject.op.name, _pairs(subject, case.args)
    args, script = _lay_out(subject, case.args, layout or "", moved)
    called = script.then(f"results = ops.{name}_(*args)")
    others = tuple(None if at in dict(pairs).values() else arg for at, arg in enumerate(args))
    results = leaves_alone(subject, others, called, lambda: as_tuple(subject.function("_")(*args)))
    for result, at in pairs:
        if results[result] is not args[at]:
            line = f"assert {subject.result_in('results', result)} is args[{at}]"
            message = f"{name}_ does not return {subject.op.arg_names[at]} itself"
            raise Failure(message, called.then(line))
    return require_same_results(subject, case, results, expected, f"{name} gives", called)


def _lay_out(
    subject: Subject, args: Values, layout: str, moved: list[int]
) -> tuple[Values, Script]:
    script, args = subject.script(args), map_arrays(np.copy, args)
    for at in moved:
        args = replaced(args, at, _apply(layout, args[at]))
        script = script.then(f"x = args[{at}]", f"args[{at}] = {_LAYOUTS[layout]}  # {layout}")
    return args, script


def _apply(layout: str, array: Array) -> Any:
    return eval(_LAYOUTS[layout], {"np": np, "x": array})


def _has_layout(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.size > 0


def _is_precise(case: Case) -> bool:
    return all(arg.itemsize >= 4 for arg in case.args if is_float(arg))


def _varied(cases: list[Case]) -> list[Case]:
    """The smallest cases, and the largest for each set of dtypes and absent arguments."""
    plain = [case for case in cases if case.kind == "plain"]
    largest = {tuple(getattr(arg, "dtype", arg is None) for arg in it.args): it for it in plain}
    return plain[:2] + list(largest.values())[:12]
