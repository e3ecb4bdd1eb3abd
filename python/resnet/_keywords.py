"""Keywords reach the library spelt as flags are, so that one parser and one set of limits serve both."""

import inspect
import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from . import _native
from .errors import UsageError

Function = TypeVar("Function", bound=Callable[..., Any])

_TABLE = json.loads(_native.describe_keywords())


def spell_one(name: str, value: object) -> bytes:
    if isinstance(value, str | bytes | os.PathLike):
        text = os.fsencode(value)
        if b"\0" in text:
            raise UsageError(f"{name} holds a null character")
        return text
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if isinstance(value, numbers.Real):
        return str(value).encode()
    raise UsageError(f"{name} takes text, a path or a number, not {type(value).__name__}")


def _spell_classes(classes: Iterable[object]) -> bytes:
    """A line for each, so that a name may hold commas. A mapping gives each name's description."""
    if isinstance(classes, Mapping):
        classes = [f"{name}: {description or ''}" for name, description in classes.items()]
    lines = [spell_one("classes", each) for each in classes]
    if any(b"\n" in line or b"\r" in line for line in lines):
        raise UsageError("an item of classes holds a line break, which would split it in two")
    return b"".join(line + b"\n" for line in lines)


def _spell(name: str, value: object) -> bytes:
    if name == "classes" and isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return _spell_classes(value)
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return spell_one(name, value)
    items = [spell_one(name, item) for item in value]
    if any(b"," in item for item in items):
        raise UsageError(f"an item of {name} holds a comma, which would split it in two")
    return b",".join(items)


def spelt(settings: Mapping[str, object]) -> dict[str, bytes]:
    """A value of None is a keyword left out."""
    return {name: _spell(name, value) for name, value in settings.items() if value is not None}


def lists_keywords(table: str) -> Callable[[Function], Function]:
    """Shows the settings to help(), and to a notebook's completion."""

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        rows = _TABLE[table]
        keywords = [
            inspect.Parameter(row["name"], inspect.Parameter.KEYWORD_ONLY, default=None) for row in rows
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        help_lines = "\n".join(f"{row['name']}: {row['help']}" for row in rows)
        function.__doc__ = f"{inspect.getdoc(function)}\n\n{help_lines}"
        return function

    return describe
