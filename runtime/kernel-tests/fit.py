"""Fits the polynomials of the kernels' maths, and writes runtime/kernel/src/real/coefficients.rs.

Run it with mpmath and NumPy installed, then run `cargo fmt`. It prints each fit's error.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from mpmath import mp  # type: ignore[import-untyped]

mp.dps = 60

Number = Any  # mpmath has no type annotations.
Curve = Callable[[Number], Number]

OUTPUT = Path(__file__).parent.parent / "kernel/src/real/coefficients.rs"
GRID_POINTS = 400


@dataclass(frozen=True)
class Fit:
    """The polynomial nearest to `target`, where an error counts `weight` times over."""

    name: str
    doc: str
    target: Curve
    weight: Curve
    span: tuple[Number, Number]
    single_degree: int | None
    double_degree: int | None


def main() -> None:
    lines = [
        "//! Minimax polynomials, lowest power first.",
        "//! Written by `python runtime/kernel-tests/fit.py`: edit that, and not this.",
        "#![allow(clippy::approx_constant)]",
        "",
        "use super::polynomial::Polynomial;",
    ]
    for fit in fits():
        single = rust_list(coefficients(fit, fit.single_degree), np.float32)
        double = rust_list(coefficients(fit, fit.double_degree), np.float64)
        lines += ["", f"/// {fit.doc}", f"pub struct {fit.name};", ""]
        lines += [f"impl Polynomial for {fit.name} {{"]
        lines += [f"const SINGLE: &[f32] = &{single};", f"const DOUBLE: &[f64] = &{double};", "}"]
    powers = rust_list([mp.power(2, k / 32) for k in range(32)], np.float32)
    lines += [
        "",
        "/// Entry `k` is `2^(k / 32)`.",
        f"pub const POWERS_OF_TWO: &[f32; 32] = &{powers};",
        "",
        "/// `erf(k / 8 + r)` has the coefficients of column `k`, for `|r| <= 1/16`.",
        f"pub const ERF_PIECES: &[[f32; 32]; 5] = &[{', '.join(erf_rows())}];",
    ]
    OUTPUT.write_text("\n".join(lines) + "\n")


def fits() -> list[Fit]:
    # The spans have a margin, since the multiple that is taken out comes from a rounded product.
    half_ln2 = mp.ln2 / 2 * 1.001
    quarter_turn = (mp.pi / 4 * 1.06) ** 2
    return [
        Fit(
            "Exp",
            "`exp(r) = 1 + r * P(r)`, for `|r| <= ln(2) / 2`.",
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) / mp.exp(r),
            (-half_ln2, half_ln2),
            4,
            10,
        ),
        Fit(
            "ExpStep",
            "`exp(r) = 1 + r * P(r)`, for `|r| <= ln(2) / 64`.",
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) / mp.exp(r),
            (-half_ln2 / 32, half_ln2 / 32),
            1,
            None,
        ),
        Fit(
            "Expm1",
            "`expm1(r) = r + r^2 * P(r)`, for `|r| <= ln(2) / 2`.",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: abs(r**2 / mp.expm1(r)),
            (-half_ln2, half_ln2),
            4,
            9,
        ),
        Fit(
            "Expm1Twice",
            "`expm1(2 * h) = h * (2 + h * P(h))`, for `|h| <= ln(2) / 4`.",
            lambda h: (mp.expm1(2 * h) - 2 * h) / h**2,
            lambda h: abs(h**2 / mp.expm1(2 * h)),
            (-half_ln2 / 2, half_ln2 / 2),
            4,
            9,
        ),
        log1p_fit("Log", "`-1/4 <= f <= 1/2`", (-0.25, 0.5), 7),
        log1p_fit("LogToTwo", "`0 <= f <= 1`", (0, 1), 7),
        atanh_fit("Atanh", 5, 6),
        atanh_fit("AtanhToThird", 3, 9),
        Fit(
            "Log2Tail",
            "`2 * (atanh(s) - s - s^3 / 3) / ln(2) = s^5 * P(s^2)`, for `|s| <= 1/5`.",
            squared(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5 / mp.ln2),
            lambda z: z**2 * mp.ln2 / 2,
            (0, 0.0401),
            2,
            7,
        ),
        Fit(
            "Sin",
            "`sin(r) = r + r^3 * P(r^2)`, for `|r| <= pi / 4`.",
            squared(lambda r: (mp.sin(r) - r) / r**3),
            squared(lambda r: r**3 / mp.sin(r)),
            (0, quarter_turn),
            2,
            5,
        ),
        Fit(
            "Cos",
            "`cos(r) = 1 + r^2 * P(r^2)`, for `|r| <= pi / 4`.",
            squared(lambda r: (mp.cos(r) - 1) / r**2),
            squared(lambda r: r**2 / mp.cos(r)),
            (0, quarter_turn),
            2,
            6,
        ),
        Fit(
            "Atan",
            "`atan(t) = t + t^3 * P(t^2)`, for `|t| <= 1`.",
            squared(lambda t: (mp.atan(t) - t) / t**3),
            squared(lambda t: t**3 / mp.atan(t)),
            (0, 1),
            7,
            18,
        ),
        Fit(
            "ErfExponent",
            "`erf(a) = -expm1(2 * a * P(a))`, for `0 <= a <= 4`.",
            lambda a: mp.log(mp.erfc(a)) / (2 * a),
            lambda a: 2 * a * mp.erfc(a) / mp.erf(a) + 1e-5,
            (0, 4),
            8,
            None,
        ),
        Fit(
            "ErfSmall",
            "`erf(x) = x + x * P(x^2)`, for `|x| <= 1`.",
            squared(lambda x: mp.erf(x) / x - 1),
            squared(lambda x: x / mp.erf(x)),
            (0, 1),
            None,
            11,
        ),
        erfc_fit("ErfcSingle", 10.1, 8, None),
        erfc_fit("ErfcDouble", 27.3, None, 24),
    ]


def squared(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def log1p_fit(name: str, where: str, span: tuple[float, float], degree: int) -> Fit:
    return Fit(
        name,
        f"`log(1 + f) = f + f^2 * P(f)`, for {where}.",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: abs(f**2 / mp.log1p(f)),
        span,
        degree,
        None,
    )


def atanh_fit(name: str, inverse_bound: int, degree: int) -> Fit:
    return Fit(
        name,
        f"`2 * atanh(s) = s * (2 + s^2 * P(s^2))`, for `|s| <= 1/{inverse_bound}`.",
        squared(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        squared(lambda s: s**3 / (2 * mp.atanh(s))),
        (0, mp.mpf(1) / inverse_bound**2),
        None,
        degree,
    )


def erfc_fit(name: str, bound: float, single: int | None, double: int | None) -> Fit:
    def of_t(curve: Curve) -> Curve:
        return lambda t: curve(3 * (1 + t) / (1 - t))

    return Fit(
        name,
        f"`erfc(a) = exp(-a^2) / (1 + a * P((a - 3) / (a + 3)))`, for `0 <= a <= {bound}`.",
        of_t(lambda a: (mp.exp(-(a**2)) / mp.erfc(a) - 1) / a),
        of_t(lambda a: a * mp.erfc(a) * mp.exp(a**2)),
        (-1, (bound - 3) / (bound + 3)),
        single,
        double,
    )


def erf_rows() -> list[str]:
    # The first piece must be exactly 0 at 0, and the last is exactly 1 from there on.
    first, _ = remez(lambda r: mp.erf(r) / r, lambda r: r / mp.erf(r), (0, 1 / 16), 3)
    pieces = [[0, *first], *(erf_piece(k / 8) for k in range(1, 31)), [1, 0, 0, 0, 0]]
    return [rust_list(list(row), np.float32) for row in zip(*pieces, strict=True)]


def erf_piece(centre: float) -> list[Number]:
    span = (-1 / 16, 1 / 16)
    return remez(lambda r: mp.erf(centre + r), lambda r: 1 / mp.erf(centre + r), span, 4)[0]


def coefficients(fit: Fit, degree: int | None) -> list[Number]:
    if degree is None:
        return []
    found, error = remez(fit.target, fit.weight, fit.span, degree)
    print(f"{fit.name}, degree {degree}: {mp.nstr(error, 2)}")
    return found


def remez(
    target: Curve, weight: Curve, span: tuple[Number, Number], degree: int
) -> tuple[list[Number], Number]:
    """Gives the coefficients and their worst weighted error, by exchanging points of a grid."""
    low, high = map(mp.mpf, span)
    angles = [mp.pi * (k + 0.5) / GRID_POINTS for k in range(GRID_POINTS)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    wanted, weights = [target(x) for x in grid], [weight(x) for x in grid]
    count = degree + 2
    chosen = [(4 * k + 1) * GRID_POINTS // (4 * count) for k in range(count)]
    while True:
        rows = [
            [grid[i] ** power for power in range(degree + 1)] + [(-1) ** k / weights[i]]
            for k, i in enumerate(chosen)
        ]
        *found, level = mp.lu_solve(mp.matrix(rows), mp.matrix([wanted[i] for i in chosen]))
        errors = [
            (mp.fsum(c * x**power for power, c in enumerate(found)) - y) * w
            for x, y, w in zip(grid, wanted, weights, strict=True)
        ]
        worst = max(map(abs, errors))
        if worst < abs(level) * 1.001:
            return found, worst
        chosen = alternating_peaks(errors, count)


def alternating_peaks(errors: list[Number], count: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def rust_list(values: list[Number], dtype: type[np.floating[Any]]) -> str:
    literals = (np.format_float_scientific(dtype(float(value)), trim="0") for value in values)
    return f"[{', '.join(literals)}]".replace("e+00", "").replace("e-0", "e-")


if __name__ == "__main__":
    main()
