"""Writes resnet/settings.py, the types of the keywords, from the library's table of settings.

Usage: write_settings.py EXTENSION OUTPUT
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

PREAMBLE = """\
\"\"\"The keywords of each function. The build writes this file from the library's table of settings.\"\"\"

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
Text = Path | float
"""
TYPES = {
    "boolean": "bool",
    "integer": "int",
    "number": "float",
    "path": "Path",
    "text": "Text",
    "list": "Text | Sequence[str] | Sequence[float]",
    "classes": "Path | Sequence[str] | Mapping[str, str]",
}


def read_table(extension: str) -> dict[str, list[dict[str, Any]]]:
    """By its path, since the package cannot be imported until this script has run."""
    spec = importlib.util.spec_from_file_location("_native", extension)
    assert spec and spec.loader
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    return json.loads(native.describe_keywords())


def type_of(row: dict[str, Any]) -> str:
    if not row["choices"]:
        return TYPES[row["kind"]]
    choice = f"Literal{row['choices']}"
    return f"{choice} | Sequence[{choice}]" if row["kind"] == "list" else choice


def main() -> None:
    extension, output = sys.argv[1:]
    lines = [PREAMBLE]
    for function, rows in read_table(extension).items():
        lines.append(f"\nclass {function}Settings(TypedDict, total=False):")
        lines += [f"    {row['name']}: {type_of(row)} | None\n    {row['help']!r}" for row in rows]
        lines.append("")
    Path(output).write_text("\n".join(lines))


if __name__ == "__main__":
    main()
