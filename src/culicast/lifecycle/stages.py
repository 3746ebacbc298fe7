"""The commands of `dvc.yaml`. Each writes its outputs and has no other effect."""

import os
import runpy
import shutil
import signal
import time
from datetime import date
from pathlib import Path
from typing import Any

from culicast.core.errors import CulicastError, InputError, packed
from culicast.core.export import write_csv
from culicast.core.files import digest, read_json, write_json, write_text
from culicast.core.model import Model, Trained, Workshop
from culicast.core.schema import Tables
from culicast.core.settings import ModelParams
from culicast.lifecycle import catalog, demo, pipeline
from culicast.lifecycle.compute.cluster import ray_tasks
from culicast.lifecycle.compute.ray_train import on_ray_train
from culicast.lifecycle.params import read_params
from culicast.lifecycle.programs import when_abandoned
from culicast.lifecycle.storage import (
    content_hash,
    load_inputs,
    load_table,
    load_tables,
    save_table,
    save_tables,
    with_folders,
)
from culicast.lifecycle.workspace import Workspace


def prepare(workspace: Workspace, model: Model[Any]) -> None:
    inputs = load_inputs(workspace, model.input_names)
    cut = pipeline.read_plan(workspace)[model.name]["through"]
    params = read_params(workspace).of(model.name)
    tables = model.prepare(inputs, params, date.fromisoformat(cut) if cut else None)
    save_tables(workspace.prepared(model.name), model.for_training(tables, params))


def train(workspace: Workspace, model: Model[Any]) -> None:
    everything = read_params(workspace)
    params, autoscaling = everything.of(model.name), everything.ray.autoscaling
    tables = with_folders(workspace, load_tables(workspace.prepared(model.name)))
    cache = workspace.training_cache(model.name)
    with ray_tasks(model.name, params.resources, autoscaling) as (spread, granted):
        workshop = Workshop(cache, spread, on_ray_train(cache / "checkpoints", autoscaling))
        trained = model.train(tables, params.model_copy(update={"resources": granted}), workshop)
    save_trained(workspace, model, tables, params, trained)


def save_trained(
    workspace: Workspace, model: Model[Any], tables: Tables, params: ModelParams, trained: Trained
) -> None:
    folder = workspace.trained(model.name)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "weights").mkdir(parents=True)
    for name, content in trained.weights.items():
        (folder / "weights" / name).write_bytes(content)
    shutil.copyfile(model.scorer, folder / "weights" / "scorer.py")
    save_table(folder / "training.parquet", trained.training)
    save_table(folder / "predictions.parquet", trained.predictions)

    save_tables(folder / "sample", model.sample(tables))
    rows = model.replay(load_tables(folder / "sample"), params)
    predict = runpy.run_path(str(model.scorer))["load"](folder / "weights")
    save_table(folder / "replay.parquet", predict(rows))

    settings, code = params.model_dump(mode="json"), pipeline.code_version(model.name)
    facts = {
        "fingerprint": digest(*map(content_hash, tables.values()), settings, code),
        "code": code,
        "params": settings,
        "features": list(trained.features),
        "data_through": trained.data_through,
        "details": {**trained.details, "notes": [*trained.notes, *demo.notices(workspace)]},
    }
    write_json(folder / "facts.json", facts)


def evaluate(workspace: Workspace, model: Model[Any]) -> None:
    trained, results = workspace.trained(model.name), workspace.results(model.name)
    predictions = load_table(trained / "predictions.parquet")
    evaluation = model.evaluate(predictions, read_json(trained / "facts.json")["details"])
    columns = [*model.keys, "truth", "prediction", "baseline", "fold", *model.shown_columns]
    write_csv(results / "predictions.csv", predictions[columns])
    write_json(results / "metrics.json", evaluation.metrics)
    write_text(results / "report.html", evaluation.page)


STAGES = {stage.__name__: stage for stage in (prepare, train, evaluate)}


def run_stage(workspace: Workspace, stage: str, model: str) -> None:
    if stage not in STAGES:
        raise InputError(f"There is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    folder = os.environ.get(pipeline.STAGE_NOTES)
    if folder:
        os.setpgrp()  # a group of its own, which Ray's processes join
        when_abandoned(lambda: os.killpg(os.getpid(), signal.SIGTERM))
    began = time.perf_counter()
    note: dict[str, object] = {}
    try:
        STAGES[stage](workspace, catalog.model(model))
    except CulicastError as error:
        note = packed(error)
        raise
    finally:
        if folder and Path(folder).exists():
            seconds = round(time.perf_counter() - began, 2)
            write_json(Path(folder, f"{stage}.json"), note | {"seconds": seconds})
