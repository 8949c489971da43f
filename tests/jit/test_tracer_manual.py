"""The examples of the tracer's page, run from its own text."""

import re
import runpy

from support import code_blocks


def test_the_examples_print_what_the_page_says(tmp_path, capsys):
    source = "\n".join(code_blocks("docs/tracer.md", "python"))
    script = tmp_path / "example.py"
    script.write_text(source)
    runpy.run_path(script)
    printed = [*re.findall(r"print\(.*\)  # (.*)", source), *code_blocks("docs/tracer.md", "text")]
    assert capsys.readouterr().out.strip() == "\n".join(printed).strip()
