"""Reads and writes the TOML of manifests."""

import json
import re
import sys
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Table = dict[str, Any]

loads = tomllib.loads


def read(path: Path) -> Table:
    try:
        return loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise RuntimeError(f"{path} is not valid TOML: {error}") from None


def dumps(document: Table) -> str:
    """Gives a section for each table, and for each list of tables. Deeper ones are inline."""
    plain, sections = {}, []
    for key, value in document.items():
        if isinstance(value, dict):
            sections.append(f"[{_key(key)}]\n{_lines(value)}")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            sections += [f"[[{_key(key)}]]\n{_lines(item)}" for item in value]
        else:
            plain[key] = value
    return "\n".join([_lines(plain), *sections]).lstrip()


def _lines(table: Table) -> str:
    return "".join(f"{pair}\n" for pair in _pairs(table))


def _pairs(table: Table) -> list[str]:
    return [f"{_key(key)} = {_value(value)}" for key, value in table.items()]


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # JSON writes strings, numbers and bools as TOML does.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
