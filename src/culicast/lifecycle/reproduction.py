"""Training a version again, elsewhere, from its own data and parameters."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.core.errors import CulicastError
from culicast.core.files import read_json
from culicast.lifecycle import creation, pipeline, revisions
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.storage import load_table
from culicast.lifecycle.workspace import Workspace

_TOLERANCE = 1e-6

log = logging.getLogger(__name__)


def reproduce(workspace: Workspace, model: str, number: int) -> dict[str, Any]:
    registry = Registry(workspace)
    version = registry.version(model, number)
    revisions.fetch_tag(workspace, model, version.tags["data"])
    with tempfile.TemporaryDirectory() as folder, opened(registry, version) as stored:
        scratch = creation.create(Path(folder))
        _restore(workspace, version.tags["data"], scratch)
        pipeline.write_plan(scratch)
        log.info("Training %s version %d again", model, number)
        pipeline.reproduce(scratch, model)

        keys = list(stored.model.keys)
        again = load_table(scratch.trained(model) / "predictions.parquet")
        both = stored.predictions[[*keys, "prediction"]].merge(again, on=keys, how="outer")
        metrics = read_json(scratch.results(model) / "metrics.json")
        # The backtest never uses the served weights; the replayed sample does.
        replayed = load_table(scratch.trained(model) / "replay.parquet")[stored.model.output]
        served = replayed - stored.replayed[stored.model.output]
    gaps = pd.concat([both["prediction_x"] - both["prediction_y"], served]).abs()
    recorded = version.summary()["metrics"]
    return {
        "model": model,
        "version": number,
        "reproduced": bool((gaps <= _TOLERANCE).all()),
        "same_code": version.tags["code"] == pipeline.code_version(model),
        "rows": len(gaps),
        "unmatched_rows": int(gaps.isna().sum()),
        "largest_difference": float(gaps.fillna(0).to_numpy().max(initial=0)),
        "recorded": recorded,
        "metrics": {name: metrics.get(name) for name in recorded},
    }


def _restore(workspace: Workspace, revision: str, scratch: Workspace) -> None:
    """From DVC's cache or, where that lacks the data, its remote."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    config = pipeline.api_config(workspace)
    files = DVCFileSystem(str(workspace.root), rev=revision, config=config)
    try:
        (scratch.root / "data").mkdir()
        for each in (*map(files.info, ("/params.yaml", "/plan.yaml")), *files.ls("/data", True)):
            target = scratch.root / each["name"].lstrip("/")
            if (anonymised := workspace.anonymised(each.get("md5", ""))).exists():
                shutil.copyfile(anonymised, target)
            else:
                files.get(each["name"], str(target), recursive=True)
    except (DvcException, OSError) as error:
        raise CulicastError(
            f"Neither DVC's cache nor its remote has the data of {revision[:12]}: {error}"
        ) from error
    finally:
        files.close()
