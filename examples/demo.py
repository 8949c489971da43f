"""Calls two standard ops. Run it with `cargo xtask demo`."""

import timeit
from collections.abc import Callable

import numpy as np

from opsmith.ops import muladd, rms_norm

ROWS, WIDTH = 2048, 4096


def main() -> None:
    values = ", ".join(f"{value:g}" for value in muladd([1, 2, 3], [4, 5, 6], 2.0))
    print(f"muladd([1, 2, 3], [4, 5, 6], 2.0) = [{values}]")

    rng = np.random.default_rng(0)
    x = rng.standard_normal((ROWS, WIDTH), dtype=np.float32)
    weight = rng.standard_normal(WIDTH, dtype=np.float32)

    def with_numpy() -> np.ndarray:
        result: np.ndarray = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-6) * weight
        return result

    np.testing.assert_allclose(rms_norm(x, weight), with_numpy(), rtol=1e-5)
    ours, theirs = milliseconds(lambda: rms_norm(x, weight)), milliseconds(with_numpy)
    print(
        f"rms_norm on {ROWS} x {WIDTH} float32: "
        f"opsmith {ours:.2f} ms, NumPy {theirs:.2f} ms ({theirs / ours:.1f}x)"
    )


def milliseconds(call: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(call, number=1, repeat=20))


if __name__ == "__main__":
    main()
