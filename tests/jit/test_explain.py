"""`jit.explain`."""

import re

import numpy as np
import pytest
from support.both_ways import marked_line, whole

from opsmith import jit, ops

X = np.arange(6.0, dtype=np.float32).reshape(2, 3)
SCALE = 2.5


def branchy(x):
    x = ops.silu(x) * SCALE
    if x.sum() > 0:  # here
        return np.tanh(x)
    return x


def statements(dot):
    """What is left of each line outside its quoted strings."""
    return re.sub(r'"(?:[^"\\\n]|\\.)*"', "", dot).splitlines()


def test_the_default_mode_shows_its_breaks():
    text = jit.explain(jit.to_static(branchy), X)
    assert "branchy, in the default mode: 2 graphs" in text and "silu(" in text and "tanh(" in text
    assert f"{__file__}:{marked_line(branchy)}" in text and "if x.sum() > 0:" in text
    assert len(text.breaks) == 1 and text == jit.explain(branchy, X)


def test_full_graph_mode_shows_its_guards():
    text = jit.explain(whole(branchy), x=X)
    assert "1 graph" in text and "0 breaks" in text and "= if(" in text
    assert {"x is float32[2, 3]", "SCALE == 2.5"} <= set(text.guards)


def test_a_dynamic_size_is_a_symbol():
    traced = whole(branchy, [jit.InputSpec([None, 3], "float32")])
    assert "x is float32[x.shape[0], 3]" in jit.explain(traced, X).guards


def test_what_full_graph_mode_refuses_is_shown():
    def function(x):
        print(x)  # here

    (found,) = jit.explain(whole(function), X).breaks
    assert "print" in found.reason and found.line == (__file__, marked_line(function))


def test_it_leaves_the_arguments_and_the_count_alone(static):
    def function(named):
        named["x"] += 1
        return named["x"] * 2

    traced, named = static(function), {"x": X.copy()}
    assert len(jit.explain(traced, named).graphs) == 1
    assert (named["x"] == X).all() and traced.trace_count == 0


def test_it_names_the_effects_of_a_method():
    class Counter:
        count = 0

        @whole
        def add(self, x):
            self.count += 1
            return x * self.count

    counter = Counter()
    assert "each call also changes:\n  self" in jit.explain(counter.add, X)
    assert counter.count == 0


def test_graphviz(static):
    dot = jit.explain(static(branchy), X, format="dot")
    assert dot == jit.explain(static(branchy), X).to_dot()
    assert dot.startswith("digraph") and "silu(" in dot
    defined = set(re.findall(r"(n\d+) \[label", dot))
    edges = re.findall(r"(n\d+) -> (n\d+)", dot)
    assert edges and {it for edge in edges for it in edge} <= defined
    assert sum(it.count("{") - it.count("}") for it in statements(dot)) == 0


def test_a_users_text_stays_text_in_graphviz(static):
    def function(x, named):
        return x * 2 if named and x.sum() > 0 else x  # "]; a -> b \N &lt;

    function.__name__ = text = '"]; a -> b\n} \\N &lt; \\'
    dot = jit.explain(static(function), X, {text: text}, format="dot")
    assert not any('"' in it or "a -> b" in it for it in statements(dot))
    assert "&amp;lt;" in dot and "\\\\N" in dot


def test_format_may_be_the_functions_own_parameter(static):
    assert "graph 1" in jit.explain(static(lambda x, format: x * len(format)), X, format="dot")


def test_bad_arguments():
    with pytest.raises(ValueError, match="format must be"):
        jit.explain(branchy, X, format="svg")
    with pytest.raises(TypeError, match="takes a function"):
        jit.explain(X)
