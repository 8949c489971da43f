"""Runs a function plainly and under `to_static`, each on its own copy of the arguments."""

import copy
import dataclasses
import inspect
import warnings

import numpy as np
import pytest

from opsmith import jit


def whole(function, input_spec=None):
    return jit.to_static(function, input_spec, full_graph=True)


def agree(function, *calls, static=whole, traces=None):
    """Each call is one argument, or a tuple of them. Gives the traced function.

    In full-graph mode, a call that succeeds must do so by the graph, and not the plain function.
    """
    traced, plain_runs = static(function), []
    if traced.full_graph:
        traced.engine.run_plainly = lambda *call: (
            plain_runs.append(1) or function(*call[0], **call[1])
        )
    for call in calls:
        args = call if type(call) is tuple else (call,)
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        plain_runs.clear()
        try:
            expected = function(*theirs)
        except Exception as error:
            with pytest.raises(type(error)):
                traced(*ours)
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                assert_same(traced(*ours), expected)
            assert not plain_runs
        assert_same(ours, theirs)
    assert traces is None or not traced.full_graph or traced.trace_count == traces
    return traced


def assert_same(found, expected):
    assert type(found).__name__ == type(expected).__name__
    if isinstance(expected, np.ndarray | np.generic | float):
        tolerance = 1e-5 if np.asarray(expected).dtype == np.float32 else 1e-12
        np.testing.assert_allclose(found, expected, tolerance, tolerance, strict=True)
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(expected):
        names = [it.name for it in dataclasses.fields(expected)]
        assert_same(*([getattr(it, name) for name in names] for it in (found, expected)))
    elif hasattr(expected, "__dict__") and not inspect.isroutine(expected):
        assert_same(vars(found), vars(expected))
    else:
        assert found == expected


def refused(function, *args, match=None, within=None):
    """Full-graph mode must raise, and name the line that ends with `# here`."""
    with pytest.raises(jit.TraceError, match=match) as caught:
        whole(function)(*args)
    file, number = inspect.getsourcefile(within or function), marked_line(within or function)
    assert f"{file}:{number}" in str(caught.value)


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(at for at, it in enumerate(lines) if it.rstrip().endswith("# here"))
