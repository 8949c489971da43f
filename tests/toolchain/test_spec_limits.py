"""`opsmith check` refuses a spec past each limit, in a process with little memory and CPU time."""

import pytest
from support.processes import python

CAPPED_CHECK = """\
import resource, runpy
resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
runpy.run_module("opsmith", run_name="__main__")
"""


def op(formula, name="f", args="x: 'T[...]'", dtypes=""):
    lines = formula.replace("\n", "\n    ")
    return (
        f"- op: {name}\n  dtypes: {{{dtypes}}}\n  args: {{{args}}}\n"
        f"  returns: {{y: 'T[...]'}}\n  formula: |\n    {lines}\n"
    )


def listed(count, item):
    return ", ".join(item.format(at) for at in range(count))


def bomb(level):
    return "- &a0 {x: 1}\n" + "".join(f"- &a{at + 1} {level.format(at)}\n" for at in range(40))


def doubling_calls():
    calls = (op(f"y = f{at}(x) + f{at}(x + 1)", f"f{at + 1}") for at in range(60))
    return op("y = x", "f0") + "".join(calls)


def many_dtypes():
    dtypes = listed(40, "V{}: [float32, float64]")
    return op("y = a0", args=listed(40, "a{0}: 'V{0}[...]'"), dtypes=dtypes)


REFUSALS = {
    "arguments": (op("y = 0", args=listed(5_000, "a{}: int")), "limit of 64 arguments"),
    "statements": (op("y += x\n" * 20_000), "limit of 1000 statements"),
    "nesting": (op(f"y = {'(' * 100_000}x{')' * 100_000}"), "limit of 200"),
    "long sum": (op(f"y = {'x + ' * 20_000}x"), "limit of 200"),
    "nodes": (doubling_calls(), "limit of 100000 expression nodes"),
    "dtypes": (many_dtypes(), "limit of 256 dtype combinations"),
    "axes": (op("y = 0", args=f"x: 'T[{listed(5_000, 'n{}')}]'"), "limit of 32 axes"),
    "aliases": (bomb("[*a{0}, *a{0}, *a{0}]"), "aliases expand"),
    "merges": (bomb("{{<<: [*a{0}, *a{0}, *a{0}]}}"), "aliases expand"),
    "cycle": (op("y = g(x)") + op("y = f(x)", "g"), "call each other: f -> g -> f"),
}


@pytest.fixture
def refusal():
    def run(path):
        result = python("-c", CAPPED_CHECK, "check", path)
        assert result.returncode == 1 and f"{path.name}:" in result.stderr, result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize("name", REFUSALS)
def test_a_spec_past_a_limit(refusal, tmp_path, name):
    text, cause = REFUSALS[name]
    (tmp_path / "ops.yaml").write_text(text)
    assert cause in refusal(tmp_path / "ops.yaml")


def test_a_huge_file_is_not_read_whole(refusal, tmp_path):
    with (tmp_path / "data.yaml").open("wb") as file:
        file.truncate(1 << 30)
    assert "limit of 8 MiB" in refusal(tmp_path / "data.yaml")


def test_a_short_formula_whose_kernel_would_be_enormous(refusal, tmp_path):
    """A check compiles only large ops, and this one is large only with its locals written out."""
    step = (
        "t{1}[i] = (t{0}[i] if x[i] > {0} else 0)"
        " + sum(t{0}[i] * x[j] for j in range(i) if x[j] > {0})"
    )
    steps = "".join(f"  {step.format(at, at + 1)}\n" for at in range(10))
    (tmp_path / "ops.yaml").write_text(
        "op: f\nargs: {x: 'T[n]', ids: 'int64[n]'}\nreturns: {y: 'T[n]'}\ngrad_order: 0\n"
        f"formula: |\n  t0[i] = x[ids[i]]\n{steps}  y[i] = t10[i]\n"
    )
    assert "grows too large" in refusal(tmp_path / "ops.yaml")
