"""Finite differences of a kernel with no formula, which tells nothing of its kinks or noise."""

from collections.abc import Iterator

import numpy as np

from opsmith._check.arrays import EPSILON, Array, Values, coarsest, replaced, wide
from opsmith._check.formula import Slope
from opsmith._check.subject import KERNEL_ERRORS, Subject

_STEPS = {"float64": [1e-3 / 8**k for k in range(5)], "float32": [0.04 / 4**k for k in range(4)]}
_HALF_STEPS = [0.25, 0.125]

_PARTS = np.array([1, -1, 0.73, -0.73, 0.44, -0.44, 0.19, -0.19])
"""Of a step. They are uneven, since even ones could each land on an edge of a staircase."""
_POWERS = _PARTS[:, None] ** [1, 2, 3]
_FIT = np.linalg.pinv(_POWERS)


def slopes(
    subject: Subject, args: Values, upstream: Values, position: int, along: Array
) -> Iterator[Slope]:
    """Estimates of the slope of `sum(upstream * results)`, from ever shorter steps."""
    start = subject.call(args)
    precision = coarsest([args[position], *start])
    weighted = [at for at, weights in enumerate(upstream) if weights is not None]

    def change(distance: float) -> tuple[float, float]:
        """In the sum, and the size of the terms that changed, which says how it was rounded."""
        moved = np.asarray(wide(args[position]) + distance * along).astype(args[position].dtype)
        results = subject.call(replaced(args, position, moved))
        total = size = 0.0
        for at in weighted:
            if results[at].shape != start[at].shape:
                raise ValueError("a found size has changed")
            used = (upstream[at] != 0) & (results[at] != start[at])
            weights, new, old = (wide(it[at])[used] for it in (upstream, results, start))
            total += float(np.sum(weights * (new - old)))
            size += float(np.sum(np.abs(weights * new)))
        return total, size

    for step in _STEPS.get(precision, _HALF_STEPS):
        try:
            changes = [change(step * part) for part in _PARTS]
        except KERNEL_ERRORS:
            # The step has left the op's domain.
            continue
        totals, sizes = np.array(changes).T
        cubic = _FIT @ totals / step
        # A kink, a jump and a solver's noise all show in what a cubic cannot follow.
        misfit = np.abs(totals / step - _POWERS @ cubic).max()
        rounding = EPSILON[precision] * (sizes.max() + abs(cubic[0])) / step
        slope = Slope(float(cubic[0]), float(4 * misfit + rounding))
        if np.isfinite(slope).all():
            yield slope


def most_precise(estimates: list[Slope]) -> Slope | None:
    """A short step can look exact just because it is lost in a solver's tolerance or in rounding.

    So an estimate counts only if it is within the errors of all those from longer steps.
    """
    credible = [
        slope
        for at, slope in enumerate(estimates)
        if all(abs(slope.value - it.value) <= 4 * (it.error + slope.error) for it in estimates[:at])
    ]
    return min(credible, key=lambda slope: slope.error, default=None)
