import contextlib
import io
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from opsmith._cli import _parser

HERE = Path(__file__).parent


class Outcome(NamedTuple):
    status: int
    text: str

    @property
    def table(self):
        """By op, and then by check."""
        head, *rows = (line.split() for line in self.text.split("\n\n")[0].splitlines())
        return {op: dict(zip(head[1:], cells, strict=True)) for op, *cells in rows}

    def cells(self, op, status):
        return [check for check, cell in self.table[op].items() if cell == status]

    def failure(self, op, check):
        """Its message, and its script."""
        pattern = rf"^FAIL: {op} \({check}\): (.*?)\n\n((?:    [^\n]*\n)*)"
        message, script = re.search(pattern, self.text, re.M | re.S).groups()
        return message, textwrap.dedent(script)


@pytest.fixture(scope="session")
def command():
    """Runs `opsmith test` in this process, with NumPy alone unless a framework is named."""

    def run(path, *flags):
        flags = [*map(str, flags), *["--framework=numpy"] * ("--framework" not in flags)]
        args = _parser().parse_args(["test", str(path), *flags])
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = args.run(args)
        return Outcome(status, output.getvalue())

    return run


@pytest.fixture(scope="session")
def planted():
    return HERE / "planted"


@pytest.fixture(scope="session")
def standard():
    """The path and flags that test the standard ops, with no build."""
    return HERE.parents[1] / "op-defs", "--module=opsmith.ops"
