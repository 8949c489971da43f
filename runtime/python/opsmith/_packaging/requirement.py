"""Which versions of opsmith can load what this one builds."""

from opsmith._native import __version__

OPSMITH = f"opsmith~={__version__}"
"""The ABI may change with each minor version."""
