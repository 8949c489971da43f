"""The library of hand-written kernels in tests/kernels/library."""

from functools import cache

import opsmith
from support import TESTS

PREFIXES = {"rust": "", "c++": "cpp_", "c": "c_"}


@cache
def kernels():
    return opsmith.load(TESTS / "kernels" / "library", name="kernels")


def kernel(language, name):
    """Some ops have a twin in each language."""
    return getattr(kernels(), PREFIXES[language] + name)
