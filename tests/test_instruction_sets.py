"""Every length around the vector widths, on every instruction set that the machine runs."""

import os
import subprocess
import sys

import pytest
from support import FULL, TESTS, quick
from support.cases import CASES, STANDARD
from support.compare import check_case
from support.frameworks import NAMES, by_name

from opsmith import _native

FEW = [
    ("swiglu", "float16"),
    ("gelu", "float32"),
    ("layer_norm", "bfloat16"),
    ("softmax", "float64"),
    ("quantize_rows", "float32"),
    ("rope", "float32"),
    ("cross_entropy", "float32"),
    ("causal_conv1d", "float32"),
    ("avg_pool1d", "bfloat16"),
    ("gaussian_sum", "float32"),
    ("segment_sum", "float64"),
    ("selective_scan", "float32"),
]

INSTRUCTION_SETS = ["portable", "avx2", "avx512"]
BEST = _native.current_isa()
# A host-only build of the standard ops has no code for the others.
HOST_ONLY = os.environ.get("OPSMITH_HOST_ONLY") == "1"
LOWER = [] if HOST_ONLY else INSTRUCTION_SETS[: INSTRUCTION_SETS.index(BEST)]


@pytest.fixture(params=[*LOWER, BEST])
def instruction_set(request):
    assert _native.set_max_isa(request.param) == request.param
    yield
    _native.set_max_isa(BEST)


def with_dtypes(cases):
    return [(case.name, dtype) for case in cases for dtype in case.dtypes]


def check_every_length(name, dtype):
    # Either axis may be the one that fills a vector.
    for length in range(71):
        check_case(by_name("numpy"), CASES[name], dtype, b=3, n=length)
        check_case(by_name("numpy"), CASES[name], dtype, b=length, n=5)


@pytest.mark.parametrize(("name", "dtype"), quick(FEW, with_dtypes(STANDARD)))
def test_every_length(instruction_set, name, dtype):
    check_every_length(name, dtype)


@pytest.mark.parametrize(("name", "dtype"), with_dtypes(STANDARD))
def test_every_standard_op(instruction_set, name, dtype):
    for layout in ("dense", "sliced"):
        check_case(by_name("numpy"), CASES[name], dtype, b=11, n=37, layouts=[layout])


LOADED = with_dtypes(case for case in CASES.values() if case.library != "standard")


@pytest.mark.parametrize(("name", "dtype"), quick([("moving_average", "float32")], LOADED))
def test_every_length_of_a_loaded_op(name, dtype):
    check_every_length(name, dtype)


@pytest.mark.skipif(not FULL, reason="builds every test library again")
@pytest.mark.parametrize("lower", LOWER)
def test_as_on_an_older_machine(lower):
    """`load` builds for one instruction set, so the tests run again in a process capped to it."""
    topics = ("cases", "edges", "formulas", "functions", "gradient_rules", "numbers", "threads")
    again = [TESTS / f"test_{topic}.py" for topic in topics]
    again.append(f"{__file__}::test_every_length_of_a_loaded_op")
    # Every framework runs the same kernels, and CUDA has no use for the cap.
    others = [name for name in NAMES if name != "numpy"]
    again += ["-k", " and ".join(f"not {name}" for name in [*others, "cuda"])]
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *again],
        env=os.environ | {"OPSMITH_MAX_ISA": lower},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
