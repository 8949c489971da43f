"""The files that opsmith writes for users."""

from pathlib import Path
from string import Template


def fill(template: str, **values: str) -> str:
    text = (Path(__file__).with_name("files") / f"{template}.in").read_text(encoding="utf-8")
    return Template(text).substitute(values)
