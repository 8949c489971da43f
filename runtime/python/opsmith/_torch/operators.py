"""Defines an op's operators, and puts their kernels on the dispatcher's keys.

| name | form |
|---|---|
| `op_FP` | plain: the spec's arguments |
| `_op_FP`, `_op_grad_FP`, `_op_grad2_FP` | general: these also take a `Mode` |
| `op_FP_`, `_op_FP_` | in place, plain and general. They decompose into the next |
| `_op_write_FP` | in place, and returns no destination |
| `_op_shard_FP`, `_op_grad_shard_FP` | one rank's part, if the op reads `batch_index` |
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from opsmith._native import Op
from opsmith._signature import Signature
from opsmith._torch import autograd, in_place, schema, shapes, vmap
from opsmith._torch.derivative import Derivative
from opsmith._torch.kernel import run
from opsmith._torch.mode import Values, as_returned, split_call
from opsmith._torch.namespaces import Namespace, namespace
from opsmith._torch.numbering import SCHEMA, numbering
from opsmith._torch.state import entry_point

_ROOTS: dict[tuple[str, str, str], Derivative] = {}


def publish(op: Op) -> None:
    """Makes `torch.ops.<library>.<op>` stand for this op."""
    root = operator_of(op)
    namespace(op.library_name).alias(
        op.function_name, root.in_place.plain if op.in_place else root.plain
    )
    if len(op.return_names) > 1:
        _name_results(op, str(root.plain))


def operator_of(op: Op) -> Derivative:
    """Defines it on first use. Libraries of one name share the ops that are the same."""
    key = op.library_name, op.name, op.fingerprint
    if key not in _ROOTS:
        _ROOTS[key] = _define(op.twin() or op if op.in_place else op)
    return _ROOTS[key]


def _name_results(op: Op, name: str) -> None:
    """`torch.export.save` refuses a named tuple that has no name with PyTorch."""
    pytree: Any = torch.utils._pytree
    result_type = type(op.pack((None,) * len(op.return_names)))
    if result_type not in pytree.SUPPORTED_NODES:
        pytree._register_namedtuple(result_type, serialized_type_name=name)


def _define(op: Op) -> Derivative:
    space, root = namespace(op.library_name), Derivative(op)
    stem, fingerprint = schema.identifier(op.name), op.fingerprint
    root.plain = _functional(space, f"{stem}_{fingerprint}", root, is_plain=True)
    for derivative, infix in zip(root.chain(), ("", "_grad", "_grad2"), strict=False):
        name = f"_{stem}{infix}_{fingerprint}"
        derivative.general = _functional(space, name, derivative, is_plain=False)
        if derivative.signature.reads_batch_index:
            derivative.on_shard = _on_shard(
                space, f"_{stem}{infix}_shard_{fingerprint}", derivative
            )
    if twin := op.twin():
        root.in_place = writer = in_place.Writer(root, twin)
        writer.plain = _composite(space, f"{stem}_{fingerprint}_", writer, is_plain=True)
        writer.general = _composite(space, f"_{stem}_{fingerprint}_", writer, is_plain=False)
        writer.write = _writing(space, f"_{stem}_write_{fingerprint}", writer)
    return root


def _functional(space: Namespace, name: str, derivative: Derivative, is_plain: bool) -> Any:
    own = derivative.signature
    text = (schema.plain if is_plain else schema.general)(own, in_place=False)
    operator = _Definition(space, name, text, own)
    overload = operator.overload
    operator.kernel("CompositeExplicitAutograd", partial(run, derivative))
    operator.fake(partial(shapes.allocate, derivative))
    operator.kernel_with_keys("Autograd", autograd.Kernel(derivative, overload, is_plain))
    operator.kernel("FuncTorchBatched", partial(vmap.kernel, derivative))
    return overload


def _on_shard(space: Namespace, name: str, derivative: Derivative) -> Any:
    """`DTensor` calls it below autograd and the transforms, so it needs no rule for them."""
    own = derivative.signature
    operator = _Definition(space, name, schema.on_shard(own), own)
    operator.kernel_with_numbering(partial(run, derivative), partial(shapes.allocate, derivative))
    return operator.overload


def _composite(space: Namespace, name: str, writer: in_place.Writer, is_plain: bool) -> Any:
    own = writer.root.signature
    text = (schema.plain if is_plain else schema.general)(own, in_place=True)
    operator = _Definition(space, name, text, own)
    for key in ("CompositeImplicitAutograd", "FuncTorchBatched", "Functionalize"):
        operator.kernel(key, writer.composite)
    return operator.overload


def _writing(space: Namespace, name: str, writer: in_place.Writer) -> Any:
    own = writer.root.signature
    operator = _Definition(space, name, schema.writing(own), own)
    operator.kernel("CompositeExplicitAutograd", writer.run)
    operator.fake(writer.allocate)
    operator.kernel_with_keys("Autograd", writer.on_autograd)
    operator.kernel_with_keys("ADInplaceOrView", writer.count_versions)
    return operator.overload


class _Definition:
    """One operator. Its kernels take all the op's arguments and a `Mode`, and give all results."""

    def __init__(self, space: Namespace, name: str, text: str, own: Signature) -> None:
        tags = [torch.Tag.pt2_compliant_tag] if own.unified else []
        if any(result.found_axes for result in own.returns):
            # On a CUDA device it waits for the size, which no graph can capture.
            tags += [torch.Tag.dynamic_output_shape, torch.Tag.cudagraph_unsafe]
        self.overload = space.define(name, text, tags)
        self._library, self._name, self._own = space.library, name, own

    def kernel(self, key: str, kernel: Callable[..., Values]) -> None:
        self._library.impl(self._name, partial(self._call, kernel), key)

    def kernel_with_keys(self, key: str, kernel: Callable[..., Values]) -> None:
        self._library.impl(self._name, partial(self._call_with_keys, kernel), key, with_keyset=True)

    def fake(self, kernel: Callable[..., Values]) -> None:
        torch.library.register_fake(self.overload, partial(self._call, kernel), lib=self._library)

    def kernel_with_numbering(
        self, real: Callable[..., Values], fake: Callable[..., Values]
    ) -> None:
        """The operator starts with the arguments of `numbering`, which only `real` needs."""

        def run_real(mesh: str, batch: list[int], axes: list[int], *given: Any) -> Any:
            return self._call(partial(real, numbering=numbering(mesh, batch, axes)), *given)

        def run_fake(*given: Any) -> Any:
            return self._call(fake, *given[len(SCHEMA) :])

        self._library.impl(self._name, entry_point(run_real), "CompositeExplicitAutograd")
        torch.library.register_fake(self.overload, run_fake, lib=self._library)

    @entry_point
    def _call(self, kernel: Callable[..., Values], *given: Any) -> Any:
        return as_returned(kernel(*split_call(self._own, given)))

    @entry_point
    def _call_with_keys(self, kernel: Callable[..., Values], keys: Any, *given: Any) -> Any:
        return as_returned(kernel(keys, *split_call(self._own, given)))
