"""DVC: versioning inputs, and reproducing a model's stages. Callers hold `exclusive`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from culicast.core import errors
from culicast.core.files import digest, read_json, scratch
from culicast.lifecycle import catalog
from culicast.lifecycle.params import add_missing_sections
from culicast.lifecycle.programs import DVC, call
from culicast.lifecycle.workspace import Workspace
from culicast.lifecycle.yaml_files import read_yaml, write_yaml

# Where a stage leaves word of how it went, since DVC passes on only its exit status.
STAGE_NOTES = "CULICAST_STAGE_NOTES"
BRIEF_WAIT_S = 5
_HALF_WRITTEN = (".dvc/cache/**/.*.tmp", "data/.*.draft", "results/*/.*.draft", "results/*/.*.tmp")
_STAGES = Path(__file__).with_name("stages.py")
_PLAN_COMMENT = "Written by Culicast for dvc.yaml: the models whose inputs are there."


@contextmanager
def exclusive(workspace: Workspace, wait_s: float = BRIEF_WAIT_S) -> Iterator[None]:
    """Be the only one to change data, parameters or stage outputs. A negative wait has no end."""
    with workspace.locked("pipeline", wait_s), workspace.mended("pipeline", _mend):
        # DVC clears this only when the process id in it is gone, and containers reuse ids.
        (workspace.root / ".dvc" / "tmp" / "rwlock").unlink(missing_ok=True)
        yield


def _mend(workspace: Workspace, _since: float) -> None:
    """DVC stops at a record that it left half written, but makes a missing one again."""
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from dvc.utils import strictyaml

    for pattern in _HALF_WRITTEN:
        for path in workspace.root.glob(pattern):
            path.unlink()
    lock = workspace.root / "dvc.lock"
    try:
        strictyaml.load(str(lock), COMPILED_LOCKFILE_SCHEMA)
    except (FileNotFoundError, strictyaml.PrettyDvcException):
        lock.unlink(missing_ok=True)  # finished stages come back from DVC's run cache
    for name in catalog.inputs():
        paths = (workspace.input_file(name), workspace.input_folder(name))
        if any(_has_cut_pointer(path) for path in paths):
            for path in paths:
                pointer(path).unlink(missing_ok=True)


def _has_cut_pointer(path: Path) -> bool:
    """DVC writes the path last."""
    return (
        pointer(path).exists() and f"path: {path.name}".encode() not in pointer(path).read_bytes()
    )


def _dvc(workspace: Workspace, *arguments: str, **variables: str) -> str:
    # DVC runs stages through $SHELL, and a user's start-up files could change PATH.
    variables |= {"DVC_SITE_CACHE_DIR": str(site_cache(workspace)), "SHELL": "/bin/sh"}
    return call(f"dvc {arguments[0]}", [*DVC, *arguments], workspace.root, variables)


def site_cache(workspace: Workspace) -> Path:
    return Path(os.environ.get("DVC_SITE_CACHE_DIR", workspace.state / "cache" / "dvc"))


def api_config(workspace: Workspace) -> dict[str, Any]:
    """For DVC's Python API, so that it keeps its state where the program does."""
    return {"core": {"site_cache_dir": str(site_cache(workspace))}}


def track(workspace: Workspace, names: Sequence[str]) -> None:
    changed = []
    for name in names:
        table, folder = workspace.input_file(name), workspace.input_folder(name)
        if not _is_tracked(table):
            # A folder changes only with the table that lists it, which therefore goes last.
            changed += [folder, table] if folder.is_dir() else [table]
    if changed:
        # Relinking would copy every unchanged file back from the cache.
        paths = (str(path.relative_to(workspace.root)) for path in changed)
        _dvc(workspace, "add", "--no-relink", *paths)


def pointer(path: Path) -> Path:
    """The file in which DVC records a version of `path`."""
    return path.with_name(f"{path.name}.dvc")


def _is_tracked(path: Path) -> bool:
    recorded = read_yaml(pointer(path)).get("outs", [{}])[0].get("md5")
    with path.open("rb") as file:
        actual = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return bool(recorded == actual.hexdigest())


def code_version(model: str) -> str:
    """A hash of the code behind a model's results. A path in `dvc.lock` would not be portable."""
    record = catalog.model(model)
    libraries = [version(name) for name in (*record.requirements, *record.trains_with)]
    sources = (path.read_bytes() for path in (*catalog.code_files(model), _STAGES))
    return f"{version('culicast')}+{digest(*sources, libraries)}"


def read_plan(workspace: Workspace) -> dict[str, dict[str, str]]:
    return dict(read_yaml(workspace.root / "plan.yaml").get("models", {}))


def write_plan(workspace: Workspace, through: dict[str, date | None] | None = None) -> None:
    """List the models that can run. `through` sets the cut-off of those that it names."""
    plan = {}
    earlier = read_plan(workspace)
    for model in catalog.models():
        if all(workspace.input_file(schema.name).exists() for schema in model.inputs):
            cut = (through or {}).get(model.name, earlier.get(model.name, {}).get("through"))
            plan[model.name] = {"code": code_version(model.name), "through": str(cut or "")}
    add_missing_sections(workspace, list(plan))
    write_yaml(workspace.root / "plan.yaml", {"models": plan}, _PLAN_COMMENT)


def reproduce(workspace: Workspace, model: str) -> dict[str, float]:
    """Run the stages that are out of date. Returns the seconds that each of those took."""
    with scratch() as folder:
        try:
            _dvc(workspace, "repro", f"evaluate@{model}", **{STAGE_NOTES: str(folder)})
        except errors.CulicastError as failure:
            for note in _stage_notes(folder).values():
                if "error" in note:
                    raise errors.unpacked(note) from failure
            raise
        return {stage: note["seconds"] for stage, note in _stage_notes(folder).items()}


def _stage_notes(folder: Path) -> dict[str, Any]:
    return {path.stem: read_json(path) for path in sorted(folder.glob("*.json"))}


def remotes(workspace: Workspace) -> list[str]:
    from dvc.config import Config

    return list(Config(str(workspace.root / ".dvc"))["remote"])


def push(workspace: Workspace, model: str) -> None:
    for remote in remotes(workspace):
        try:
            _dvc(workspace, "push", "--remote", remote, "--with-deps", f"evaluate@{model}")
        except errors.CulicastError as error:
            message = f"The DVC remote {remote} did not take the data: {error}"
            raise errors.UnreachableError(message) from error
