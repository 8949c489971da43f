"""The Python that full-graph mode interprets, apart from control flow on data."""

import abc
import collections
import contextlib
import copy
import enum
import functools
import itertools
import math
import operator
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from support.both_ways import agree, whole

from opsmith import static

X = np.arange(6.0).reshape(2, 3) - 2
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


class Mode(enum.Enum):
    ADD = 1
    SCALE = 2

    def apply(self, x):
        return x + self.value if self is Mode.ADD else x * self.value


class Access(enum.Flag):
    READ, WRITE, RUN = 1, 2, 4

    def __eq__(self, other):
        return self.value == other

    __hash__ = enum.Flag.__hash__


class Label:
    def __str__(self):
        return "str"

    def __format__(self, spec):
        return f"format {spec}"


class Row(collections.abc.Sequence):
    def __len__(self):
        return 2

    def __getitem__(self, position):
        return (3, 4)[position]

    def __iter__(self):
        return iter((3, 4))


class Settings(dict):
    __getattr__ = dict.__getitem__


class Module(abc.ABC):
    gain = 2

    def __call__(self, *args, **kwargs):
        return self.forward(*args, **kwargs)

    @abc.abstractmethod
    def forward(self, x): ...

    def parameters(self):
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                yield value
            elif isinstance(value, Module):
                yield from value.parameters()


class Linear(Module):
    def __init__(self, size):
        super().__init__()
        self.weight = np.eye(size) * 0.5
        self.__bias = np.ones(size)

    @property
    def bias(self):
        return self.__bias

    @bias.setter
    def bias(self, value):
        self.__bias = value

    @staticmethod
    def activation(x):
        return np.maximum(x, 0)

    @classmethod
    def scaled(cls, x):
        return x * cls.gain

    def forward(self, x):
        return self.scaled(self.activation(x @ self.weight + self.bias))


class Residual(Linear):
    gain = 3

    def __init__(self, size):
        super().__init__(size)
        self.inner = Linear(size)

    def forward(self, x, *, keep=1.0):
        return x * keep + super().forward(self.inner(x))


class Dual:
    __slots__ = ("slope", "value")
    __array_ufunc__ = None

    def __init__(self, value, slope):
        self.value, self.slope = value, slope

    def __add__(self, other):
        if not isinstance(other, Dual):
            return NotImplemented
        return Dual(self.value + other.value, self.slope + other.slope)

    def __rmul__(self, factor):
        return Dual(factor * self.value, factor * self.slope)

    def __neg__(self):
        return -1 * self

    def __len__(self):
        return 2

    def __getitem__(self, at):
        return (self.value, self.slope)[at]

    def __repr__(self):
        return "Dual"


class Scope:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log.append("in")
        return len(self.log)

    def __exit__(self, kind, error, traceback):
        self.log.append(kind and kind.__name__)
        return kind is KeyError


class Failure(Exception):
    def __init__(self, code):
        super().__init__(f"code {code}")
        self.code = code


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) * 2

    return wrapper


@doubled
def shifted(x, by=1, /, *more, scale=1, **named):
    return (x + by + sum(more)) * scale + len(named)


@functools.lru_cache
def table(size):
    return np.linspace(0, 1, size)


MODEL, SETTINGS = Residual(3), Settings(scale=3, names=["a", "b"])
OPTIONS = MappingProxyType({"shift": 1})
PARTIAL = functools.partial(shifted, scale=X)


@program
def arguments(x):
    return shifted(x), shifted(x, 2, 3, 4, scale=2, by=0), shifted(*[x, 1], a=1), PARTIAL(x)


@program
def objects(x):
    return MODEL(x, keep=0.5), [it.sum() for it in MODEL.parameters()], type(MODEL).__name__


@program
def objects_made_inside(x):
    layer = Residual(3)
    layer.bias = x[0]
    twin = copy.deepcopy(layer)
    twin.weight += 1
    return layer(x), twin(x), copy.copy(layer).weight is layer.weight, layer


@program
def operators_of_a_class(x):
    total = -(x * Dual(x, 1.0) + Dual(x + 1, x))
    value, slope = total
    return value, slope, len(total), bool(total), f"{total}", total == total, total != Dual(1, 2)


@program
def classes_and_functions_defined_inside(x):
    class Base:
        def apply(self, y):
            return y + x

    class Child(Base):
        factor = 2

        @doubled
        def apply(self, y):
            return super().apply(y) * self.factor

    def power(y, n=3):
        return y * power(y, n - 1) if n else 1

    return Child().apply(x), power(x), [f() for f in [lambda k=k: x * k for k in range(3)]]


@program
def enums_and_mappings(x):
    names = {name: at for at, name in enumerate(SETTINGS["names"])}
    return [it.apply(x) for it in Mode], Mode(2).name, x * SETTINGS.scale, {**names, **SETTINGS}


@program
def lists_and_dicts(x):
    items = [x, x + 1] + [x * 2] * 2
    items[1:3] = reversed(items[1:3])
    items += (it for it in x)
    del items[0]
    first, *rest, last = items
    groups = collections.defaultdict(list)
    for at, it in enumerate(rest):
        groups[at % 2].append(it)
    named = dict(zip("ab", rest, strict=False), c=items.pop())
    named.setdefault("d", first)
    named.update(a=named.pop("b"), e=named.get("z", 0))
    window = collections.deque(items, maxlen=2)
    window.append(last)
    return items, dict(groups), named, list(window), sorted(named, reverse=True), "a" in named


@program
def iterators(x):
    rows = iter(x)
    first = next(rows)
    pairs = [a * b for a, b in itertools.product(x, [1, 2])]
    joined = list(itertools.chain(rows, itertools.islice(itertools.cycle(pairs), 5)))
    folded = functools.reduce(operator.mul, map(abs, filter(lambda it: it.ndim, joined)))
    ranked = sorted([(2, x), (1, -x)], key=operator.itemgetter(0))
    return first, folded, list(itertools.accumulate(pairs)), ranked, next(rows, None)


@program
def text_and_types(x):
    kinds = isinstance(x, np.ndarray), isinstance(x[0, 0], float), type(x) is np.ndarray
    label = f"{x.dtype.name:>8}{x.shape!r}" + "-".join(str(it) for it in range(x.ndim)) + "%d" % 3  # noqa: UP031
    return kinds, label, hasattr(x, "shape"), hasattr(x, "kind"), np.isscalar(x.sum()), x is None


@program
def constants_from_numpy(x):
    inverse = np.linalg.inv(np.eye(3) * 2 + np.ones((3, 3)))
    waves = np.cos(np.linspace(0, np.pi, 3)) * np.float32(0.5) * np.finfo(x.dtype).eps
    return x @ inverse + waves + table(3), math.gcd(4, 6), np.sqrt(x.shape[1]), np.add.reduce(x)


@program
def lists_given_to_numpy(x):
    return (
        np.mean([x[0], x[1]], axis=0),
        np.array([x.sum(), 1]),
        np.tanh([x[0, 0], 2.0]),
        x.tolist(),
    )


@program
def handlers_and_contexts(x):
    log = []
    try:
        x + np.ones(5)
    except ValueError:
        log.append("shapes")
    try:
        raise Failure(3)
    except Failure as error:
        log.append(error.code)
    else:
        log.append("else")
    finally:
        log.append("finally")
    with Scope(log) as depth, contextlib.nullcontext():
        x = x * depth
        log.append({}["missing"])
    return x, log


@program
def imports_and_namespaces(x):
    import numpy.linalg
    from numpy import tanh

    space = SimpleNamespace(y=tanh(x))
    space.z = numpy.exp(x)
    del space.y
    names = vars(space)
    names["a"] = x[np.s_[:, 1:]]
    space.__dict__.update(b=[x[at] for at in np.ndindex(x.shape)])
    space.c = "b" in names and dict(names)
    return space, static.setitem(x, 0, 5.0)


@program
def equality_and_membership(x):
    both = Access.READ | Access.WRITE
    spaces = [SimpleNamespace(a=1) == SimpleNamespace(a=it) for it in (1, 2)]
    return spaces, both == 3, both in both | Access.RUN, b"ab" in b"abc"


@program
def own_formats(x):
    return f"{Label()} {Label():>3} {Label()!s}"


@program
def patterns_on_any_sequence_or_mapping(x):
    match Row(), OPTIONS:
        case [_, scale], {"shift": shift}:
            return x * scale + shift


@program
def strides_of_constants(x):
    grid = np.arange(24).reshape(2, 3, 4)
    views = grid.T, grid.T[::2], grid.swapaxes(0, 1)[::-1], np.broadcast_to(grid[0].T, (2, 4, 3))
    return [(it.flatten("K"), it.flatten("A"), np.isfortran(it)) for it in views]


@program
def results_that_share_memory(x):
    y = x + 1
    return x, x.T, y, y[0], [y, y]


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda it: it.__name__)
def test_it_agrees_with_the_plain_call(function):
    agree(function, X, X * 3, traces=1)


def test_results_share_memory_as_the_plain_ones_do():
    traced = whole(results_that_share_memory)
    for x in (X.copy(), X.copy()):
        same, flipped, y, row, pair = traced(x)
        assert same is x and flipped.base is x and row.base is y and pair[0] is pair[1] is y


def test_each_call_gives_new_containers_and_arrays():
    traced = whole(lambda x: ([x], np.array([1.0, 2.0])))
    items, constant = traced(X)
    items.clear()
    constant[:] = 0
    items, constant = traced(X)
    assert len(items) == 1 and constant.tolist() == [1, 2]


def test_lambdas_on_one_line_are_told_apart():
    first, second = (lambda x: x + 1), (lambda x: x * 5)
    agree(first, X, traces=1)
    agree(second, X, traces=1)


def test_an_object_or_a_method_may_be_the_function():
    for function in (MODEL, MODEL.forward, PARTIAL, np.tanh):
        agree(function, X, X + 1, traces=1)


def test_an_error_comes_after_the_effects_before_it():
    def function(x):
        x[0] = 9
        return x + np.ones(5)

    agree(function, X, traces=0)
