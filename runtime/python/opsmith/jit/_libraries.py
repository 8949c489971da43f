"""Tells the code of libraries from the user's."""

import os
import sys
from collections.abc import Mapping

_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_OWN_PACKAGES = ("numpy", "opsmith")


def is_library(module: object) -> bool:
    """Whether it names a module of Python, NumPy or opsmith, whose insides a user cannot change."""
    return isinstance(module, str) and _is_library(module.partition(".")[0])


def is_generated(names: Mapping[str, object]) -> bool:
    """Whether these are the globals of an op library's module, of any version."""
    return "_v1" in names or "_v0" in names


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def _is_library(package: str) -> bool:
    if package not in sys.stdlib_module_names:
        return package in _OWN_PACKAGES
    # A user's `statistics.py` or `code/` hides Python's.
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(_STANDARD_FOLDER)
