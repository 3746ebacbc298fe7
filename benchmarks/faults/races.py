"""Promotions that race, each in a process of its own."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

from culicast.lifecycle import retraining, revisions
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from faults.site import MODEL, Outcome, Site, expect
from servers import mlflow_server, postgresql, seaweedfs

_RIVALS = 4  # versions to choose from, so that few callers find theirs the champion already
_PRELOADED = [
    "drill",
    "culicast.wnv.area.forecast",
    "mlflow.pyfunc",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "xgboost",
]


def races(site: Site, callers: int) -> Iterator[Outcome]:
    yield _race(site, callers, "embedded registry")
    with (
        seaweedfs(site.folder / "artifacts") as s3,
        postgresql(["mlflow"]) as databases,
        mlflow_server(site.folder / "mlflow", databases.uri("mlflow"), s3) as server,
        patch.dict(os.environ, server.variables),
    ):
        yield _race(site, callers, "MLflow server")


def _race(site: Site, callers: int, where: str) -> Outcome:
    outcome, registry = Outcome(f"{callers} promotions: {where}"), site.registry
    while len(registry.versions(MODEL)) < _RIVALS:
        retraining.register(site.workspace, MODEL, revisions.tag(site.workspace, MODEL))
    earlier = len(audit.history(registry, MODEL))
    # Forked with their imports done, the callers arrive together and share their memory.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    line = context.Barrier(callers)
    with outcome.check("other"), ProcessPoolExecutor(callers, context, line.wait) as pool:
        calls = [
            pool.submit(_promote, site.workspace, registry.uri, caller) for caller in range(callers)
        ]
        told = [event for call in calls if (event := call.result())]
        logged = audit.history(registry, MODEL)[earlier:]
        outcome.effect = f"{len(told)} moved the alias, {callers - len(told)} found it in place"
        same = len(told) == len(logged) and all(event in logged for event in told)
        expect(same, "the history differs from what the callers were told")
    site.inspect(outcome)
    site.recover(outcome, site.promotion())
    return outcome


def _promote(workspace: Workspace, uri: str, caller: int) -> audit.Event | None:
    os.environ["MLFLOW_TRACKING_URI"] = uri
    version = caller % _RIVALS + 1
    return promotion.promote(Registry(workspace), MODEL, version, True, f"caller {caller}")
