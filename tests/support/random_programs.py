"""Writes small random NumPy programs, with views, writes, branches and loops.

A statement is kept only if the program still runs, and its floats stay small multiples of 1/64. So
every sum is exact in any order, and rounding never tips a comparison.
"""

import random
import re
import textwrap
from dataclasses import dataclass

import numpy as np

from support.against_numpy import copies, quietly, sample

PREAMBLE = """\
import numpy as np

from opsmith import ops

CAPTURED = np.arange(4, dtype="float32")


def bump(target, amount):
    target[..., 0] += amount
    return target


def halved_if_large(value):
    if np.max(value) > 2:
        return value // 2
    return value * 1


"""
_FIXED_TEST = re.compile(r"x\.shape|k >|\w+\.ndim")
_DTYPES = ["float32", "float32", "float32", "float64", "int64", "int32", "int8", "bool"]

# Each $word is replaced by one of that word's choices. $a is any variable.
_WORDS = {
    "number": "0 | 1 | 2 | -1 | 3 | 0.5 | -1.5 | True | k | np.float32(2) | np.int8(3) | $size",
    "size": "x.shape[0] | len(y) | $a.shape[-1] | $a.ndim | $a.size",
    "operand": "$a | $a | $a | $number | $number | $view | CAPTURED | $reduction",
    "operator": "+ | + | - | * | // | %",
    "comparison": "< | > | >= | == | !=",
    "mask": "$a $comparison $operand | $a > 0",
    "dtype": "'float32' | 'float64' | 'int32' | 'int64' | 'int8' | 'bool' | $a.dtype",
    "axis": "0 | -1 | 1 | None",
    "slice": ": | 1: | :-1 | ::2 | ::-1 | :2 | -2: | 1:3 | : x.shape[0] // 2",
    "basic": """0 | -1 | 1 | $slice | $slice | $slice, $slice | :, 1 | 0, $slice | ..., -1 | 0, 2
        | None | ... | $a.argmax() % 2""",
    "fancy": """$mask | $mask | [0, -1] | [0, 0] | :, [2, 0] | [0, -1], [1, 3] | $a.argmax(-1) % 2
        | ..., w > 0""",
    "key": "$basic | $basic | $fancy",
    "view": """$a[$basic] | $a[$basic] | $a[$basic][$basic] | $a.T | $a.reshape(-1) | $a.ravel()
        | $a.reshape(-1, 2) | $a.reshape($a.shape[0], -1) | np.expand_dims($a, 0) | np.flip($a)
        | np.split($a, 2, -1)[1] | $a.swapaxes(0, -1) | $a.diagonal() | $view.T
        | $view.reshape(-1) | $a[: $a.argmax()] | $a[k:] | $a.astype($a.dtype, copy=False)""",
    "reducer": "sum | sum | max | min | any | all",
    "reduction": """$a.$reducer() | $a.$reducer($axis) | np.$reducer($a, axis=$axis, keepdims=True)
        | $a.argmax($axis) | np.argmin($a) | np.count_nonzero($a, axis=0)""",
    "unary": "abs | np.sign | np.floor | np.square | np.negative | np.zeros_like | np.copy",
    "expression": """$a $operator $operand | $operand $operator $a | $a $operator $operand
        | $view | $view | $view | $a | $a[$fancy] | $reduction | $mask | $unary($a) | $a / 2
        | np.where($mask, $operand, $operand) | np.maximum($a, $operand) | np.clip($a, -1, 2)
        | $a.astype($dtype) | $a.copy() | $a @ $a | $a @ $a.T | np.dot($a, w) | $a.cumsum($axis)
        | np.concatenate([$a, $a], axis=$axis) | np.stack([$a, $view]) | ($mask) & ~($mask)
        | np.zeros($a.shape, $dtype) | np.ones((x.shape[0], 4)) | np.arange($size) | $a**2
        | np.take($a, [0, 1], $axis) | np.roll($a, 1, $axis) | np.tile($a, 2) | np.full_like($a, 2)
        | np.einsum('ij,kj->ki', $a, $a) | np.pad($a, 1) | np.diff($a) | np.outer($a, w) | sum($a)
        | $view $operator $view | $a.copy('F') | $number $operator $number | np.nonzero($a)[0]
        | ops.muladd($a, $operand, $number) | bump($a, $number)""",
    "in_place": "+= | += | -= | *=",
    "write": """$a[$key] = $operand | $a[$key] = $operand | $a[$key] = $number
        | $view[$key] = $number | $a $in_place $operand
        | $a[$key] $in_place $operand | np.add($a, $operand, out=$a)
        | $view[$key] $in_place $operand | $view[...] = $view | np.copyto($a, $view)
        | bump($view, $operand) | $a[0], $a[-1] = $a[-1], $a[0]""",
    "test": """$a.sum() > $number | $a.max() > 2 | ($mask).any() | not ($mask).all()
        | $a.min() < 0 and $a.sum() > 0 | $a.ravel()[0] > 0 or k > 1""",
    "fixed_test": "x.shape[0] > 2 | x.shape[0] % 2 == 0 | k > 1 | $a.ndim == 2",
    "last": "np.tanh($a * 1.0) | np.mean($a) | $a / 3 | np.sqrt($a * 1.0) | ops.silu($a * 1.0)",
}
_CHOICES = {word: [it.strip() for it in text.split("|")] for word, text in _WORDS.items()}


@dataclass
class Program:
    source: str
    """A module that defines `program`."""
    calls: list
    """The arguments of each call. Their first axis changes."""
    branches_on_data: bool
    has_control_flow: bool


def generate(seed, statements=7):
    writer = _Writer(seed)
    for _ in range(writer.random.randint(2, statements)):
        writer.add_statement()
    return writer.finish()


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names, self.lines = ["x", "y", "w"], []
        self.may_branch = self.random.random() < 0.5
        self.namespace = {}
        exec(PREAMBLE, self.namespace)
        dtypes = [self.random.choice(_DTYPES) for _ in self.names]
        numbers = self.random.choice([[2, 2, 2, 2], [1, 2, 3, 2], [0.5, 1.5, 2.0, -1.0]])
        batches = self.random.sample([1, 2, 3, 4, 6], 3)
        self.calls = [
            self._arguments(batch, dtypes, k)
            for batch, k in zip([*batches, batches[-1]], numbers, strict=True)
        ]

    def _arguments(self, batch, dtypes, k):
        def array(shape, dtype):
            return sample(shape, dtype, self.random.getrandbits(32))

        x, y = array((batch, 4), dtypes[0]), array((batch, 4), dtypes[1])
        match self.random.randrange(12):
            case 0:
                x = array((4, batch), x.dtype).T
            case 1:
                y = array((batch, 8), y.dtype)[:, ::2]
            case 2 if x.dtype == y.dtype:
                y = self.random.choice([x, x[::-1]])
        return [x, y, array(4, dtypes[2]), k]

    def fill(self, text):
        def choose(found):
            word = found[1]
            return self.fill(self.random.choice(self.names if word == "a" else _CHOICES[word]))

        return re.sub(r"\$([a-z_]+)", choose, text)

    def add_statement(self):
        kind = self.random.choice(["new", "new", "new", "write", "write", "compound", "compound"])
        name = f"v{len(self.lines)}"
        for _ in range(12):
            if kind == "new":
                statement, names = self.fill(f"{name} = $expression"), [*self.names, name]
            elif kind == "write":
                statement, names = self.fill("$write"), self.names
            else:
                statement, names = self._compound(depth=0), self.names
            if self._runs([*self.lines, statement], names):
                self.lines.append(statement)
                self.names = names
                return

    def _block(self, depth, exits=()):
        statements = [self._inner(depth) for _ in range(self.random.randint(1, 2))]
        if exits and self.random.random() < 0.3:
            test = self.fill("$test" if self.may_branch else "$fixed_test")
            leaving = f"if {test}:\n    {self.random.choice(exits)}"
            statements.insert(self.random.randint(0, len(statements)), leaving)
        return textwrap.indent("\n".join(statements), "    ")

    def _inner(self, depth):
        """A statement that runs, at least where the block starts."""
        if depth == 0 and self.random.random() < 0.15:
            return self._compound(depth + 1)
        for _ in range(12):
            name = self.random.choice(self.names)
            forms = ["$write", "$write", f"{name} = {name} $operator $number", f"{name} = -{name}"]
            forms += [f"{name} = np.maximum({name}, $operand).astype({name}.dtype)"]
            forms += [f"{name} = halved_if_large({name})"] * self.may_branch
            forms += [f"{name} = $expression"] * (self.random.random() < 0.3)
            statement = self.fill(self.random.choice(forms))
            if self._runs([*self.lines, statement], self.names):
                return statement
        return "pass"

    def _compound(self, depth):
        kinds = ["fixed if", "range", "rows", "indices"]
        kinds += ["if", "if", "if else", "if else", "while", "while", "return"] * self.may_branch
        kind, i = self.random.choice(kinds), f"i{depth}"
        if kind == "return":
            return self.fill("if $test:\n    return $a * 1, $a")
        if kind == "rows":
            return self.fill("for row in $a:\n    row $in_place $number\n") + self._block(depth)
        if kind == "indices":
            head = f"for {i} in range(1, x.shape[0]):\n    $a[{i}] $in_place $a[{i} - 1]\n"
            return self.fill(head) + self._block(depth, ["break", "continue"])
        if kind == "range":
            return f"for {i} in range(3):\n" + self._block(depth, ["break", "continue"])
        if kind == "while":
            head = f"{i} = 0\nwhile {i} < 3 and ($test):\n    {i} += 1\n"
            return self.fill(head) + self._block(depth, ["break", "continue"])
        text = self.fill("if $fixed_test:\n" if kind == "fixed if" else "if $test:\n")
        text += self._block(depth)
        return text if kind == "if" else f"{text}\nelse:\n{self._block(depth)}"

    def _runs(self, lines, names):
        exec(_function(lines, names), self.namespace)
        try:
            with quietly():
                for args in map(copies, self.calls):
                    if not all(map(_is_tame, [*self.namespace["program"](*args), *args])):
                        return False
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError):
            return False
        return True

    def finish(self):
        results = self.random.sample(self.names, min(len(self.names), 3)) + self.names[-1:]
        if self.random.random() < 0.1:
            # This one may well raise.
            self.lines.append(self.fill(self.random.choice(["$write", "$a[$key]", "$a + $view"])))
        last = self.fill("$last")
        source = _function(self.lines, [*results, last])
        tests = re.findall(r"(?:if|while) (.*):", source)
        branches = "halved_if_large" in source or not all(map(_FIXED_TEST.match, tests))
        has_control_flow = branches or bool(re.search(r":\n +", source.partition("\n")[2]))
        return Program(PREAMBLE + source, self.calls, branches, has_control_flow)


def _function(lines, results):
    body = "\n".join([*lines, f"return {', '.join(results)}"])
    return f"def program(x, y, w, k):\n{textwrap.indent(body, '    ')}\n"


def _is_tame(value):
    array = np.asarray(value)
    if array.size > 400 or array.dtype.name not in _DTYPES:
        return False
    return array.dtype.kind != "f" or bool(((abs(array) <= 256) & (array * 64 % 1 == 0)).all())
