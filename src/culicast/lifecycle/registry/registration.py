"""Turning a model's stage outputs into a registered version."""

import json
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.core.files import read_json, scratch
from culicast.core.model import Model
from culicast.lifecycle.params import flattened
from culicast.lifecycle.pipeline import read_plan
from culicast.lifecycle.registry.integrity import FILES_TAG, listed_files, missing_files
from culicast.lifecycle.registry.versions import Registry, Version
from culicast.lifecycle.storage import load_table

_EXAMPLE_ROWS = 5
_LEFT_OPEN = "attributes.status = 'RUNNING' AND tags.fingerprint != ''"


def find_trained(registry: Registry, model: str) -> Version | None:
    """The intact version with the data, parameters and code of the present stage outputs."""
    fingerprint = read_json(registry.workspace.trained(model) / "facts.json")["fingerprint"]
    same = (v for v in registry.versions(model) if v.tags.get("fingerprint") == fingerprint)
    return next((version for version in same if not missing_files(registry, version)), None)


def register(registry: Registry, model: Model[Any], revision: str) -> Version:
    """The version is made last, so it never exists without its files."""
    from mlflow.entities import Metric, Param

    client, trained = registry.client, registry.workspace.trained(model.name)
    results = registry.workspace.results(model.name)
    facts = read_json(trained / "facts.json")
    metrics = {
        name: value
        for name, value in read_json(results / "metrics.json").items()
        if isinstance(value, int | float)
    }
    lineage = {
        "data": revision,
        "data_through": facts["data_through"] or "",
        "through": read_plan(registry.workspace).get(model.name, {}).get("through", ""),
        "code": facts["code"],
        "fingerprint": facts["fingerprint"],
    }
    experiment = registry.experiment(model.name)
    # One that another workspace is still writing loses nothing: it ends as finished all the same.
    for left in client.search_runs([experiment], _LEFT_OPEN):
        client.set_terminated(left.info.run_id, "KILLED")
    run = client.create_run(experiment, tags=lineage).info
    client.log_batch(
        run.run_id,
        metrics=[Metric(name, value, run.start_time, 0) for name, value in metrics.items()],
        params=[Param(key, json.dumps(v)) for key, v in flattened(facts["params"]).items()],
    )
    client.log_artifacts(run.run_id, str(results))
    client.log_artifacts(run.run_id, str(trained / "sample"), "evidence/sample")
    for path in trained.iterdir():
        if path.is_file():
            client.log_artifact(run.run_id, str(path), "evidence")
    with scratch() as folder:
        _save_pyfunc(model, trained, facts["features"], folder / "model")
        client.log_artifacts(run.run_id, str(folder / "model"), "model")
        files = listed_files(folder / "model" / "artifacts", "model/artifacts")
    files |= listed_files(trained / "sample", "evidence/sample")
    client.set_terminated(run.run_id)

    registry.ensure_registered(model.name)
    made = client.create_model_version(
        model.name,
        source=f"{run.artifact_uri}/model",
        run_id=run.run_id,
        tags=lineage
        | {
            "metric": model.metric.name,
            "metrics": json.dumps(metrics),
            FILES_TAG: json.dumps(files),
        },
    )
    return registry.version(model.name, int(made.version))


def _save_pyfunc(model: Model[Any], trained: Path, features: list[str], folder: Path) -> None:
    import mlflow.pyfunc

    mlflow.pyfunc.save_model(
        str(folder),
        python_model=str(Path(__file__).with_name("pyfunc_model.py")),
        artifacts={"weights": str(trained / "weights")},
        pip_requirements=[f"{name}=={installed(name)}" for name in model.requirements],
        **(_signature(model, trained, features) if model.signature else {}),
    )


def _signature(model: Model[Any], trained: Path, features: list[str]) -> dict[str, Any]:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    rows = load_table(trained / "training.parquet")[features]
    columns = [
        ColSpec(
            "double" if pd.api.types.is_numeric_dtype(values) else "string",
            str(name),
            required=not str(name).startswith(model.optional_features),
        )
        for name, values in rows.items()
    ]
    return {
        "signature": ModelSignature(inputs=Schema(list(columns))),
        "input_example": rows.loc[rows.isna().sum(axis=1).nsmallest(_EXAMPLE_ROWS).index],
    }
