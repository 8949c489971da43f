"""Threads share a hand-written kernel's batch, and never change its results."""

import sys
import threading

import numpy as np
import pytest
from support.kernels import PREFIXES, kernel, kernels

import opsmith


@pytest.fixture(autouse=True)
def restore_threads():
    before = opsmith.get_num_threads()
    yield
    opsmith.set_num_threads(before)


@pytest.mark.parametrize("language", PREFIXES)
@pytest.mark.parametrize("shape", [(20_011, 7), (301, 1031)])
def test_the_same_bits_with_any_number_of_threads(language, shape):
    x, g = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    outcomes = set()
    for count in (1, 2, 3, 7):
        opsmith.set_num_threads(count)
        y, pull_back = opsmith.vjp(kernel(language, "scale_rows"), x, x[0], x[1])
        arrays = y, *pull_back(g), kernel(language, "axpy")(x, g[0], 0.3)
        outcomes.add(tuple(array.tobytes() for array in arrays))
    assert len(outcomes) == 1


def test_a_slow_kernel_is_shared_even_on_a_few_elements():
    opsmith.set_num_threads(2)
    # On a busy machine, the other thread may wake only once a call is over.
    assert any(len(set(kernels().thread_of(np.zeros(16), 5_000))) == 2 for _ in range(100))


def test_other_python_threads_run_meanwhile():
    # These calls make the kernel look quick, as it is for some attributes.
    for _ in range(3):
        kernels().thread_of(0.0, 0)
    start, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    interval = sys.getswitchinterval()
    # Now the other thread gets the GIL only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        kernels().thread_of(0.0, 300_000)
        ran_during_call = bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_during_call
