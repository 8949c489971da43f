"""The projects in examples/."""

import re
import subprocess

import numpy as np
import pytest
import torch
import torchvision
from support import FULL, quick
from support.projects import EXAMPLES, readme_examples

import opsmith

PROJECTS = sorted(path.parent.name for path in EXAMPLES.glob("*/pyproject.toml"))


@pytest.mark.parametrize("name", quick(["extension"], PROJECTS))
def test_one_install_does_all_that_the_readme_says(environment, name):
    environment.install(".", cwd=EXAMPLES / name)
    for code, printed in readme_examples(EXAMPLES / name):
        assert environment.prints_without_compiler(code) == printed

    library = environment.site / name / "_ops.lib.so"
    symbols = subprocess.check_output(["nm", "-D", "--demangle", library], text=True)
    assert re.findall(r" [TW] (opsmith.*)", symbols) == ["opsmith_library"]
    assert not re.findall(r"(?i)torch|aoti|\bc10|\bat::|paddle|\bphi::|xla|\b_?Py", symbols)


@pytest.mark.skipif(not FULL, reason="imports every framework for each")
@pytest.mark.parametrize("name", PROJECTS)
def test_opsmith_test_passes(environment, name):
    result = environment.run("opsmith", "test", EXAMPLES / name)
    assert result.returncode == 0, result.stdout + result.stderr


def test_kepler_solves_the_equation():
    kepler = opsmith.load(EXAMPLES / "kepler").kepler
    mean = np.concatenate([np.linspace(-20, 20, 401), [0, 1e-300, 1e-9, np.pi]])[:, None]
    eccentricity = np.array([0, 0.1, 0.5, 0.9, 0.999999])
    anomaly = kepler(mean, eccentricity)
    assert np.abs(anomaly - eccentricity * np.sin(anomaly) - mean).max() < 2e-14
    np.testing.assert_equal(kepler([np.nan, -np.inf], 0.5), [np.nan, -np.inf])
    with pytest.raises(ValueError, match=r"kepler: eccentricity is 1, but must be in \[0, 1\)"):
        kepler(1.0, [0.5, 1.0])


def test_keplers_derivatives_match_finite_differences():
    kepler = opsmith.load(EXAMPLES / "kepler").kepler
    mean = torch.tensor([[-4.0], [0.3], [2.0]], dtype=torch.float64, requires_grad=True)
    eccentricity = torch.tensor([0.1, 0.8], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(kepler, (mean, eccentricity))
    assert torch.autograd.gradgradcheck(kepler, (mean, eccentricity))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("count", [0, 1, 7, 1000])
def test_nms_matches_torchvision(dtype, count):
    nms, generator = opsmith.load(EXAMPLES / "nms").nms, torch.Generator().manual_seed(count)
    corners, sides = torch.rand(2, count, 2, dtype=dtype, generator=generator)
    boxes = torch.cat([corners * 50, corners * 50 + sides * 30], dim=1)
    scores = torch.rand(count, dtype=dtype, generator=generator)
    # Rounding makes equal scores, and boxes that are equal or have no area.
    for arguments in [(boxes, scores), ((boxes / 10).round(), scores.round(decimals=1))]:
        for threshold in (0.0, 0.3, 0.5, 1.0):
            expected = torchvision.ops.nms(*arguments, threshold)
            torch.testing.assert_close(nms(*arguments, threshold), expected)


def test_append_writes_only_its_rows_into_the_callers_memory():
    ops = opsmith.load(EXAMPLES / "paged_cache")
    both = torch.zeros(6, 2, 4, 3, dtype=torch.bfloat16)
    keys, rows = both[:, 0], torch.arange(1, 7, dtype=torch.bfloat16).view(2, 3)
    table, lengths = [[4, 1], [0, 5]], [6, 3]
    expected = both.clone()
    expected[1, 0, 2], expected[0, 0, 3] = rows

    assert torch.equal(ops.append(keys, rows, table, lengths), expected[:, 0])
    for bad in [(table, [6, 8]), (table, [6, -1]), ([[4, 1], [6, 5]], lengths)]:
        with pytest.raises(IndexError, match="append_?: (length|page) -?. is not in"):
            ops.append_(keys, rows, *bad)
    assert not both.any()
    assert ops.append_(keys, rows, table, lengths) is keys
    assert torch.equal(both, expected)
