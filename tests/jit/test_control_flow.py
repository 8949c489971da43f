"""Branches and loops on data in full-graph mode. One graph must serve every path."""

import functools
import itertools
import math

import numpy as np
import pytest
from support.both_ways import agree, whole

from opsmith import jit, ops

VECTORS = [
    np.array(it, np.float32)
    for it in ([1, 2, 3, 4], [-1, -2, -3, -4], [0, 0, 0, 0], [9, -8, 30, 0.5], [0.5, 0.25, -1, 2])
]
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def clipped(x, limit=3):
    if x.max() > limit:
        return x / x.max() * limit
    return x


class Halver:
    def __init__(self, limit):
        self.limit = limit

    def is_large(self, x):
        return abs(x).sum() > self.limit

    def __call__(self, x):
        while self.is_large(x):
            x = x / 2
        return x


HALVER = Halver(2.0)
LAYERS = [lambda x: x + 1, np.tanh, clipped]


@program
def elif_chain(x):
    if x.sum() > 20:
        y = x - 1
    elif x.sum() > 0:
        y = x * 2
    elif x[0] == 0:
        y = np.ones_like(x)
    else:
        y = -x
    return y + 1


@program
def conditional_expressions(x):
    return (x if x[0] > 0 else -x) * (2 if x[1] > 0 else 3)


@program
def and_or_not(x):
    a, b = x[0] > 0, x[1] > 0
    if a and not b or not a and x[2] < -2:
        x = x + 1
    return x, a and b, a or b, not a, x[0] and x[1], x[0] or 5


@program
def short_circuit_protects_an_index(x):
    at = np.argmax(x) + 1
    return x[at] if at < len(x) and x[at] != 0 else x[0]


@program
def chained_comparison(x):
    return x + 1 if 0 < x[0] < x[1] <= 2 else x, 0 <= x[0] < 2


@program
def early_returns(x):
    if x[0] > 5:
        return x
    y = x + 1
    if y[0] > 1:
        if y[1] > 2:
            return y * 2
        y = y - 5
    z = y * y
    if z.sum() > 10:
        return z
    return -z


@program
def results_of_other_types(x):
    if x[0] > 5:
        return None
    if x[0] > 0:
        return x[:2], "positive"
    if x[0] < 0:
        return {"sum": x.sum().astype(np.int32)}


@program
def shapes_that_differ(x):
    y = x[:2] if x[0] > 0 else np.concatenate([x, x])
    return y * 2, len(y), y.shape


@program
def constants_that_python_needs(x):
    axis = 0 if x[0] > 0 else 1
    return x.reshape(2, 2).sum(axis=axis), f"axis {axis}"


@program
def variable_of_one_branch(x):
    if x[0] > 0:
        y = x + 1
    return y


@program
def while_with_a_counter(x):
    steps = 0
    while np.abs(x).sum() < 100 and steps < 9:
        x = x * 2
        steps += 1
    return x, steps


@program
def while_true(x):
    while True:
        x = x / 2 + 1
        if np.abs(x - 2).max() < 0.01:
            break
    return x


@program
def break_continue_and_else(x):
    total = np.float32(0)
    for value in x:
        if value < 0:
            continue
        if value > 3:
            break
        total += value
    else:
        total = -total
    return total, value


@program
def while_else(x):
    n = 0
    while x[n] > 0:
        n += 1
        if n == 3:
            break
    else:
        return -1
    return n


@program
def return_from_nested_loops(x):
    for i in range(4):
        j = 0
        while j < i:
            if x[i] + x[j] > 4:
                return i, j
            j += 1
    return -1, -1


@program
def range_of_a_tensor(x):
    total, n = 0, np.argmax(x)
    for i in range(n):
        total = total + x * i
    for i in range(int(n) + 3, 0, -2):
        total += i
    for i in range(0, 7, n + 1):
        total -= i
    return total


@program
def long_range_with_a_break(x):
    for step in range(10**9):  # noqa: B007
        x = x * 0.5
        if np.abs(x).max() < 1e-2:
            break
    return x, step


@program
def endless_count(x):
    for step in itertools.count(1):
        if (x * step).sum() > 30 or step > 40:
            return step


@program
def loop_over_masked_values(x):
    total = 0.0
    for at, value in enumerate(x[x > 0]):
        total += at * value
    return total


@program
def best_so_far(x):
    best = None
    for value in x[x != 0]:
        if best is None or value > best:
            best = value
    return best


@program
def array_that_grows(x):
    while x.sum() < 50 and len(x) < 20:
        x = np.concatenate([x, x[-2:] + 1])
    return x


@program
def swap_and_unpack(x):
    a, b = x[0], x[1]
    while a < 20 and b > 0:
        a, b = b, a + b
    return a, b


@program
def list_that_is_rebuilt(x):
    parts = [x, x + 1]
    while parts[1].sum() < 60:
        parts = [abs(it) * 2 + k for k, it in enumerate(parts)]
    return parts


@program
def dict_that_is_rebuilt(x):
    state = {"a": x, "b": x * x + 1}
    while state["b"].sum() < 60:
        state = {name: it * 2 for name, it in state.items()}
    return state


@program
def containers_changed_in_branches(x):
    state, pair = {"y": x, "n": 0}, [x, 1]
    while state["n"] < x[0]:
        state["n"] += 1
        if state["n"] % 2:
            pair[0] = pair[0] + state["n"]
    return state, pair


@program
def append_after_an_early_return(x):
    found = []
    if x[0] < 0:
        return x
    found.append(x + 1)
    found.append(x * 2)
    return np.stack(found).sum(axis=0)


@program
def callees(x):
    return HALVER(clipped(x * 2, limit=5)) + functools.partial(clipped, limit=1)(x)


@program
def closures_and_lambdas(x):
    count = 0

    def step(y):
        nonlocal count
        if y > 0:
            count += 1
        return (lambda z: z if z > 1 else -z)(y)

    return np.stack([step(it) for it in x]), count


@program
def nested_static_functions(x):
    return WHOLE_CLIPPED(x) + DEFAULT_CLIPPED(x, 2) + jit.to_static(lambda y: clipped(y, 1))(x)


WHOLE_CLIPPED, DEFAULT_CLIPPED = whole(clipped), jit.to_static(clipped)


@program
def function_chosen_by_data(x):
    activation = np.exp if x[0] < 0 else clipped
    return LAYERS[int(np.argmax(x[:3]))](activation(x))


@program
def loop_over_a_list_with_a_break(x):
    for layer in LAYERS:
        x = layer(x)
        if x.sum() > 10:
            break
    return x


@program
def list_indexed_by_a_long_loop(x):
    weights = [0.5 + it for it in range(20)]
    for i in range(20):
        x = x + weights[i]
        if x[0] > 20:
            break
    return x


@program
def builtins_on_data(x):
    found = any(it > 3 for it in x), all(x > 0), sum(it for it in x if it > 0), 3 in x
    return found, max(x[0], x[1], 0), min(x), max(x, key=abs), x[0] in (0, 9), round(x[3] * 3)


@program
def python_numbers_from_data(x):
    a, n = x[0].item(), int(x[1])
    return a / 3, n // 2, float(x[2]) ** 2, bool(x[3]), math.sqrt(abs(a)), math.floor(a / 2), x * a


@program
def ops_in_loops(x):
    while ops.softmax(x).max() > 0.3:
        x = ops.silu(x) * 0.5
    return x


@program
def errors_that_depend_on_data(x):
    assert x[0] != 0, f"zero: {x}"
    if x[0] < 0:
        raise ValueError(f"negative: {x[0]}")
    return x[int(x[0])] + math.log(x[2])


@program
def match_statement(x):
    match int(x[0]), {"y": x}:
        case 0 | 1, _:
            return x + 1
        case n, {"y": y} if n > 5:
            return y * n
    return -x


@program
def walrus_and_context(x):
    with np.errstate(all="ignore"):
        while (size := abs(x).max()) > 1:
            x = x / 3
    return x, size


@program
def writes_in_branches_and_loops(x):
    head = x[:2]
    if x[0] > 0:
        head += 1
    else:
        x[x < 0] = 7
    i = 0
    while i < 4 and x[i] < 8:
        x[i] *= 2
        i += 1
    return head


@program
def write_to_an_array_chosen_by_data(x):
    other = np.zeros(4, np.float32)
    target = x if x[0] > 0 else other
    target[1:3] += 5
    row = x[:2] if x[3] > 1 else x[2:]
    row *= 2
    return other, x + 0


@program
def write_after_a_loop_that_may_not_run(x):
    y = x
    while y.max() > 3:
        y = y - 2
    y[0] = 100
    return y + 0


@program
def bubble_sort(x):
    is_sorted = False
    while not is_sorted:
        is_sorted = True
        for i in range(len(x) - 1):
            if x[i] > x[i + 1]:
                x[i], x[i + 1] = x[i + 1], x[i]
                is_sorted = False


@program
def accumulator_that_starts_as_a_number(x):
    total = 0
    for i in range(np.argmax(x)):
        total += x * i
    return np.stack([total + x, x]), total


@program
def writes_in_a_callee(x):
    def bump(row, at):
        if row[at] > 0:
            row[at] += 10
            return True
        return False

    grid = x.reshape(2, 2)
    return [bump(row, 1) for row in grid.T]


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda it: it.__name__)
def test_one_graph_serves_all_data(function):
    agree(function, *VECTORS, traces=1)


def test_an_array_that_a_path_leaves_alone_is_the_same_object():
    class Model:
        weight = np.ones(4, np.float32)

        def step(self, x):
            if x[0] > 0:
                self.weight = self.weight - x
            while x.max() > 3:
                x = x / 2
            return x

    model = Model()
    traced = whole(model.step)
    for x in VECTORS:
        weight = model.weight
        assert (traced(x) is x) == (x.max() <= 3)
        assert (model.weight is weight) == (x[0] <= 0)


def test_control_flow_is_in_the_graph():
    (graph,) = jit.explain(whole(callees), VECTORS[0]).graphs
    assert [it.op for it in graph.nodes if it.scopes] == ["if", "while", "if"]


def test_a_handler_takes_an_error_that_depends_on_data():
    def function(x):
        try:
            if x[0] < 0:
                raise KeyError(x[0])
            return x[int(x[0])]
        except (KeyError, IndexError) as error:
            return type(error).__name__
        finally:
            x += 1

    traced = whole(function)
    for vector in VECTORS:
        ours, theirs = vector.copy(), vector.copy()
        assert traced(ours) == function(theirs)
        assert (ours == theirs).all()


def test_an_integer_that_outgrows_64_bits_stays_exact():
    def function(n):
        power = 1
        for _ in range(n):
            power *= 10
        return power

    traced = whole(function)
    assert [traced(np.array(it)) for it in (3, 30)] == [10**3, 10**30]


def test_temporaries_are_not_carried_between_rounds():
    def function(x):
        while x.sum() < 100:
            doubled = abs(x) * 2
            x = doubled + 1
        return x

    (graph,) = jit.explain(whole(function), VECTORS[0]).graphs
    assert sum(not it.is_number for it in graph.nodes[-1].outputs) == 1


def test_a_very_long_loop_is_not_unrolled():
    def function(x):
        for i in range(30_000):
            x = x + i % 2
        return x

    traced = agree(function, VECTORS[0], traces=1)
    assert len(jit.explain(traced, VECTORS[0]).graphs[0].nodes) < 20
