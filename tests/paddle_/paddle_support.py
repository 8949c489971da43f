"""What the tests of Paddle share."""

from functools import cache
from pathlib import Path

import numpy as np
import paddle
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
from paddle.jit.sot.utils import min_graph_size_guard, strict_mode_guard
from support import as_tuple, is_float
from support.frameworks.paddle import Paddle
from support.processes import run_script

import opsmith

HERE = Path(__file__).parent


@cache
def own_ops():
    return opsmith.load(HERE / "ops.yaml", name="paddle_tests")


def leaf(values, dtype="float32"):
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def run_python(code, *args, **environment):
    """In a new process, since Paddle's registrations and imports cannot be undone."""
    return run_script(code, *args, warnings="error:opsmith", **environment)


def in_ast(function):
    return paddle.jit.to_static(function, full_graph=True)


def in_sot(function):
    """It must become one graph, however small."""
    static = paddle.jit.to_static(function, full_graph=False)

    def call(*args):
        translations = OpcodeExecutorCache()
        translations.clear()
        with min_graph_size_guard(0), strict_mode_guard(True):
            results = static(*args)
        assert translations.translate_count == 1
        return results

    return call


class ToStatic(Paddle):
    """Runs the shared cases in one mode of `to_static`."""

    def __init__(self, mode):
        self.mode = mode

    def call(self, op, *args):
        return super().call(self.convert(op), *args)

    def vjp(self, op, args):
        return super().vjp(self.convert(op), args)

    def convert(self, op):
        def function(args):
            return op(*args)

        def call(*args):
            results = self.mode(function)(args)
            return tuple(results) if isinstance(results, list) else results

        return call


class Executor(Paddle):
    """Runs them in a program that is built by hand, and in which no size is known."""

    def call(self, op, *args):
        results = tuple(self.execute(lambda *values: as_tuple(op(*values)), args))
        return results if len(results) > 1 else results[0]

    def gradients(self, op, *args, upstream):
        def build(*values):
            inputs, seeds = values[: len(args)], values[len(args) :]
            leaves = [value for value, x in zip(inputs, args, strict=True) if is_float(x)]
            return paddle.static.gradients(as_tuple(op(*inputs)), leaves, seeds)

        return self.execute(build, [*args, *upstream])

    def execute(self, build, args):
        feed = {f"arg{at}": x for at, x in enumerate(args) if isinstance(x, np.ndarray)}
        paddle.enable_static()
        try:
            program = paddle.static.Program()
            with paddle.static.program_guard(program, paddle.static.Program()):
                values = [self.placeholder(f"arg{at}", x) for at, x in enumerate(args)]
                fetched = list(build(*values))
            feed = {n: x.view(np.uint16) if x.dtype == "bfloat16" else x for n, x in feed.items()}
            results = paddle.static.Executor(paddle.CPUPlace()).run(program, feed, fetched)
        finally:
            paddle.disable_static()
        return [x.view("bfloat16") if x.dtype == np.uint16 else x for x in results]

    def placeholder(self, name, x):
        if not isinstance(x, np.ndarray):
            return x
        value = paddle.static.data(name, [None] * x.ndim, x.dtype.name)
        value.stop_gradient = not is_float(x)
        return value


MODES = {"sot": ToStatic(in_sot), "ast": ToStatic(in_ast), "executor": Executor()}
