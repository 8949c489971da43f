"""The custom operators that stand for ops, and for their derivatives, in Paddle's graphs.

Paddle copes badly with optional tensors, so there is an operator for each form in which an op is
called. Its name says all that is needed to register it again, when a saved graph is loaded:

    opsmith_OP_FINGERPRINT_ARGS_RESULTS_f32v0     and then _dRESULTS for each derivative

There is a letter for each argument and result. `t` is a tensor, `n` None, `a` an attribute, `i` an
`int` attribute that the graph computes, and `w` numbers that stand for a tensor.
"""

import hashlib
import re
import threading
from itertools import count
from typing import NamedTuple

from opsmith._gradient import gradient_plan
from opsmith._native import Op, PaddleKernel
from opsmith._paddle import shim

NAME = re.compile(r"(opsmith_\w*?_[0-9a-f]{16})_([tnaiw]+)_([tn]+)_f(32|64)v\d+((?:_d[tn]+)*)")


class Slot(NamedTuple):
    """An argument or a result of a node."""

    letter: str
    word: int = 0
    """Where an attribute is among the words, which derivatives take over from their op."""


class Node(NamedTuple):
    name: str
    root: Op
    """The user's op, of which `op` is the derivative of this `order`."""
    order: int
    op: Op
    args: list[Slot]
    results: list[Slot]


def find(op: Op, args: str, results: str, in_float64: bool) -> Node:
    """Registers the node on first use."""
    start = f"{stem(op)}_{args}_{results}_f{64 if in_float64 else 32}"
    # Two builds of one spec may have different hand-written kernels.
    nodes = (register(f"{start}v{build}", op) for build in count())
    return next(node for node in nodes if node.root is op)


def derivative(node: Node, wanted: list[bool]) -> Node:
    return register(f"{node.name}_d{''.join('t' if it else 'n' for it in wanted)}", node.root)


def stem(op: Op) -> str:
    # Paddle takes any name with `_grad` in it for a gradient's.
    label = re.sub(r"\W", "_", f"opsmith_{op.name}", flags=re.ASCII).replace("_grad", "_Grad")
    identity = ascii((op.library_name, op.name, op.fingerprint))
    return f"{label}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def operands(slots: list[Slot]) -> list[int]:
    """The positions of those that are values of the graph."""
    return [at for at, slot in enumerate(slots) if slot.letter in "ti"]


def register(name: str, op: Op) -> Node:
    """Gives the node of that name, which may be another op's if it exists already."""
    with _lock:
        if name not in registered:
            registered[name] = _register(name, op)
        return registered[name]


registered: dict[str, Node] = {}
_lock = threading.Lock()


def _register(name: str, root: Op) -> Node:
    parts = NAME.fullmatch(name)
    assert parts
    op, derivatives = root, parts[5].split("_d")[1:]
    args = [Slot(letter, at) for at, letter in enumerate(parts[2])]
    results = [Slot(letter) for letter in parts[3]]
    for letters in derivatives:
        plan = gradient_plan(op)
        assert plan
        # Each result that is there has an upstream gradient.
        pool = args + results + results
        op, args, results = plan.op, [pool[at] for at in plan.sources], list(map(Slot, letters))

    inputs, outputs = operands(args), operands(results)
    sources = [
        (slot.letter, inputs.index(at) if at in inputs else slot.word)
        for at, slot in enumerate(args)
    ]
    inherited = parts[4] == "64", [slot.letter == "t" for slot in results]
    kernel = PaddleKernel(op, sources, outputs, inherited if derivatives else None)
    shim.register(name, len(inputs), len(outputs), kernel.address)
    return Node(name, root, len(derivatives), op, args, results)
