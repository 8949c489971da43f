"""What full-graph mode cannot convert is an error that names its line, and changes nothing."""

import functools
import importlib.util
import logging
import random
import time
import zlib

import numpy as np
import pytest
from support.both_ways import refused, whole

from opsmith import jit

X = np.arange(4.0)
GENERATOR, NUMBERS, LOG = np.random.default_rng(0), iter(range(100)), []
COMPLEX = np.ones(4, complex)
CASES = []


def case(message):
    return lambda function: CASES.append((function, message)) or function


@case("print")
def printing(x):
    x += 1
    print(x)  # here


@case("print")
def printing_in_a_branch(x):
    if x[0] > 100:
        print("large")  # here
    return x


@case("cannot see into logging.info")
def logging_call(x):
    logging.info("called")  # here


@case("cannot see into time.time")
def clock(x):
    return (
        x + time.time()  # here
    )


@case("cannot see into zlib.crc32")
def unknown_library(x):
    return zlib.crc32(x)  # here


@case("random numbers")
def numpy_random(x):
    return x + np.random.rand(4)  # here


@case("random numbers")
def generator(x):
    return x + GENERATOR.normal(size=4)  # here


@case("random numbers")
def new_generator(x):
    return x + np.random.default_rng().normal(size=4)  # here


@case("random numbers")
def python_random(x):
    return x * random.uniform(0, 1)  # here


@case("cannot see into numpy.load")
def file_access(x):
    return x + np.load("weights.npy")  # here


@case("fft")
def function_with_no_rule(x):
    return np.fft.fft(x)  # here


@case("complex128")
def dtype_with_no_graph(x):
    return x * COMPLEX  # here


@case("iterator")
def outer_iterator(x):
    return x * next(NUMBERS)  # here


@case("iterator")
def iterator_advanced_in_a_branch(x):
    items = iter([1, 2])
    if x[0] > 0:
        next(items)  # here
    return x * next(items)


@case("length or the keys of a list")
def list_that_grows_with_data(x):
    found = []
    while x.sum() < 100:
        x = x * 2
        found.append(x)  # here
    return found


@case("length or the keys of a list")
def outer_list_that_grows_with_data(x):
    if x[0] > 0:  # here
        LOG.append(x)


@case("how many items")
def filter_on_data(x):
    return [it for it in x if it > 0]  # here


@case("text needs")
def text_of_a_tensor(x):
    return f"{x.sum():.2f}"  # here


@case("text needs")
def text_by_an_operator(x):
    return "%r" % x.sum()  # noqa: UP031  # here


@case("text needs")
def text_by_a_method(x):
    return "{}".format(x[x > 0].size)  # noqa: UP032  # here


@case("shares_memory")
def memory_of_constants(x):
    square = np.zeros((4, 4))
    return np.shares_memory(square, square[0])  # here


@case("hash")
def key_from_data(x):
    return {0: 1}[int(x[0])]  # here


@case("nest only")
def recursion_on_data(x):
    return x if x.sum() < 1 else recursion_on_data(x / 2)  # here


@case("cannot outlive")
def returns_a_closure(x):
    return lambda: x  # here


@case("cannot be traced")
def write_by_a_function_with_no_rule(x):
    square = np.zeros((4, 4))
    np.place(square, square == 0, [1, 2])  # here
    return x @ square


@case("floating-point")
def errors_raised_by_numpy(x):
    with np.errstate(divide="raise"):  # here
        return 1 / x


@case("print")
def hidden_by_a_handler(x):
    try:
        print(x)  # here
    except Exception:
        return x


@pytest.mark.parametrize("function, message", CASES, ids=[it.__name__ for it, _ in CASES])
def test_the_error_names_the_line(function, message):
    x = X.copy()
    refused(function, x, match=message)
    assert (x == X).all() and not LOG


def test_the_line_is_the_callees():
    refused(lambda x: printing(x * 2), X, within=printing)


def test_a_cached_function_takes_only_constants():
    cached = functools.cache(abs)

    def function(x):
        return cached(x[0])  # here

    refused(function, X, match="constants")


def test_a_function_needs_its_source():
    with pytest.raises(jit.TraceError, match="source of .*<lambda>"):
        whole(eval("lambda x: x + 1"))(X)


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_a_file_that_changed_since_its_import_is_not_trusted(tmp_path):
    (path := tmp_path / "edited.py").write_text("def f(x):\n    return x + 1\n")
    module = imported(path)
    path.write_text("def f(x):\n    return x + 2\n")
    with pytest.raises(jit.TraceError, match="not what was imported"):
        whole(module.f)(X)


@pytest.mark.parametrize("body", ["print(x)", "x.reshape(5)"])
def test_in_an_installed_library_the_line_is_that_of_the_call(tmp_path, body):
    (path := tmp_path / "site-packages" / "library.py").parent.mkdir()
    path.write_text(f"def f(x):\n    return {body}\n")
    library = imported(path)

    def function(x):
        return library.f(x)  # here

    refused(function, X, match="library.f")
