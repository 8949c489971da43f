"""Seeded random programs with nested control flow, aliases and writes, traced whole and plain."""

import linecache
import random
from types import SimpleNamespace

import numpy as np
import pytest
from support import quick
from support.both_ways import agree

from opsmith import jit

ARRAYS = ("a", "b", "x", "y", "box.array", "items[0]", "items[1]")
NUMBERS = ("m", "n", "box.count")
MOST_LINES = 22


class Writer:
    """Values are small integers, so no rounding can change a branch."""

    def __init__(self, seed):
        self.random, self.loops = random.Random(seed), 0

    def pick(self, *options):
        chosen = self.random.choice(options)
        return chosen() if callable(chosen) else chosen

    def array(self):
        return self.pick(*ARRAYS)

    def number(self):
        return self.pick(*NUMBERS, "1", "2", lambda: f"{self.array()}[{self.pick(*NUMBERS)} % 4]")

    def value(self):
        a, b = self.array(), self.array()
        fresh = (f"({a} + {b}) % 7", f"({a} * 2 - {self.number()}) % 5", f"{a}.copy()")
        return self.pick(
            *fresh, *fresh, a, f"{a}[::-1]", lambda: f"({a} if {self.test()} else {b})"
        )

    def test(self):
        return self.pick(
            lambda: f"{self.array()}.sum() % {self.pick(2, 3)} == 0",
            lambda: f"{self.number()} > {self.number()}",
            lambda: f"{self.array()}[1] < {self.array()}[2]",
            lambda: f"({self.test()} {self.pick('and', 'or', 'and not')} {self.test()})",
        )

    def simple(self):
        return self.pick(
            lambda: f"{self.array()} = {self.value()}",
            lambda: f"{self.array()}, {self.array()} = {self.value()}, {self.value()}",
            lambda: f"{self.array()} += {self.pick(self.number, self.value)}",
            lambda: f"{self.array()}[{self.pick('0', '1:3', 'n % 4')}] = {self.number()}",
            lambda: f"{self.pick(*NUMBERS)} = int({self.number()} + {self.number()}) % 9",
            lambda: f"items = [{self.value()}, items[0]]",
            lambda: f"m = bump({self.array()}, {self.number()})",
        )

    def block(self, depth, is_in_loop):
        lines = [it for _ in range(self.pick(1, 2, 3)) for it in self.statement(depth, is_in_loop)]
        if depth and self.random.random() < 0.3:
            jumps = ("break", "continue") * is_in_loop
            lines += [f"if {self.test()}:", f"    {self.pick(*jumps, f'return {self.value()}, m')}"]
        return [f"    {it}" for it in lines]

    def statement(self, depth, is_in_loop):
        kind = self.pick("simple", "simple", "if", "loop") if depth < 3 else "simple"
        if kind == "simple":
            return [self.simple()]
        if kind == "if":
            lines = [f"if {self.test()}:", *self.block(depth + 1, is_in_loop)]
        else:
            self.loops += 1
            i = f"i{self.loops}"
            lines = self.pick(
                [f"for {i} in range({self.number()} % 3):"],
                [f"for {i} in (1, 2):"],
                [f"{i} = 0", f"while {i} < 3 and {self.test()}:", f"    {i} += 1"],
            )
            lines += [f"    n = int(n + {i})", *self.block(depth + 1, True)]
        return lines + self.pick([], lambda: ["else:", *self.block(depth + 1, is_in_loop)])

    def function(self):
        start = ["a, b, m, n = x + 1, y * 2, 0, 1", "items = [x + y, x - y]"]
        body = [*(f"    {it}" for it in start), *self.block(0, False), *self.block(0, False)]
        if len(body) > MOST_LINES:
            return self.function()
        return ["def function(x, y, box):", *body, "    return a, b, items, m, n"]


def bump(array, amount):
    if array[0] > amount:
        return 1
    array[0] += amount
    return 2


def agrees(seed, monkeypatch):
    """False if it is refused, which is fair where only the data decides which array is written."""
    lines, name, names = [f"{it}\n" for it in Writer(seed).function()], f"<{seed}>", {"bump": bump}
    monkeypatch.setitem(linecache.cache, name, (0, None, lines, name))
    exec(compile("".join(lines), name, "exec"), names)
    draws = np.random.default_rng(seed).integers(0, 6, (8, 3, 4))
    calls = [(x, y, SimpleNamespace(array=z, count=int(x[0]))) for x, y, z in draws]
    print(f"seed {seed}:\n{''.join(lines)}")
    try:
        agree(names["function"], *calls)
    except jit.TraceError as error:
        assert "only the data decides" in str(error)
        return False
    return True


@pytest.mark.parametrize("first", quick([0], range(0, 400, 40)))
def test_they_agree_with_the_plain_call(first, monkeypatch):
    assert sum(agrees(seed, monkeypatch) for seed in range(first, first + 40)) >= 35
