"""How each of NumPy's functions is recorded. Importing these modules fills the table."""

from opsmith.jit._rules import (
    composed,
    creation,
    einsum,
    elementwise,
    indexing,
    joining,
    operators,
    products,
    reductions,
    shapes,
    statistics,
)

__all__ = [
    "composed",
    "creation",
    "einsum",
    "elementwise",
    "indexing",
    "joining",
    "operators",
    "products",
    "reductions",
    "shapes",
    "statistics",
]
