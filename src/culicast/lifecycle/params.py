"""`params.yaml`: its schema, reading it, and editing it with its comments kept."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError, create_model
from ruamel.yaml.comments import CommentedSeq

from culicast.core.errors import InputError
from culicast.core.files import file_hash
from culicast.core.settings import ModelParams, Settings
from culicast.lifecycle import catalog
from culicast.lifecycle.schedule_params import ScheduleParams
from culicast.lifecycle.workspace import Workspace
from culicast.lifecycle.yaml_files import parse_yaml, read_yaml, write_yaml
from culicast.sources import s3


class GateParams(Settings):
    baseline_margin: float = Field(default=0.02, ge=0)
    champion_margin: float = Field(default=0.02, ge=0)
    min_skill: float = Field(default=0.02, ge=0)
    min_rows: int = Field(default=100, ge=1)
    min_groups: int = Field(default=5, ge=2)
    min_rare_rows: int = Field(default=10, ge=1)
    max_label_change: float = Field(default=0.2, ge=0)
    resamples: int = Field(default=1000, ge=100, le=100_000)


class RayParams(Settings):
    autoscaling: bool = False


class AlertParams(Settings):
    stale_days: int = Field(default=21, ge=1)
    high_risk: float = Field(default=0.5, gt=0, le=1)


def _destination(location: str) -> str:
    if "://" in location:
        s3.split(location)  # it raises no ValueError, whose message would repeat any login
    return location


class PublishParams(Settings):
    to: Annotated[str, AfterValidator(_destination)] = ""


class Params(Settings):
    promotion: Literal["manual", "auto"] = "manual"
    gate: GateParams = GateParams()
    ray: RayParams = RayParams()
    schedule: ScheduleParams = ScheduleParams()
    alerts: AlertParams = AlertParams()
    publish: PublishParams = PublishParams()

    def of(self, model: str) -> ModelParams:
        section: ModelParams = getattr(self, model)
        return section


@cache
def _schema() -> type[Params]:
    sections: dict[str, Any] = {m.name: (m.params, m.params()) for m in catalog.models()}
    return create_model("Params", __base__=Params, **sections)


def read_params(workspace: Workspace) -> Params:
    path = workspace.params_file
    return _read(path, file_hash(path) if path.exists() else "")


@lru_cache(8)
def _read(path: Path, _content: str) -> Params:
    """A run or a page asks many times, and YAML is slow to parse."""
    return _checked(read_yaml(path), "params.yaml")


def set_params(workspace: Workspace, assignments: Sequence[str]) -> dict[str, Any]:
    """Apply every KEY=VALUE or none. Returns the values as they were stored."""
    texts = read_yaml(workspace.params_file)
    defaults = _defaults()
    keys = []
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"{assignment!r} is not KEY=VALUE")
        if key not in defaults:
            raise InputError(_unknown(key))
        if isinstance(defaults[key], tuple):
            _put(texts, key, parse_yaml(text if text.startswith("[") else f"[{text}]", key))
        else:
            _put(texts, key, text)
        keys.append(key)
    values = flattened(_checked(texts, "params.yaml is unchanged").model_dump())
    changed = {k: list(values[k]) if isinstance(values[k], tuple) else values[k] for k in keys}
    document = read_yaml(workspace.params_file, keep_comments=True)
    for key, value in changed.items():
        _put(document, key, value)
    write_yaml(workspace.params_file, document)
    return changed


def add_missing_sections(workspace: Workspace, models: Sequence[str]) -> None:
    """DVC needs a section for each model that it runs, though every key has a default."""
    document = read_yaml(workspace.params_file, keep_comments=True)
    if missing := [name for name in models if name not in document]:
        for name in missing:
            document[name] = catalog.model(name).params().model_dump(mode="json")
        write_yaml(workspace.params_file, document)


def _put(document: dict[str, Any], key: str, value: object) -> None:
    *sections, last = key.split(".")
    for section in sections:
        if not isinstance(document.get(section), dict):
            document[section] = {}
        document = document[section]
    if isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    document[last] = value


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Values by their dotted keys, as in `resources.cpus`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def _defaults() -> dict[str, Any]:
    return flattened(_schema()().model_dump())


def _unknown(key: str) -> str:
    close = difflib.get_close_matches(key, [*_defaults(), *_schema().model_fields], n=1)
    return f"{key} is not a key" + (f"; did you mean {close[0]}?" if close else "; see params.yaml")


def _checked(texts: Mapping[str, Any], label: str) -> Params:
    try:
        return _schema().model_validate(texts)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            raise InputError(f"{label}: {_unknown(key)}") from error
        given = f" is {problem['input']!r}" if isinstance(problem["input"], str) else ""
        raise InputError(f"{label}: {key}{given}: {problem['msg']}") from error
