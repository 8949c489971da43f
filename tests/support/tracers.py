"""Each framework's tracer. With `whole`, the graph may not break."""

import importlib


def torch_compile(function, whole):
    torch = importlib.import_module("torch")
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=whole)


def jax_jit(function, whole):
    return importlib.import_module("jax").jit(function)


def paddle_to_static(function, whole):
    return importlib.import_module("paddle").jit.to_static(function, full_graph=whole)


TRACERS = {"torch": torch_compile, "jax": jax_jit, "paddle": paddle_to_static}
