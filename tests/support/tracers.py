"""Each framework's tracer. With `whole`, the graph may not break."""

import importlib
from functools import partial

from support.frameworks import by_name

_TENSORS = ("Tensor", "ArrayImpl", "Tracer")
"""How the names of the frameworks' array types end."""


def torch_compile(function, whole):
    torch = importlib.import_module("torch")
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=whole)


def jax_jit(function, whole):
    return importlib.import_module("jax").jit(function)


def paddle_to_static(function, whole):
    return importlib.import_module("paddle").jit.to_static(function, full_graph=whole)


TRACERS = {"torch": torch_compile, "jax": jax_jit, "paddle": paddle_to_static}


class Traced:
    """A framework in which each op runs inside one graph."""

    def __init__(self, name):
        self.name, self.framework, self.tracer = name, by_name(name), TRACERS[name]

    def call(self, op, *args):
        return self.framework.call(partial(self.run, op), *args)

    def gradients(self, op, *args, upstream=None):
        return self.framework.gradients(partial(self.run, op), *args, upstream=upstream)

    def run(self, op, *args):
        tensors = {at: x for at, x in enumerate(args) if type(x).__name__.endswith(_TENSORS)}
        plain = [None if at in tensors else x for at, x in enumerate(args)]
        places = list(tensors)

        def function(given):
            values = list(plain)
            for k in range(len(places)):
                values[places[k]] = given[k]
            return op(*values)

        results = self.tracer(function, True)(list(tensors.values()))
        return tuple(results) if isinstance(results, list) else results
