"""Writes graphs in the executor's own format, to test it apart from the tracer."""

import itertools
import json

import numpy as np

from opsmith import _native


class Builder:
    """A value is its id, as a `Ref`. Any other operand is a constant."""

    def __init__(self):
        self.ids = map(Ref, itertools.count())
        self.inputs, self.examples, self.nodes = [], [], []

    def input(self, example, **fields):
        if isinstance(example, np.ndarray | np.generic):
            fields = {"dtype": example.dtype.name, "shape": [None] * example.ndim} | fields
        else:
            fields = {"number": type(example).__name__} | fields
        self.inputs.append({"id": next(self.ids), **fields})
        self.examples.append(example)
        return self.inputs[-1]["id"]

    def node(self, op, *args, outs=1, **attrs):
        """An array among `args` becomes an input."""
        args = [self.input(it) if isinstance(it, np.ndarray | np.generic) else it for it in args]
        out = [next(self.ids) for _ in range(outs)]
        self.nodes.append({"op": op, **attrs, "args": operands(args), "out": out})
        return out[0] if outs == 1 else out

    def prim(self, name, *args, **attrs):
        return self.node("prim", *args, name=name, **attrs)

    def number(self, name, *args):
        return self.node("number", *args, name=name)

    def reduce(self, name, x, axes, keepdims=False):
        return self.node("reduce", x, name=name, axes=axes, keepdims=keepdims)

    def call(self, function, *args, outs=1):
        op = function.__globals__[f"_{function.__name__}"].__self__
        names = {"library": op.library_name, "name": op.name, "fingerprint": op.fingerprint}
        return self.node("call", *args, outs=outs, **names)

    def subscript(self, op, key, *before):
        parts, args = [], []
        for part in key if type(key) is tuple else (key,):
            if type(part) is slice:
                parts.append("slice")
                args += [part.start, part.stop, part.step]
            elif part is None or part is ...:
                parts.append("new" if part is None else "...")
            else:
                parts.append("at")
                args.append(part)
        return self.node(op, *before, *args, key=parts)

    def block(self, body, params=0):
        outer, self.nodes = self.nodes, []
        ids = [next(self.ids) for _ in range(params)]
        results = operands(body(*ids))
        inner, self.nodes = self.nodes, outer
        return {"params": ids, "nodes": inner, "results": results}

    def branch(self, condition, then, otherwise):
        blocks = {"then": self.block(then), "else": self.block(otherwise)}
        return self.node("if", condition, outs=len(blocks["then"]["results"]), **blocks)

    def loop(self, condition, state, body):
        block = self.block(body, len(state))
        return self.node("while", condition, *state, outs=len(state), body=block)

    def text(self, *outputs, writes=()):
        return json.dumps(
            {
                "inputs": self.inputs,
                "nodes": self.nodes,
                "outputs": [{"value": it} for it in operands(outputs)],
                "writes": [{"input": at, "value": value} for at, value in writes],
            }
        )

    def graph(self, *outputs, writes=(), libraries=()):
        return _native.Graph(self.text(*outputs, writes=writes), list(libraries))

    def run(self, *outputs, **options):
        """Runs it twice, since a second run reuses what the first one bound."""
        graph = self.graph(*outputs, **options)
        graph.run(*self.examples)
        results = graph.run(*self.examples)
        return results[0] if len(results) == 1 else results


class Ref(int):
    pass


def operands(values):
    def operand(value):
        if value is None or type(value) is Ref:
            return value
        if type(value) is float:
            return {"float": repr(value)}
        return {"text" if type(value) is str else type(value).__name__: value}

    return [operand(value) for value in values]


def run_node(op, *args, **attrs):
    builder = Builder()
    out = builder.node(op, *args, **attrs)
    return builder.run(*(out if type(out) is list else [out]))
