"""gpu-check's own logic, on the CPU device. None of this runs on a GPU."""

import json
import runpy
import zipfile

import pytest
from support import FULL, TESTS, library
from support.processes import python


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "check.pyz"
    runpy.run_path(TESTS.parent / "benches/gpu/pack.py")["pack"](
        path, library("custom"), with_liger=False
    )
    return path


def run(bundle, folder, arguments, missing=()):
    """The checkout is not on its path, and the `missing` packages cannot be imported."""
    for name in missing:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError('no {name}', name='{name}')")
    flags = "--jobs", "1", "--json", "out.json", *arguments.split()
    return python(bundle, *flags, cwd=folder, PYTHONPATH=folder)


def test_it_needs_only_pytorch_and_reports_what_is_wrong(bundle, tmp_path):
    planted = tmp_path / "planted.pyz"
    with zipfile.ZipFile(bundle) as source, zipfile.ZipFile(planted, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name == "support/references.py":
                data += b"def causal_conv1d(x, weight, bias, right=causal_conv1d):\n"
                data += b"    y = right(x, weight, bias)\n"
                data += b"    return y + 0.001 * (y - y.detach())\n"
                data += b"def hidden_markov(*_): __import__('os')._exit(7)\n"
            target.writestr(name, data)

    ops = "causal_conv1d hidden_markov embedding_bag"
    arguments = f"--device cpu --section cases speed --op {ops} --peer eager --scale 0"
    done = run(planted, tmp_path, arguments, missing=["numpy", "ml_dtypes", "jax"])
    assert done.returncode == 1, done.stderr
    jobs = json.loads((tmp_path / "out.json").read_text())["jobs"]
    wrong, right, crashed, launches, timed = jobs
    assert any("float32 at 5 by 19, dense: output 1 is wrong" in it for it in wrong["problems"])
    assert not any("output 0" in it for it in wrong["problems"])
    assert (right["value"], right["problems"]) == (15, [])
    assert crashed["problems"] == ["its process ended with status 7"]
    assert set(launches["value"]) == {"torch.add", "swiglu", "rms_norm"}
    sides = {"opsmith", "copy", "eager:plain", "eager:fused"}
    assert [set(row["seconds"]) for row in timed["value"]] == [sides] * 4
    for text in (
        "nothing here was run on a GPU",
        "jax: left out",
        "1 of 3",
        "Level with the fastest",
    ):
        assert text in done.stdout


@pytest.mark.skipif(not FULL, reason="it takes minutes")
@pytest.mark.parametrize(
    "arguments", ["--section cases behaviour", "--section speed --op rope --scale 0"]
)
def test_every_part_passes(bundle, tmp_path, arguments):
    done = run(bundle, tmp_path, f"--device cpu --minutes 30 {arguments}")
    assert done.returncode == 0, done.stdout
    assert "left out" not in done.stdout and "was not timed" not in done.stdout
