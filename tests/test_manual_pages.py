"""The pages' programs and the output that they show, and the links between the pages."""

import os
import re
import shutil
import subprocess
from textwrap import dedent

import numpy as np
import pytest
from support import FULL, TESTS, code_blocks, i64, run_examples, stand_in
from support.device_arrays import OnStandIn
from support.projects import EXAMPLES, commands, opsmith, output_of, write

from opsmith import ops, synchronize

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_python_page():
    names = run_examples("docs/python.md")
    assert (names["q"].shape, names["scale"].shape, names["key"]) == ((4, 256), (4, 2), None)
    assert names["total"] is names["residual"]
    np.testing.assert_allclose(names["grad_weight"], 4, rtol=1e-4)


def test_the_python_pages_errors():
    with pytest.raises(ValueError) as shapes:
        ops.rms_norm(np.ones((1, 1, 768)), np.ones(512))
    with pytest.raises(IndexError) as index:
        ops.cross_entropy(np.ones((1, 10)), [12])
    shown = "".join(f"{it.typename}: {it.value}\n" for it in (shapes, index))
    assert shown in code_blocks("docs/python.md", "text")


def test_the_jax_page():
    np.testing.assert_allclose(run_examples("docs/jax.md")["grad_weight"], 4, rtol=1e-4)


@pytest.mark.skipif(not FULL, reason="runs Inductor")
def test_the_pytorch_page():
    names = run_examples("docs/pytorch.md")
    x = names["x"].numpy()
    expected = (x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)).sum(0)
    np.testing.assert_allclose(names["weight"].grad, expected, atol=1e-5)


@pytest.mark.skipif(not FULL, reason="compiles the bridge to static graphs")
def test_the_paddle_page(tmp_path):
    assert run_examples("docs/paddle.md")["norm"].weight.grad.shape == [8]
    assert "rms_norm" in (tmp_path / "norm.json").read_text()


def test_the_gradients_page_shows_the_gradient_that_is_derived(tmp_path):
    (formula,) = (it for it in code_blocks("docs/gradients.md", "yaml") if it.startswith("formula"))
    ty = "'T[..., steps, channels]'"
    header = f"op: scan\nargs: {{a: {ty}, b: {ty}}}\nreturns: {{h: {ty}}}\n"
    (tmp_path / "scan.yaml").write_text(header + formula)
    printed = opsmith("explain", "scan.yaml", "scan", "--stage", "gradient").stdout
    assert dedent(printed.partition("formula: |\n")[2]) in code_blocks(
        "docs/gradients.md", "python"
    )


def test_the_cuda_pages_program_on_the_cpu():
    """Its backward pass needs a real driver. tests/cuda has both passes on the stand-in."""
    (script,) = code_blocks("docs/cuda.md", "python")
    names = {}
    exec(script.replace('device="cuda"', 'device="cpu"'), names)
    x, gradient = names["x"].detach()[:4].double().numpy(), names["x"].grad[:4].double().numpy()
    rstd = (x * x).mean(1, keepdims=True) ** -0.5
    np.testing.assert_allclose(gradient, rstd - x * rstd**3 * x.mean(1, keepdims=True), rtol=2**-8)


def test_the_cuda_pages_error():
    with stand_in.in_use():
        x = np.ones((1, 4), np.float32)
        OnStandIn().call(ops.segment_sum, x, i64([7]), 2)
        with pytest.raises(IndexError) as caught:
            OnStandIn().call(ops.segment_sum, x, i64([0]), 2)
        synchronize()
    assert code_blocks("docs/cuda.md", "text") == [f"IndexError: {caught.value}\n"]


def test_the_checking_page_shows_what_its_fault_prints(tmp_path):
    (tmp_path / "leaky.yaml").write_text(*code_blocks("docs/checking.md", "yaml"))
    ((words, shown),) = commands("docs/checking.md", "opsmith test")
    assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), output_of(words), re.S)


def test_the_checking_pages_samples(tmp_path):
    (tmp_path / "samples.py").write_text(*code_blocks("docs/checking.md", "python"))
    flags = "--samples=samples.py", "--framework=numpy", "--strict"
    printed = output_of(["opsmith", "test", EXAMPLES / "kepler", *flags])
    assert re.search(r"^1 op, seed 0: \d+ passed$", printed, re.M), printed


def test_the_graphs_page_shows_the_program_that_is_built():
    (shown,) = code_blocks("docs/graphs.md", "rust")
    assert (EXAMPLES / "saved_graph/src/bin/minimal.rs").read_text().endswith(f"\n\n{shown}")


@pytest.mark.skipif(not FULL, reason="builds a crate outside the workspace")
def test_the_rust_page(tmp_path):
    subprocess.run(["cargo", "init", "--vcs=none", "--name=page"], check=True)
    package = (tmp_path / "Cargo.toml").read_text().partition("[dependencies]")[0]
    (dependencies,) = code_blocks("docs/rust.md", "toml")
    files = {block.split()[1]: block for block in code_blocks("docs/rust.md", "rust")}
    files["Cargo.toml"] = package + dependencies.replace("path/to/opsmith", str(ROOT))
    (files["op-defs/ops.yaml"],) = code_blocks("README.md", "yaml")
    shutil.copy(ROOT / "Cargo.lock", write(tmp_path, files))
    settings = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/tmp/rust-page")}
    printed = subprocess.check_output(["cargo", "run"], env=settings, text=True)
    numbers = [float(it) for it in re.findall(r"[\d.]+", printed)]
    np.testing.assert_allclose(numbers, [1] * 32 + [4] * 8, rtol=1e-5)


def test_each_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_each_page():
    readme = prose(ROOT / "README.md")
    assert [it.name for it in ROOT.glob("docs/*.md") if f"(docs/{it.name})" not in readme] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: a repeated one gets a number."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.append(f"{name}-1" if name in found else name)
    return found
