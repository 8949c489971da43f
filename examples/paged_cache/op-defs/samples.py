"""Inputs for `opsmith test`, whose own would rarely be in range."""

from typing import Any

import numpy as np


def append(rng: np.random.Generator) -> dict[str, Any]:
    return {
        "cache": rng.normal(size=(12, 4, 5)),
        "rows": rng.normal(size=(3, 5)),
        "page_table": rng.permutation(12).reshape(3, 4),
        "lengths": rng.integers(16, size=3),
    }
