"""Reading and writing the workspace's YAML files."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from culicast.core.errors import InputError
from culicast.core.files import write_text

_MAX_BYTES = 1 << 20


def parse_yaml(text: str | bytes, label: str, keep_comments: bool = False) -> Any:
    """Without comments, every scalar stays text for a schema to convert: `007` is an area's id."""
    if len(text) > _MAX_BYTES:
        raise InputError(f"{label} is larger than the limit of 1 MB")
    try:
        return YAML(typ="rt" if keep_comments else "base").load(text)
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{label} is not valid YAML: {' '.join(str(error).split())}") from error


def read_yaml(path: Path, keep_comments: bool = False) -> dict[str, Any]:
    """A missing or empty file is an empty mapping."""
    found = parse_yaml(path.read_bytes(), path.name, keep_comments) if path.exists() else None
    if found and not isinstance(found, dict):
        raise InputError(f"{path.name} must hold `key: value` lines")
    return found or {}


def dump_yaml(value: object) -> str:
    text = io.StringIO()
    writer = YAML()
    writer.width = 200
    writer.dump(value, text)
    return text.getvalue()


def write_yaml(path: Path, value: object, comment: str = "") -> None:
    write_text(path, (f"# {comment}\n" if comment else "") + dump_yaml(value))
