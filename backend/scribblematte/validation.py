"""Settings from outside, checked so that an error names the key at fault."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from scribblematte.errors import InputError

Settings = TypeVar("Settings")


def validated(kind: type[Settings], values: Any, source: str) -> Settings:
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        reason = "there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(f"{source}: {key}: {reason}") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
