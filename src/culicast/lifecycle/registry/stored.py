"""A registered version, fetched: its evidence, and a scorer that has been checked."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.errors import InputError, RefusedError
from culicast.core.files import read_json, scratch, write_text
from culicast.lifecycle import catalog
from culicast.lifecycle.masking import masked
from culicast.lifecycle.registry.integrity import fault_in_files
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import CHAMPION, Registry, Version
from culicast.lifecycle.storage import load_inputs, load_table, load_tables
from culicast.lifecycle.workspace import Workspace

_loading = threading.Lock()  # MLflow loads a model through globals

log = logging.getLogger(__name__)


class Stored:
    def __init__(self, registry: Registry, version: Version, folder: Path) -> None:
        self.version = version
        self.model = catalog.model(version.model)
        self._registry, self._folder = registry, folder

    def _fetch(self, path: str) -> Path:
        client = self._registry.client
        return Path(client.download_artifacts(self.version.run_id, path, str(self._folder)))

    @cached_property
    def facts(self) -> dict[str, Any]:
        return dict(read_json(self._fetch("evidence/facts.json")))

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return dict(read_json(self._fetch("metrics.json")))

    @property
    def report(self) -> bytes:
        return self._fetch("report.html").read_bytes()

    @cached_property
    def training(self) -> pd.DataFrame:
        return load_table(self._fetch("evidence/training.parquet"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return load_table(self._fetch("evidence/predictions.parquet"))

    @cached_property
    def replayed(self) -> pd.DataFrame:
        """What it gave for its sample of raw inputs when it was trained."""
        return load_table(self._fetch("evidence/replay.parquet"))

    @property
    def params(self) -> Any:
        return self.model.params.model_validate(self.facts["params"])

    @property
    def data_through(self) -> date | None:
        day = self.facts["data_through"]
        return date.fromisoformat(day) if day else None

    @cached_property
    def _local_copy(self) -> str:
        import mlflow.artifacts

        registry, version = self._registry, self.version
        source = registry.client.get_model_version_download_uri(version.model, str(version.number))
        return mlflow.artifacts.download_artifacts(
            source, dst_path=str(self._folder / "pyfunc"), tracking_uri=registry.uri
        )

    @property
    def weights(self) -> Path:
        return Path(self._local_copy, "artifacts", "weights")

    @cached_property
    def _pyfunc(self) -> Any:
        import mlflow.pyfunc

        folder = self._local_copy
        with _loading:
            return mlflow.pyfunc.load_model(folder)

    @cached_property
    def fault(self) -> str | None:
        """Why it must not score: today's code no longer gives its stored sample's predictions."""
        try:
            expected = self.replayed.select_dtypes("float")  # a grade may flip on a near tie
            rows = self.model.replay(load_tables(self._fetch("evidence/sample")), self.params)
            actual = self._score(rows)[expected.columns].to_numpy(float)
        except Exception as error:  # whatever keeps it from loading is the answer
            return masked(f"it does not load from the registry ({type(error).__name__}: {error})")
        if actual.shape != expected.shape or not np.allclose(
            actual, expected.to_numpy(float), rtol=0, atol=self.model.tolerance, equal_nan=True
        ):
            return "it no longer gives the predictions that it stored for a sample of raw inputs"
        return None

    def check(self) -> None:
        note = _failure_note(self._registry, self.version)
        if self.fault is None:
            note.unlink(missing_ok=True)
        else:
            write_text(note, "")
            raise RefusedError(
                f"{self.version.model} version {self.version.number} cannot be used: {self.fault}. "
                "If the registry is sound (see `culicast doctor`), train a new version with "
                "`culicast run`, and promote it"
            )

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.fault is not None:
            self.check()
        return self._score(rows)

    def predict_labelled(self, rows: pd.DataFrame) -> pd.Series:
        """Its answers for another version's labelled rows, where it has any."""
        if self.model.restore is not None:
            inputs = load_inputs(self._registry.workspace, self.model.input_names)
            rows = self.model.restore(rows, inputs)
        lacking = set(self.facts["features"]).difference(rows.columns)
        if any(not name.startswith(self.model.optional_features) for name in lacking):
            rows = rows.iloc[:0]
        answers = self.predict(rows)[self.model.output].to_numpy(float) if len(rows) else []
        return pd.Series(answers, rows.index, float)

    def _score(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self._pyfunc.predict(rows[rows.columns.intersection(self.facts["features"])])


@contextmanager
def opened(registry: Registry, version: Version) -> Iterator[Stored]:
    with scratch() as folder:
        yield Stored(registry, version, folder)


def known_fault(registry: Registry, version: Version) -> str | None:
    """Loading is slow, so only a version that failed its last load is tried again."""
    fault = fault_in_files(registry, version)
    if fault is not None or not _failure_note(registry, version).exists():
        return fault
    with opened(registry, version) as stored:
        with suppress(RefusedError):
            stored.check()
        return stored.fault


def _failure_note(registry: Registry, version: Version) -> Path:
    return registry.workspace.state / "faults" / f"{version.model}-{version.run_id}"


@cache
def params_of(workspace: Workspace, model: str, number: int) -> Any:
    """Fetched once, since a version's parameters never change."""
    registry = Registry(workspace)
    with opened(registry, registry.version(model, number)) as stored:
        return stored.params


@contextmanager
def champion(workspace: Workspace, model: str) -> Iterator[Stored]:
    """The version that serves, once it has replayed its sample."""
    registry = Registry(workspace)
    holder = registry.holder(model, CHAMPION)
    if holder is None:
        raise InputError(f"{model} has no champion yet. Train one with `culicast run {model}`")
    if roles(registry, model).forcing(holder.number):
        log.warning("Warning: %s version %d was forced past the gate", model, holder.number)
    with opened(registry, holder) as stored:
        stored.check()
        yield stored
