"""Reading and writing the workspace's YAML files."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from culicast.core.errors import InputError
from culicast.core.files import write_text

_MAX_BYTES = 1 << 20
_MAX_VALUES, _MAX_DEPTH = 200_000, 20


def parse_yaml(text: str | bytes, label: str, keep_comments: bool = False) -> Any:
    """Without comments, every scalar stays text for a schema to convert: `007` is an area's id."""
    if len(text) > _MAX_BYTES:
        raise InputError(f"{label} is larger than the limit of 1 MB")
    reader = YAML(typ="rt" if keep_comments else "base")
    reader.max_depth, reader.preserve_quotes = _MAX_DEPTH, True
    try:
        found = reader.load(text)
    except MaxDepthExceededError as error:
        raise InputError(f"{label} is nested past the limit of {_MAX_DEPTH} levels") from error
    except ReaderError as error:
        raise InputError(f"{label} is not plain text in UTF-8; save it as that") from error
    except MarkedYAMLError as error:
        raise InputError(
            f"{label} is not valid YAML, at line {error.problem_mark.line + 1}: {error.problem}. "
            "Indent with spaces, and put a plain space after each colon"
        ) from error
    except (YAMLError, TypeError) as error:  # a key that is itself a mapping
        raise InputError(f"{label} is not valid YAML: {error}") from error
    _check_expanded(found, label)
    return found


def _check_expanded(document: object, label: str) -> None:
    """A few lines of aliases can stand for any number of values."""
    values = [document]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > _MAX_VALUES:
            raise InputError(f"{label} holds more than the limit of {_MAX_VALUES:,} values")


def read_yaml(path: Path, keep_comments: bool = False) -> dict[str, Any]:
    """A missing or empty file is an empty mapping."""
    if not path.exists():
        return {}
    with path.open("rb") as file:
        found = parse_yaml(file.read(_MAX_BYTES + 1), path.name, keep_comments)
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
