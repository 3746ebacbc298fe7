"""Every model, built in or installed, and through them every input."""

import pkgutil
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from culicast.core.errors import CulicastError, InputError, some

if TYPE_CHECKING:
    from culicast.core.model import Model
    from culicast.core.schema import Schema

TABLE_SERVICES = {"open-meteo": "weather"}  # the input whose whole table each gives
_BUILT_IN = {
    "wnv-area": "culicast.wnv.area.model:MODEL",
    "wnv-map": "culicast.wnv.map.model:MODEL",
    "facade": "culicast.facade.model:MODEL",
    "containers": "culicast.containers.model:MODEL",
}


def _import_paths() -> dict[str, str]:
    paths = dict(_BUILT_IN)
    for name, path in sorted((e.name, e.value) for e in entry_points(group="culicast.models")):
        if paths.setdefault(name, path) != path:
            raise CulicastError(f"{paths[name]} and {path} both claim the name {name}; rename one")
    return paths


# By import path, so that listing the names loads nothing.
MODELS = _import_paths()


def check_name(name: str) -> str:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}; the models are {some(MODELS, 20)}")
    return name


def model(name: str) -> "Model[Any]":
    path = MODELS[check_name(name)]
    try:
        record: Model[Any] = pkgutil.resolve_name(path)
    except Exception as error:  # anything can go wrong in somebody's package
        raise CulicastError(
            f"The model {name} does not load from {path} ({type(error).__name__}: {error}). "
            "Repair its package, or uninstall it"
        ) from error
    if record.name != name:
        raise CulicastError(f"{path} is named {record.name}; give its entry point that name")
    return record


def models() -> "list[Model[Any]]":
    return [model(name) for name in MODELS]


def code_files(name: str) -> list[Path]:
    """The code and pages of `core` and of the model's package, in one order on every machine."""
    top, *below = MODELS[check_name(name)].partition(":")[0].split(".")
    package = f"{top}.{below[0]}" if name in _BUILT_IN else top
    return [*_files_of("culicast.core"), *_files_of(package)]


def _files_of(package: str) -> list[Path]:
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise CulicastError(f"{package} is no package; put a model and its scorer in a folder")
    files = (path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*"))
    return sorted(path for path in files if path.suffix in (".py", ".html"))


def inputs() -> "dict[str, Schema]":
    """Inputs that others are located in come before them."""
    schemas: dict[str, Schema] = {}
    for each in models():
        for schema in (*each.inputs, *each.optional_inputs):
            if schemas.setdefault(schema.name, schema) != schema:
                raise CulicastError(
                    f"The model {each.name} defines the input {schema.name} anew; "
                    "import the schema of the model that has it, or rename it"
                )
    return dict(sorted(schemas.items(), key=lambda item: not item[1].polygons))


def event_inputs() -> list[str]:
    """Those that list events. Their first date says how far back to ask a service."""
    return [name for name, schema in inputs().items() if schema.open_ended]
