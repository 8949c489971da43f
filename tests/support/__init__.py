"""What the end-to-end tests share.

Tests hold their data as NumPy arrays, and reach a framework only through `frameworks/`. So a
new framework needs one module there.
"""

import importlib
import os
import re
import runpy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import ml_dtypes
import numpy as np

import opsmith

TESTS = Path(__file__).resolve().parents[1]
FULL = os.environ.get("OPSMITH_FULL") == "1"

bfloat16 = ml_dtypes.bfloat16
FLOAT8 = {name: getattr(ml_dtypes, name) for name in ("float8_e4m3fn", "float8_e5m2")}
# NumPy lacks these, so they reach other frameworks as integers of their width.
AS_BITS = {"bfloat16": "int16"} | dict.fromkeys(FLOAT8, "uint8")
FLOAT_DTYPES = {
    "float32": np.float32,
    "float64": np.float64,
    "bfloat16": bfloat16,
    "float16": np.float16,
}


@cache
def library(name):
    """The standard ops, the docs' examples, or a file of tests/ops. It is built on first use."""
    if name == "standard":
        return importlib.import_module("opsmith.ops")
    if name == "manual":
        blocks = code_blocks("docs/language.md", "yaml") + code_blocks("docs/gradients.md", "yaml")
        return load_text(name, "".join(text for text in blocks if text.startswith("- op:")))
    return opsmith.load(TESTS / "ops" / f"{name}.yaml")


def load_text(name, text):
    with TemporaryDirectory() as folder:
        spec = Path(folder, f"{name}.yaml")
        spec.write_text(text, encoding="utf-8")
        return opsmith.load(spec)


def code_blocks(page, language):
    text = (TESTS.parent / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def run_examples(page):
    """Runs a page's Python blocks as one script, and gives its globals."""
    with TemporaryDirectory() as folder:
        # Tracers read the source of what they trace.
        script = Path(folder, "example.py")
        script.write_text("\n".join(code_blocks(page, "python")), encoding="utf-8")
        return runpy.run_path(str(script))


def quick(few, everything):
    """The parameters of a test: a few by default, and all of them in a full run."""
    return list(everything if FULL else few)


def f32(values):
    return np.array(values, np.float32)


def f64(values):
    return np.array(values, np.float64)


def i64(values):
    return np.array(values, np.int64)


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def counting(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.name in FLOAT_DTYPES | FLOAT8


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)
