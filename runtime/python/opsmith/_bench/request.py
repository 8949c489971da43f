"""What the options ask of each op. A name applies to every op that has it."""

import argparse
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opsmith._check.arrays import usable
from opsmith._check.inputs.rules import Name
from opsmith._signature import Arg, Signature


class Request(NamedTuple):
    op: str
    dtypes: dict[str | int, str]
    """By type variable."""
    pinned: dict[Name, Any]
    batch: tuple[int, ...] | None
    elements: int
    threads: int | None


def requests(args: argparse.Namespace, signatures: Sequence[Signature]) -> list[Request]:
    """One for each op in each dtype that it takes. Raises `LookupError` for a wrong option."""
    sizes, attributes = _by_name(args.size), _by_name(args.attr)
    dtypes = list(dict.fromkeys(args.dtype or []))
    _check_known("size", sizes, (name for it in signatures for name in it.sizes))
    settable = (arg for it in signatures for arg in it.args if _is_settable(arg))
    _check_known("attribute", attributes, (arg.name for arg in settable))
    _check_known("dtype", dtypes, (dtype for it in signatures for dtype in _dtypes_of(it)))
    for dtype in dtypes:
        if not usable([dtype]):
            raise LookupError(f"NumPy has {dtype} only with the package ml_dtypes")
    if args.batch and not any(map(is_batched, signatures)):
        raise LookupError("--batch needs an op with `...` in its arguments. Use --size")

    made = []
    for signature in signatures:
        pinned: dict[Name, Any] = {
            ("Size", at): sizes[name] for at, name in enumerate(signature.sizes) if name in sizes
        }
        for at, arg in enumerate(signature.args):
            if arg.name in attributes and _is_settable(arg):
                pinned["Attr", at] = _value(signature.name, arg, attributes[arg.name])
        batch = args.batch if is_batched(signature) else ()
        for dtype in [it for it in dtypes if it in _dtypes_of(signature)] if dtypes else [None]:
            wished = _type_variables(signature, dtype)
            made.append(Request(signature.name, wished, pinned, batch, args.elements, args.threads))
    return made


def is_batched(signature: Signature) -> bool:
    return any(arg.tensor and arg.tensor.batched for arg in signature.args)


def _by_name(pairs: list[tuple[str, Any]] | None) -> dict[str, Any]:
    # Python compares identifiers in this form.
    return {unicodedata.normalize("NFKC", name): value for name, value in pairs or []}


def _check_known(noun: str, wanted: Iterable[str], known: Iterable[str]) -> None:
    names = list(dict.fromkeys(known))
    for name in wanted:
        if name not in names:
            others = f"The {noun}s are: {', '.join(names)}" if names else "They have none"
            raise LookupError(f"none of these ops has the {noun} `{name}`. {others}")


def _is_settable(arg: Arg) -> bool:
    return arg.tensor is None or arg.optional


def _dtypes_of(signature: Signature) -> list[str]:
    return [dtype for arg in signature.args if arg.tensor for dtype in arg.tensor.dtypes]


def _type_variables(signature: Signature, dtype: str | None) -> dict[str | int, str]:
    """Each has the dtype if it can, or else float32 if it can."""
    tensors = [arg.tensor for arg in signature.args if arg.tensor]
    return {
        tensor.type_var: choice
        for tensor in tensors
        for choice in ("float32", dtype)
        if tensor.type_var and choice and choice in tensor.dtypes
    }


def _value(op: str, arg: Arg, text: str) -> Any:
    words: dict[str, Any] = {"None": None} if arg.optional else {}
    words |= {"True": True, "False": False} if arg.kind == "bool" else {}
    words |= {choice: choice for choice in arg.choices}
    if text in words:
        return words[text]
    number = {"int": int, "float": float}.get(arg.kind)
    try:
        if number:
            return number(text)
    except ValueError:
        pass
    allowed = [*{"int": ["an int"], "float": ["a float"]}.get(arg.kind, []), *words]
    raise LookupError(f"{op}: {arg.name} must be {' or '.join(allowed)}, not `{text}`")
