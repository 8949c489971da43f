"""Random programs give the same traced as plain, in both modes."""

import runpy
from functools import cache

from support import FULL
from support.against_numpy import compare, sample
from support.random_programs import generate

from opsmith import jit

SEEDS = range(400 if FULL else 60)
generate = cache(generate)


def load(seed, folder):
    """From a real file, since full-graph mode reads the source."""
    path = folder / f"program_{seed}.py"
    path.write_text(generate(seed).source, encoding="utf-8")
    return runpy.run_path(str(path))["program"]


def agrees(seed, plain, traced, refusal=(), may_copy=False):
    """Gives False if the tracer refuses. Otherwise every call must do what the plain one does."""
    for position, args in enumerate(generate(seed).calls):
        try:
            compare(plain, traced, args, passes=refusal, may_copy=may_copy)
        except refusal:
            return False
        except Exception as error:
            source = generate(seed).source
            raise AssertionError(f"seed {seed}, call {position}:\n{source}") from error
    return True


def test_default_mode(tmp_path):
    for seed in SEEDS:
        function = load(seed, tmp_path)
        assert agrees(seed, function, jit.to_static(function))


def test_most_programs_with_no_branch_on_data_have_no_break(tmp_path):
    seeds = [seed for seed in SEEDS if not generate(seed).branches_on_data]
    broken = []
    for seed in seeds:
        function = load(seed, tmp_path)
        strict = jit.check_no_breakgraph(jit.to_static(function))
        if not agrees(seed, function, strict, jit.BreakGraphError):
            broken.append(seed)
    assert len(seeds) > len(SEEDS) / 3
    assert len(broken) <= len(seeds) / 10, broken


def test_full_graph_mode(tmp_path):
    refused = []
    for seed in SEEDS:
        function = load(seed, tmp_path)
        traced = jit.to_static(function, full_graph=True)
        # An array that leaves a branch or a loop node has memory of its own.
        if not agrees(seed, function, traced, jit.TraceError, generate(seed).has_control_flow):
            refused.append(seed)
    assert len(refused) <= len(SEEDS) / 10, refused


def reshapes_what_may_be_transposed(x):
    y = x * 2 if x.sum() > 0 else x.T.copy().T
    flat = y.reshape(-1)
    y += 1
    return flat


def writes_through_an_overlapping_argument(x, y):
    while y.max() > -9:
        x -= 1
        y = y - 5
    return y


def test_memory_that_the_data_may_share_is_right_or_refused():
    square = sample((3, 3))
    cases = [(reshapes_what_may_be_transposed, [it]) for it in (abs(square), -abs(square))]
    cases.append((writes_through_an_overlapping_argument, [square, square[::-1]]))
    for function, args in cases:
        compare(function, jit.to_static(function), args)
        try:
            compare(function, jit.to_static(function, full_graph=True), args, may_copy=True)
        except jit.TraceError as error:
            assert "may share memory" in str(error)
