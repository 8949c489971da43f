"""What the Python of a library for version 0 of the ABI calls."""

from opsmith._v1 import export, load, named_tuple

__all__ = ["export", "load", "named_tuple"]
