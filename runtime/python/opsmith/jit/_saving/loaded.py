"""A saved graph as a callable, which takes and gives the structures that its function did."""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from operator import itemgetter
from typing import Any

import numpy as np

from opsmith import _native
from opsmith._results import named_tuple
from opsmith.jit._containers import Layout, assemble, attributes, is_named_tuple
from opsmith.jit._saving.interface import Form, constant_of, has_form

Reader = Callable[[Any, list[Any]], None]
"""Puts the arrays of an argument in their places among the graph's inputs."""
Maker = Callable[[Sequence[Any]], Any]
"""Makes a part of the result from the graph's outputs."""

_KINDS = {name.lower(): it for name, it in vars(Parameter).items() if name.isupper()}


class _AsSaved:
    def __repr__(self) -> str:
        return "<as saved>"


class LoadedGraph:
    """What `jit.load` gives. `weights` has its arrays by name, which may be changed in place."""

    def __init__(
        self,
        graph: _native.Graph,
        weights: dict[str, Any],
        described: dict[str, Any],
        classes: Sequence[type],
    ) -> None:
        model = json.loads(graph.text)
        self.weights, self._graph = weights, graph
        self._names = [it.get("name") for it in model["inputs"]]
        self._written = [it["input"] for it in model["writes"]]
        self._output_count, self._needs_row_major = len(model["outputs"]), described["row_major"]
        self._classes = {cls.__name__: cls for cls in classes}

        parameters = described["parameters"]
        self._given: list[int] = []
        self._readers = {it["name"]: self._reader(it["form"], it["name"]) for it in parameters}
        self._held = [(at, name) for at, name in enumerate(self._names) if name in weights]
        if sorted(self._given + [at for at, _ in self._held]) != list(range(len(self._names))):
            raise ValueError("each input of the graph must be one argument or one weight")
        self._make = self._maker(described["result"])
        self.__signature__ = _signature(parameters)
        # Binding to a signature costs more than a small graph does.
        required = [it for it in parameters if not it["optional"]]
        is_plain = required == parameters[: len(required)] and all(
            it["kind"].startswith("positional") for it in required
        )
        self._positional = [self._readers[it["name"]] for it in required] if is_plain else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs: list[Any] = [None] * len(self._names)
        for position, name in self._held:
            inputs[position] = self.weights[name]
        if not kwargs and self._positional is not None and len(args) == len(self._positional):
            for read, value in zip(self._positional, args, strict=True):
                read(value, inputs)
        else:
            given = self.__signature__.bind(*args, **kwargs).arguments
            for name, parameter in self.__signature__.parameters.items():
                if name in given:
                    self._readers[name](given[name], inputs)
                elif parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
                    empty: Any = () if parameter.kind is Parameter.VAR_POSITIONAL else {}
                    self._readers[name](empty, inputs)
        if self._written or self._needs_row_major:
            self._check_memory(inputs)
        return self._make(self._graph.run(*inputs))

    def __repr__(self) -> str:
        return f"<LoadedGraph {self.__signature__}>"

    def _check_memory(self, inputs: list[Any]) -> None:
        """The graph was traced on row-major arrays that were apart."""
        for position in self._given:
            array, name = inputs[position], self._names[position]
            if self._needs_row_major and not array.flags.c_contiguous:
                raise ValueError(f"{name} must be C-contiguous, since the graph writes to a view")
            for other in range(len(inputs)) if position in self._written else self._written:
                if other != position and np.shares_memory(array, inputs[other]):
                    problem = f"shares memory with {self._names[other]}"
                    raise ValueError(f"{name} {problem}, and the graph writes to one of them")

    def _reader(self, form: Form, name: str) -> Reader:
        if form["kind"] == "input":
            self._given.append(position := form["position"])
            if type(position) is not int:
                raise TypeError(f"{position!r} is no position")
            return lambda value, inputs: inputs.__setitem__(position, _array(value, name))
        if "items" not in form:
            return _fixed(form, name)
        keys: Any
        if form["kind"] == "dict":
            keys = [self._maker(it)(()) for it in form["keys"]]
        else:
            keys = form["fields"] if form["kind"] == "dataclass" else range(len(form["items"]))
        readers = {
            key: self._reader(item, f"{name}[{key!r}]")
            for key, item in zip(keys, form["items"], strict=True)
        }

        def read(value: Any, inputs: list[Any]) -> None:
            items = _items(value, form)
            if items is None or items.keys() != readers.keys():
                listed = form.get("fields") or (keys if form["kind"] == "dict" else None)
                contents = f"with {', '.join(map(repr, listed))}" if listed else f"of {len(keys)}"
                raise TypeError(f"{name} must be a {form['kind'].replace('_', ' ')} {contents}")
            for key, reader in readers.items():
                reader(items[key], inputs)

        return read

    def _maker(self, form: Form) -> Maker:
        if form["kind"] == "output":
            return itemgetter(range(self._output_count).index(form["position"]))
        if "items" not in form:
            constant = constant_of(form)
            return lambda _: constant
        layout, makers = self._layout(form), list(map(self._maker, form["items"]))
        if len(form.get("fields") or form.get("keys") or makers) != len(makers):
            raise ValueError("a container must have an item for each key")
        return lambda outputs: assemble(layout, [make(outputs) for make in makers])

    def _layout(self, form: Form) -> Layout:
        if form["kind"] == "dict":
            return Layout(dict, tuple({self._maker(it)(()): None for it in form["keys"]}))
        if form["kind"] not in ("named_tuple", "dataclass"):
            return Layout({"tuple": tuple, "list": list}[form["kind"]])
        name, fields, is_tuple = form["name"], form["fields"], form["kind"] == "named_tuple"
        if not all(str.isidentifier(it) and not it.startswith("__") for it in (name, *fields)):
            raise ValueError(f"{name!r} and {fields!r} cannot name a class and its fields")
        cls = self._classes.get(name) or _new_class(name, tuple(fields), is_tuple)
        if not _has_fields(cls, fields, is_tuple):
            raise TypeError(f"{cls} is not a {form['kind']} with the fields {fields}")
        return Layout(cls, None if is_tuple else tuple(fields))


@functools.lru_cache(maxsize=256)
def _new_class(name: str, fields: tuple[str, ...], is_tuple: bool) -> type:
    if is_tuple:
        return named_tuple(name, list(fields), __name__)
    return dataclasses.make_dataclass(name, fields, namespace={"__module__": __name__})


def _has_fields(cls: Any, fields: list[str], is_tuple: bool) -> bool:
    if is_tuple:
        return is_named_tuple(cls) and list(cls._fields) == fields
    # An instance may hold more than its fields.
    return dataclasses.is_dataclass(cls) and all(
        it.name in fields for it in dataclasses.fields(cls)
    )


def _signature(parameters: list[dict[str, Any]]) -> Signature:
    """A positional parameter may be left out only if all after it may."""
    found, is_last = [], True
    for it in reversed(parameters):
        kind, has_default = _KINDS[it["kind"]], it["optional"]
        if kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            has_default = False
        elif kind is not Parameter.KEYWORD_ONLY:
            has_default = is_last = is_last and has_default
        default = _AsSaved() if has_default else Parameter.empty
        found.append(Parameter(it["name"], kind, default=default))
    return Signature(found[::-1])


def _array(value: Any, name: str) -> Any:
    cls = type(value)
    if cls is np.ndarray or issubclass(cls, np.generic):
        return value
    # The arrays of a function that is being traced pass for NumPy's, and are of no subclass.
    is_lazy = isinstance(value, np.ndarray | np.generic) and not issubclass(cls, np.ndarray)
    if is_lazy or cls is np.memmap:
        return np.asarray(value)
    raise TypeError(f"{name} must be a NumPy array, not {cls.__name__}")


def _fixed(form: Form, name: str) -> Reader:
    saved = constant_of(form)

    def read(value: Any, _inputs: list[Any]) -> None:
        if not has_form(value, form):
            raise ValueError(f"the graph was saved with {name} = {saved!r}, not {value!r}")

    return read


def _items(value: Any, form: Form) -> dict[Any, Any] | None:
    if form["kind"] == "dict":
        return value if isinstance(value, dict) else None
    if form["kind"] == "dataclass":
        return attributes(value) if dataclasses.is_dataclass(value) else None
    fields = getattr(value, "_fields", None)
    is_alike = fields is None or list(fields) == form.get("fields", list(fields))
    return dict(enumerate(value)) if isinstance(value, tuple | list) and is_alike else None
