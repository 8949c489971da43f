"""The checks. Each gives a verdict, or raises `Failure` or `Unchecked`."""

from opsmith._check.checks.frameworks import check_framework
from opsmith._check.checks.gradients import check_gradient, check_second_order
from opsmith._check.checks.layouts import check_in_place, check_layouts
from opsmith._check.checks.values import check_calls, check_formula, check_sizes

__all__ = [
    "check_calls",
    "check_formula",
    "check_framework",
    "check_gradient",
    "check_in_place",
    "check_layouts",
    "check_second_order",
    "check_sizes",
]
