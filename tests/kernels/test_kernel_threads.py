"""Threads share a hand-written kernel's batch, and never change its results."""

import threading
import time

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
    seen = [set(kernels().thread_of(np.zeros(16), 5_000)) for _ in range(3)]
    assert len(seen[-1]) == 2


def test_other_python_threads_run_meanwhile():
    for _ in range(3):
        kernels().thread_of(0.0, 0)
    beats, finished = [], threading.Event()

    def beat():
        while not finished.wait(0.001):
            beats.append(time.monotonic())

    thread = threading.Thread(target=beat)
    thread.start()
    kernels().thread_of(0.0, 300_000)
    end = time.monotonic()
    finished.set()
    thread.join()
    assert any(end - 0.28 < moment < end - 0.02 for moment in beats)
