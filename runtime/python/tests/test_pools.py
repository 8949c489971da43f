"""Whose threads do the work, the GIL, and the settings."""

import sys
import threading

import numpy as np
import pytest
import torch

import opsmith

LARGE = 1 << 22

COUNT_NEW_THREADS = f"""
    import os
    import numpy as np, opsmith
    ops, x = load(), np.full({LARGE}, 3, np.float32)

    def new_threads(x):
        before = len(os.listdir("/proc/self/task"))
        y = ops.product(x, x)
        after = len(os.listdir("/proc/self/task"))
        assert (np.asarray(y) == 9).all()
        return after - before
"""


def test_the_number_of_threads_is_a_limit(fresh_process):
    script = """
    print(opsmith.get_num_threads(), new_threads(x))
    opsmith.set_num_threads(3)
    print(opsmith.get_num_threads(), new_threads(x), new_threads(x))
    """
    process = fresh_process(COUNT_NEW_THREADS + script, OPSMITH_NUM_THREADS="1")
    assert process.stdout.splitlines() == ["1 0", "3 2 0"], process.stderr


def test_pytorch_lends_its_threads_except_in_a_forked_child(fresh_process):
    script = """
    import signal, torch
    torch.set_num_threads(3)
    tensor = torch.from_numpy(x) + 0
    print(new_threads(tensor), new_threads(x), flush=True)
    if os.fork() == 0:
        signal.alarm(120)
        print(new_threads(tensor), new_threads(x), flush=True)
        os._exit(0)
    print(os.wait()[1], new_threads(x))
    """
    process = fresh_process(COUNT_NEW_THREADS + script, OPSMITH_NUM_THREADS="3")
    assert process.stdout.splitlines() == ["0 2", "2 0", "0 0"], process.stderr


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy], ids=["numpy", "torch"])
@pytest.mark.parametrize(("size", "releases"), [(4, False), (LARGE, True)])
def test_only_a_long_call_lets_other_python_threads_run(ops, convert, size, releases):
    if convert is torch.from_numpy and not releases and torch.__version__ < "2.16":
        pytest.skip("the result is made through Python, where PyTorch releases the GIL")
    x, start, ran = convert(np.ones(size, np.float32)), threading.Event(), []
    # Freeing a tensor releases the GIL too, so the results are kept.
    kept = [ops.product(x, x)]
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    interval = sys.getswitchinterval()
    # Now the other thread gets the GIL only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        while not ran and len(kept) < 30:
            kept.append(ops.product(x, x))
        ran_during_calls = bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_during_calls == releases


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (-1, ValueError), (10**30, ValueError), (2.0, TypeError), (True, TypeError)],
)
def test_a_wrong_number_of_threads_changes_nothing(count, error):
    before = opsmith.get_num_threads()
    with pytest.raises(error, match="^set_num_threads: count"):
        opsmith.set_num_threads(count)
    assert opsmith.get_num_threads() == before


@pytest.mark.parametrize("name", ["OPSMITH_NUM_THREADS", "OPSMITH_MAX_ISA"])
def test_a_wrong_variable_stops_the_import_and_an_empty_one_does_not(fresh_process, name):
    stderr = fresh_process("import opsmith", **{name: "many"}).stderr
    assert f'ValueError: {name} is "many", but' in stderr
    assert fresh_process("import opsmith", **{name: ""}).returncode == 0


def test_the_instruction_set_can_be_capped(fresh_process):
    script = "from opsmith import _native; print(_native.current_isa())"
    assert fresh_process(script, OPSMITH_MAX_ISA="portable").stdout == "portable\n"


def test_forks_and_an_exit_while_eight_threads_are_calling(fresh_process):
    script = """
    import os, signal, threading
    import numpy as np
    ops, x = load(), np.full(1 << 19, 3, np.float32)
    start, called = threading.Barrier(8), threading.Semaphore(0)

    def call_for_ever():
        # Their first calls, which set up the adapter and the pool, come all at once.
        start.wait()
        assert (ops.product(x, x) == 9).all()
        called.release()
        while True:
            ops.product(x, x)

    signal.alarm(300)
    for _ in range(8):
        threading.Thread(target=call_for_ever, daemon=True).start()
    for _ in range(8):
        called.acquire()
    for _ in range(5):
        if os.fork() == 0:
            signal.alarm(120)
            os._exit(int((ops.product(x, x) != 9).any()))
        print(os.wait()[1])
    """
    process = fresh_process(script, OPSMITH_NUM_THREADS="3")
    assert (process.stdout.split(), process.returncode) == (["0"] * 5, 0), process.stderr
