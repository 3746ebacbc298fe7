"""Whether a version can still be used, as far as is known without loading it."""

import json
import logging
from pathlib import Path, PurePosixPath

from culicast.core.errors import some
from culicast.core.files import write_text
from culicast.lifecycle.registry.versions import Registry, Version

FILES_TAG = "files"
# What every version has, for those that list no files of their own. Their sizes are unknown.
_USUAL_FILES = dict.fromkeys(
    [
        "metrics.json",
        *(f"evidence/{name}.parquet" for name in ("training", "predictions", "replay")),
        "evidence/facts.json",
        "evidence/sample",
        "model/MLmodel",
        "model/pyfunc_model.py",
        "model/artifacts/weights/scorer.py",
    ]
)

chatter = logging.getLogger("tools")


def listed_files(folder: Path, under: str) -> dict[str, int]:
    """Sizes by path among the run's artifacts, for `FILES_TAG`."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    return {f"{under}/{path.relative_to(folder)}": path.stat().st_size for path in files}


def missing_files(registry: Registry, version: Version) -> list[str]:
    """Those that are gone from the artifact store, or no longer have their size."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    if "fingerprint" not in version.tags:  # it was not made by Culicast, and has none of them
        return list(_USUAL_FILES)
    expected = _USUAL_FILES | json.loads(version.tags.get(FILES_TAG, "{}"))
    store = get_artifact_repository(version.source.rpartition("/")[0], registry.uri)
    folders = {"/".join(PurePosixPath(path).parts[:-1]) for path in expected}
    found = {each.path: each.file_size for at in folders for each in store.list_artifacts(at)}
    return [
        path
        for path, size in expected.items()
        if path not in found or size not in (None, found[path])
    ]


def known_fault(registry: Registry, version: Version) -> str | None:
    try:
        if missing := missing_files(registry, version):
            return f"its files are missing or damaged ({some(missing, 2)})"
    except Exception:  # whatever keeps them from being listed keeps them from being loaded
        chatter.exception("The artifact store failed")
        return "the store that holds its files does not answer"
    note = _note(registry, version)
    return note.read_text("utf-8") if note.exists() else None


def note_fault(registry: Registry, version: Version, fault: str | None) -> None:
    """Keep what loading has shown, unless a listing shows it too, and so will show its repair."""
    _note(registry, version).unlink(missing_ok=True)
    if fault is not None and known_fault(registry, version) is None:
        write_text(_note(registry, version), fault)


def _note(registry: Registry, version: Version) -> Path:
    return registry.workspace.state / "faults" / f"{version.model}-{version.run_id}"
