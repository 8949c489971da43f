"""The pages' examples that call the standard ops, and the links between the pages."""

import re
from textwrap import dedent

import numpy as np
import pytest
from support import FULL, TESTS, code_blocks, run_examples
from support.projects import opsmith

from opsmith import ops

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
