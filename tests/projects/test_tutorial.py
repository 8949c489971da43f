"""docs/tutorial.md, followed from its own text."""

import os
import re

import pytest
from support import FULL, code_blocks, run_examples
from support.projects import commands, output_of, replace

PAGE = "docs/tutorial.md"


@pytest.fixture(autouse=True)
def spec(tmp_path, monkeypatch):
    (new, _), ((_, folder), _) = commands(PAGE, "opsmith new")
    monkeypatch.chdir(tmp_path)
    output_of(new)
    monkeypatch.chdir(folder)
    (file,) = (tmp_path / folder / "op-defs").iterdir()
    file.write_text(*code_blocks(PAGE, "yaml"))
    return file


def test_the_python_prints_what_the_page_says(capsys):
    run_examples(PAGE)
    said = re.findall(r"print\(.*\)  # (.*)", "".join(code_blocks(PAGE, "python")))
    assert capsys.readouterr().out.splitlines() == said


def test_the_mistake(spec):
    replace(spec, "+ eps", "+ esp")
    ((words, printed),) = commands(PAGE, "opsmith check")
    assert output_of(words).strip() == printed.strip()


def test_opsmith_test():
    ((words, printed),) = commands(PAGE, "opsmith test")
    assert output_of(words) == printed


@pytest.mark.skipif(not FULL, reason="builds for every instruction set")
def test_the_wheel(environment):
    *pips, (use, printed) = commands(PAGE, "pip wheel")
    for words, _ in pips:
        environment.pip(*words[1:], cwd=os.getcwd())
    assert environment.prints_without_compiler(use[-1]) == printed.splitlines()
