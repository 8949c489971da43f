"""The stand-in computes what CUDA would, and catches each kind of fault that it is trusted to."""

import ctypes

import numpy as np
import pytest
from support import stand_in
from support.stand_in import DriverError, Stream

# One source holds every kernel, as compiling is most of the time. `p.which` picks a body.
BODIES = {
    "reverses": "tile[t] = p.data[t]; __syncthreads(); p.data[t] = tile[63 - t];",
    "reads ahead": "tile[t] = p.data[t]; p.data[t] = tile[t < 32 ? t + 32 : t];",
    "reads behind": "tile[t] = p.data[t]; p.data[t] = tile[t < 32 ? t : t - 32];",
    "reads a lane": "dynamic[t] = p.data[t]; p.data[t] = dynamic[t ^ 1];",
    "sums groups": """
        double sum = p.data[t];
        for (int step = 0; step < t / 8 % 4; step++)
            sum += __shfl_xor_sync(0xffu << (t & 24), sum, 1 << step);
        p.data[t] = sum;""",
    "votes": "p.data[t] = __any_sync(~0u, t == 40) + 2 * __syncthreads_or(t == 3);",
    "rounds": """
        for (int k = t; k < p.count; k += 64)
            p.data[k] = opsmith_half_to_float(opsmith_float_to_half(p.data[k]));""",
    "skips a barrier": "if (t < 40) __syncthreads();",
    "splits a barrier": "if (t < 32) __syncthreads();\nelse __syncthreads();",
    "skips a shuffle": "if (t & 1) p.data[t] = __shfl_xor_sync(~0u, t, 1);",
    "waits for a lane": "if (t & 1) __syncwarp(~0u); __syncthreads();",
    "mixes masks": "__shfl_sync(t & 1 ? ~0u : 0x7fffffffu, t, 0);",
    "leaves itself out": "__syncwarp(1);",
    "reads past": "p.data[0] = p.data[t + 1];",
    "writes before": "p.data[t - 1] = 0;",
    "overruns static": "tile[t + 1] = 0; p.data[t] = tile[t];",
    "overruns dynamic": "dynamic[t + 1] = 0;",
    "misaligns": "Four four = *(const Four *)(p.data + 1); p.data[0] = four.at[0];",
    "divides": "p.data[t] = 1 / (p.count - 64);",
}
CASES = "\n".join(f"case {k}: {{ {body} break; }}" for k, body in enumerate(BODIES.values()))
SOURCE = f"""
struct Words {{ float *data; long long which, count; }};
struct __align__(16) Four {{ float at[4]; }};
extern __shared__ __align__(16) unsigned char opsmith_shared[];
extern "C" __global__ void __launch_bounds__(2 * (64)) sample(const Words p) {{
    __shared__ float tile[64];
    float *dynamic = (float *)opsmith_shared;
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    switch (p.which) {{ {CASES} }}
}}
"""
RAMP = np.arange(64, dtype=np.float32)


@pytest.fixture(scope="module")
def function():
    return stand_in.compile_function("sample", SOURCE)


def run(function, body, values=RAMP, reverse=False, address=None, **shape):
    stream = Stream()
    data = stream.allocate(values.nbytes)
    stream.write(data, values.tobytes())
    words = [address or data, list(BODIES).index(body), values.size]
    stream.launch(function, words, **{"threads": (16, 4), "shared_bytes": 256, **shape})
    with stand_in.in_order(reverse):
        return stream.read(data, values.nbytes).view(np.float32)


@pytest.mark.parametrize("reverse", [False, True])
def test_right_kernels_give_one_answer_in_both_orders(function, reverse):
    assert run(function, "reverses", reverse=reverse).tolist() == RAMP[::-1].tolist()
    assert run(function, "votes", reverse=reverse).tolist() == [2] * 32 + [3] * 32
    widths = [1 << t // 8 % 4 for t in range(64)]
    sums = [RAMP[t // width * width :][:width].sum() for t, width in enumerate(widths)]
    assert run(function, "sums groups", reverse=reverse).tolist() == sums


def test_half_conversions_match_numpy(function):
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16).astype(np.float32)
    with np.errstate(all="ignore"):
        ties = (halves[1:] + halves[:-1]) / 2
        values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.float32([65519, 65520])])
        expected = values.astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(run(function, "rounds", values), expected)


@pytest.mark.parametrize(
    ("body", "reverse"), [("reads ahead", False), ("reads behind", True), ("reads a lane", False)]
)
def test_a_missing_barrier_reads_poison(function, body, reverse):
    assert np.isnan(run(function, body, reverse=reverse)).sum() == 32


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("skips a barrier", "only 40 of 64 threads reach it"),
        ("splits a barrier", "other threads wait at line"),
        ("skips a shuffle", "divergent shuffle reads lane 0"),
        ("waits for a lane", "deadlock"),
        ("mixes masks", "deadlock"),
        ("leaves itself out", "leaves out the lane"),
        ("reads past", "reads 4 bytes at offset 256 of an allocation of 256 bytes"),
        ("writes before", "writes 4 bytes at offset -4 of"),
        ("overruns static", "index 64 is outside its array"),
        ("overruns dynamic", "offset 256 of 256 bytes of shared memory"),
        ("misaligns", r"misaligned access at offset 4 .*\.cu:\d+"),
        ("divides", "division by zero"),
    ],
)
def test_faults(function, body, message):
    with pytest.raises(DriverError, match=message):
        run(function, body)


def test_memory_of_the_host_or_another_device(function):
    with pytest.raises(DriverError, match="not the device's memory"):
        run(function, "reverses", address=RAMP.ctypes.data)
    with pytest.raises(DriverError, match="on another device"):
        run(function, "reverses", address=Stream(1).allocate(256))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"blocks": 0}, "empty grid"),
        ({"threads": (43, 3)}, "too many threads: 129, where it allows 128"),
        ({"shared_bytes": 48 << 10}, "too much shared memory"),
    ],
)
def test_bad_launches(function, shape, message):
    with pytest.raises(DriverError, match=message):
        run(function, "reverses", **shape)


def test_the_wrong_parameter_context_or_stream(function):
    with pytest.raises(DriverError, match="a parameter of 16 bytes, where it takes 24"):
        Stream().launch(function, [0, 0])
    with pytest.raises(DriverError, match="loaded in another context"):
        Stream(1).launch(function, [0, 0, 0])
    with pytest.raises(DriverError, match="device 1 is current"), stand_in.on_device(1):
        stand_in.call("cuStreamSynchronize", ctypes.c_void_p(Stream(0).address))


def test_work_runs_only_when_its_own_stream_is_waited_for():
    own, other = Stream(), Stream()
    data = own.allocate(1)
    own.write(data, b"\x07")
    assert [other.read(data, 1)[0], own.read(data, 1)[0]] == [0xFF, 7]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda stream: stream.wait(),
        lambda stream: Stream(is_default=True).allocate(8),
        lambda stream: stand_in.compile_function("sample", SOURCE),
    ],
)
def test_what_spoils_a_capture(function, misuse):
    stream = Stream()
    spoilt = pytest.raises(DriverError, match="gave 901")
    with spoilt, stream.capture(), pytest.raises(DriverError, match="capture"):
        misuse(stream)
