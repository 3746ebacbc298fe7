"""Whether a version can still be used, as far as is known without loading it."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from culicast.core.errors import some
from culicast.core.files import scratch
from culicast.lifecycle.registry.versions import Registry, Version

if TYPE_CHECKING:
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

FILES_TAG = "files"
# What every version has. Their sizes are unknown.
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
# MLflow writes these after it has added up a model's size.
_UNCOUNTED = {
    f"model/{name}" for name in ("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt")
}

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
    found = dict(_walk(store))
    missing = [
        path
        for path, size in expected.items()
        if path not in found or size not in (None, found[path])
    ]
    if missing or FILES_TAG in version.tags:
        return missing
    return ["model/artifacts/weights"] if _has_shrunk(store, found) else []


def _walk(store: "ArtifactRepository", at: str | None = None) -> Iterator[tuple[str, int | None]]:
    """Sizes by path, of the top folder and of all that loading reads. A folder has no size."""
    for each in store.list_artifacts(at):
        yield each.path, each.file_size
        if each.is_dir and each.path.startswith(("evidence", "model")):
            yield from _walk(store, each.path)


def _has_shrunk(store: "ArtifactRepository", found: dict[str, int | None]) -> bool:
    """A version that lists no files still has the total size that MLflow recorded."""
    with scratch() as folder:
        facts = Path(store.download_artifacts("model/MLmodel", str(folder))).read_bytes()
    recorded = re.search(rb"^model_size_bytes: (\d+)", facts, re.MULTILINE)
    counted = (path for path in found.keys() - _UNCOUNTED if path.startswith("model/"))
    return recorded is None or sum(found[path] or 0 for path in counted) < int(recorded[1])


def fault_in_files(registry: Registry, version: Version) -> str | None:
    try:
        missing = missing_files(registry, version)
    except Exception:  # whatever keeps them from being listed keeps them from being loaded
        chatter.exception("The artifact store failed")
        return "the store that holds its files does not answer"
    return f"its files are missing or damaged ({some(missing, 2)})" if missing else None
