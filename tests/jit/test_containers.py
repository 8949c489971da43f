"""Named tuples, lists, dicts and dataclasses go in and come out, with no break, in both modes."""

import collections
import dataclasses
from typing import ClassVar, NamedTuple

import numpy as np
import pytest
from support.both_ways import agree

from opsmith import ops
from opsmith.jit._containers import flatten, unflatten

X = np.arange(6.0).reshape(2, 3)
Pair = collections.namedtuple("Pair", "first second", defaults=[np.ones(3)])
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


class State(NamedTuple):
    position: np.ndarray
    speed: float = 0.5

    @property
    def ahead(self):
        return self.position + self.speed

    def moved(self):
        return self._replace(position=self.ahead)


class Polar(Pair):
    __slots__ = ()

    def __new__(cls, radius):
        return super().__new__(cls, radius, radius * 2)

    def __add__(self, other):
        return Polar(self.first + other.first)


@dataclasses.dataclass
class Batch:
    kind: ClassVar[str] = "batch"
    inputs: np.ndarray
    scale: dataclasses.InitVar[float] = 2.0
    extras: list = dataclasses.field(default_factory=list)
    scaled: np.ndarray = dataclasses.field(init=False)

    def __post_init__(self, scale):
        self.scaled = self.inputs * scale


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Frozen:
    value: np.ndarray
    name: str = "frozen"


@program
def named_tuples_made_inside(x):
    pair = Pair(x + 1, second=x * 2)
    first, second = pair
    return Pair(first * pair.second + pair[0] - second), Pair._make([x, x]), len(pair), pair[::-1]


@program
def their_helpers(x):
    pair = Pair(x)._replace(second=x - 1)
    doubled = {name: getattr(pair, name) * 2 for name in pair._fields}
    return pair._asdict(), Pair(**doubled), type(pair)(*pair), isinstance(pair, Pair | list)


@program
def typed_ones_with_methods(x):
    return State(x).moved().moved(), State._field_defaults, Polar(x) + Polar(x + 1)


@program
def classes_made_inside(x):
    Local = collections.namedtuple("Local", ["a", "b"], defaults=[2])

    class Typed(NamedTuple):
        a: np.ndarray
        b: int = 3

    @dataclasses.dataclass
    class Record:
        a: np.ndarray
        b: list = dataclasses.field(default_factory=list)

    return Local(x + 1), Typed(x * Local(x).b), Record(x - 1)


@program
def those_of_ops(x):
    result = ops.add_rms_norm(x, x, x[1])
    return result._replace(y=result.y + result.total)


@program
def dataclasses_made_inside(x):
    batch = Batch(x, 3.0)
    batch.extras.append(Frozen(value=batch.scaled))
    changed = dataclasses.replace(batch.extras[0], value=x + 1)
    names = [it.name for it in dataclasses.fields(batch)]
    return batch, Batch(x), changed, dataclasses.asdict(changed), names, batch.kind


@program
def nesting(x):
    return {"a": [x + 1, (x, {2: Pair(None, "text")})], "b": collections.OrderedDict(z=x.sum())}


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda it: it.__name__)
def test_made_inside(unbroken, function):
    agree(function, X, X + 1, static=unbroken, traces=1)


def test_passed_in(unbroken):
    def function(state, data):
        batch, frozen = data["items"]
        y = state.ahead * batch.scaled + frozen.value + data["pair"].second
        return state._replace(position=y), dataclasses.replace(frozen, value=y)

    def arguments(x):
        return State(x), {"items": [Batch(x), Frozen(value=-x)], "pair": Pair(x)}

    agree(function, arguments(X), arguments(X * 2), static=unbroken, traces=1)


def test_the_result_has_the_very_class(unbroken):
    traced = unbroken(lambda it: it._replace(**{it._fields[0]: it[0] + 1}))
    twin = collections.namedtuple("Pair", "first second")
    for cls in (Pair, twin, State, Pair):
        assert type(traced(cls(X, 1.0))) is cls


def test_the_callers_containers_are_changed(unbroken):
    def function(items, named, batch):
        items.append(items.pop(0) + 1)
        named["new"] = named.pop("old") * 2
        batch.inputs = batch.inputs + 1
        batch.scaled += 1

    call = [X, X + 1], {"old": X + 2, "kept": 1}, Batch(X + 3)
    agree(function, call, call, static=unbroken, traces=1)


def test_through_branches_and_loops(static):
    def function(state, batch):
        while state.position.sum() < 30:
            state = state.moved()
            batch = Batch(batch.scaled) if state.position[0, 0] > 1 else batch
        return state, batch

    agree(function, (State(X), Batch(X)), (State(X * 9), Batch(X)), static=static, traces=1)


def test_errors_are_pythons(static):
    for function in (
        lambda x: Pair(),
        lambda x: Pair(x)._replace(third=1),
        lambda x: setattr(Frozen(value=x), "name", ""),
    ):
        agree(function, X, static=static)


def test_a_container_within_itself_is_a_leaf():
    cycle = [1]
    cycle.append(cycle)
    leaves, tree = flatten({"a": Pair(cycle, 2)})
    assert [it is cycle for it in leaves] == [False, True, False]
    assert unflatten(tree, "xyz") == {"a": Pair(["x", "y"], "z")}
