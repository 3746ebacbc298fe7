"""Every model, and through them every input."""

import pkgutil
from typing import TYPE_CHECKING, Any

from culicast.core.errors import InputError, some

if TYPE_CHECKING:
    from culicast.core.model import Model
    from culicast.core.schema import Schema

# By import path, so that listing the names loads nothing.
MODELS = {
    "wnv-area": "culicast.wnv.area.model:MODEL",
    "wnv-map": "culicast.wnv.map.model:MODEL",
    "facade": "culicast.facade.model:MODEL",
    "containers": "culicast.containers.model:MODEL",
}


def check_name(name: str) -> str:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}; the models are {some(MODELS, 20)}")
    return name


def model(name: str) -> "Model[Any]":
    record: Model[Any] = pkgutil.resolve_name(MODELS[check_name(name)])
    return record


def models() -> "list[Model[Any]]":
    return [model(name) for name in MODELS]


def inputs() -> "dict[str, Schema]":
    """Inputs that others are located in come before them."""
    schemas = [schema for each in models() for schema in (*each.inputs, *each.optional_inputs)]
    return {s.name: s for s in sorted(schemas, key=lambda schema: not schema.polygons)}
