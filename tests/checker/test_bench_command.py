"""`opsmith bench`: the calls that it makes up and what it prints, but never how long they take."""

import contextlib
import io
import re

import pytest
from support import FULL
from support.processes import python

import opsmith.ops
from opsmith._bench.calls import ladder
from opsmith._bench.request import requests
from opsmith._check.selection import find_target
from opsmith._check.subject import Subject, native_op
from opsmith._cli import _parser
from opsmith._native import Reference

ROW = r"^(\w+) +(\w+) +(forward|with gradient) +([\d.]+) (us|ms|s) +([\d.]+) +[\d.]+ +\d+%  (.*)$"
SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1}


@pytest.fixture(scope="module")
def parse(standard):
    return lambda flags: _parser().parse_args(["bench", *map(str, standard), *flags.split()])


@pytest.fixture(scope="module")
def bench(parse):
    def run(flags):
        args = parse(flags)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = args.run(args)
        return status, output.getvalue()

    return run


@pytest.fixture(scope="module")
def top_rung(parse):
    """The largest call that would be tried."""
    reference = Reference(find_target(parse(""), 0, None).specs)

    def find(op, flags=""):
        args, native = parse(flags), native_op(opsmith.ops, op)
        subject = Subject(
            find_target(args, 0, None), opsmith.ops, reference, native, lambda _: None
        )
        return ladder(subject, requests(args, [subject.signature])[0])[-1]

    return find


def test_it_times_each_pass_and_counts_the_bytes(bench):
    flags = "--op=rms_norm,quantize_rows --dtype=bfloat16 --size=n=300 --batch=4,50 --threads=1"
    status, text = bench(f"{flags} --attr=eps=0.25")
    rows = {(op, name): rest for op, _, name, *rest in re.findall(ROW, text, re.M)}
    assert status == 0 and text.count(" bfloat16 ") == 3 and "1 thread" in text, text
    x, weight = 2 * 200 * 300, 2 * 300
    expected = {
        ("rms_norm", "forward"): 2 * x + weight,
        ("rms_norm", "with gradient"): 5 * x + 3 * weight,
        ("quantize_rows", "forward"): x + x // 2 + 4 * 200,
    }
    assert rows.keys() == expected.keys()
    for key, (time, unit, rate, call) in rows.items():
        seconds = float(time) * SECONDS[unit]
        # Both figures are rounded.
        assert float(rate) == pytest.approx(expected[key] / seconds / 1e9, rel=0.011, abs=0.006)
        assert call == "batch 4 x 50, n=300" + ", eps=0.25" * (key[0] == "rms_norm")


@pytest.mark.parametrize(
    ("op", "flags", "call"),
    [
        ("rms_norm", "", "batch 2048, n=4096"),
        ("rms_norm", "--size=n=100", "batch 65536, n=100"),
        ("rms_norm", "--size=n=5000 --elements=100", "batch 4, n=5000"),
        ("layer_norm", "--batch=8 --attr=bias=None", "batch 8, n=1048576, bias=None"),
        ("gelu", "--attr=approximate=tanh --elements=100", "batch 64, approximate=tanh"),
        ("causal_conv1d", "", "batch 128, channels=256, steps=256, width=4"),
        ("lfilter", "", "batch 2048, taps=4, order=4, n=4096"),
        ("segment_sum", "", "n=4096, d=2048, segments=4096"),
        ("avg_pool1d", "--attr=size=50 --batch=1 --elements=4096", "batch 1, n=4096, size=50"),
    ],
)
def test_sizes_grow_around_those_that_are_given(top_rung, op, flags, call):
    assert top_rung(op, flags).label == call


def test_a_sample_is_cast_and_repeated(top_rung, tmp_path):
    (tmp_path / "s.py").write_text("def softmax():\n    yield [1],\n    yield [1, 2, 3],\n")
    rung = top_rung("softmax", f"--samples={tmp_path}/s.py --elements=100 --dtype=float16")
    [x] = rung.ways[0]()
    assert (x.dtype.name, x.tolist()) == ("float16", [[1, 2, 3]] * 32)


def test_an_op_that_cannot_be_called_fails_alone(bench):
    status, text = bench("--op=avg_pool1d,quantize_rows --size=n=8 --attr=size=9 --batch=2")
    assert status == 1 and [row[0] for row in re.findall(ROW, text, re.M)] == ["quantize_rows"]
    assert re.search(r"error: avg_pool1d was not timed: .*`requires`.*size <= n", text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--op=nothing", "there is no op `nothing`"),
        ("--op=rms_norm --size=m=3", "has the size `m`. The sizes are: n$"),
        ("--op=rms_norm --attr=x=1", "has the attribute `x`. The attributes are: eps$"),
        ("--op=rms_norm --attr=eps=small", "rms_norm: eps must be a float, not `small`"),
        ("--op=gelu --attr=approximate=None", "approximate must be none or tanh, not `None`"),
        ("--op=quantize_rows --dtype=float64", "has the dtype `float64`"),
        ("--op=box_iou --batch=2", "--batch needs an op with `...`"),
    ],
)
def test_an_option_that_fits_no_op_is_named(bench, flags, message):
    with pytest.raises(LookupError, match=message):
        bench(flags)


@pytest.mark.parametrize("flags", ["--size=n", "--size=n=0", "--batch=2x3", "--threads=-1"])
def test_a_malformed_option_is_wrong_usage(parse, flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(flags)
    assert f"argument {flags.partition('=')[0]}:" in capsys.readouterr().err


@pytest.mark.skipif(not FULL, reason="times every standard op")
def test_every_standard_op_is_timed_with_numpy_alone(standard):
    done = python("-X", "importtime", "-m", "opsmith", "bench", *standard, "--elements=4096")
    assert done.returncode == 0 and ", since with" not in done.stdout, done.stdout
    assert not re.search(r"\| +(torch|jax|paddle)$", done.stderr, re.M)
