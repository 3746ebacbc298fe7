"""A workspace filled with generated data."""

import logging
from datetime import date
from pathlib import Path

from culicast.core.errors import InputError
from culicast.core.files import write_text
from culicast.core.language import Message
from culicast.lifecycle import catalog, creation
from culicast.lifecycle.inputs.origins import Origin, read_origins, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.workspace import MARKER, Workspace

_FOLDER = "generated"
_NOTICE = Message("The data are generated. Nothing here is evidence about any real place.")

log = logging.getLogger(__name__)


def demo_workspace(folder: Path) -> Workspace:
    """Make the demo's workspace, or take up the one that an earlier demo left."""
    if (folder / MARKER).exists():
        workspace = Workspace.at(folder)
        if not is_demo(workspace):
            raise InputError(f"{workspace.root} is a workspace with other data; name a new folder")
        return workspace
    if (folder / _FOLDER).exists():
        raise InputError(f"{folder} already holds {_FOLDER}; name a new folder")
    workspace = creation.create(folder)
    log.info("Generating data in %s", workspace.root / _FOLDER)
    write_text(workspace.root / _FOLDER / "README.txt", "Made up by `culicast demo`.\n")
    models = catalog.models()
    for generate in dict.fromkeys(model.generate for model in models):
        for name, path in generate(workspace.root / _FOLDER).items():
            record_origin(workspace, name, Origin(location=str(path)))
    set_params(workspace, [f"{m.name}.{setting}" for m in models for setting in m.demo_settings])
    return workspace


def is_demo(workspace: Workspace) -> bool:
    origins = read_origins(workspace).values()
    generated = all(origin.location.startswith(f"./{_FOLDER}/") for origin in origins)
    return generated and (workspace.root / _FOLDER / "README.txt").exists()


def notices(workspace: Workspace) -> list[str]:
    """What every page made in this workspace must say."""
    return [_NOTICE] if is_demo(workspace) else []


def forecast_date() -> date:
    return max(m.forecaster.demo_date for m in catalog.models() if m.forecaster is not None)
