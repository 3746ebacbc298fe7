"""Opening the registry, and reading its model versions."""

import copy
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from culicast.core.errors import InputError
from culicast.lifecycle.masking import masked
from culicast.lifecycle.registry import embedded
from culicast.lifecycle.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

CHAMPION, CHALLENGER = "champion", "challenger"
LAST_NUMBER = 2**31 - 1  # that a database's column holds
_PAGE = 1000
_LAST_TRAINED = "last_trained"


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    aliases: list[str]
    run_id: str
    source: str  # the address of its files
    created: datetime
    tags: dict[str, str]

    @property
    def verdict(self) -> dict[str, Any] | None:
        """None until the gate has judged it."""
        return dict(json.loads(self.tags["verdict"])) if "verdict" in self.tags else None

    @property
    def failed(self) -> bool:
        return self.verdict is not None and self.verdict["gate"] == "failed"

    def summary(self) -> dict[str, Any]:
        verdict = self.verdict or {"gate": "pending", "reasons": [], "checks": []}
        metric, metrics = self.tags.get("metric"), json.loads(self.tags.get("metrics", "{}"))
        return {
            "version": self.number,
            "aliases": self.aliases,
            "gate": verdict["gate"],
            "reasons": verdict["reasons"],
            "findings": [check["finding"] for check in verdict["checks"]],
            "metric": metric,
            "score": metrics.get(metric),
            "baseline": metrics.get(f"baseline_{metric}"),
            "metrics": metrics,
            "data": self.tags.get("data"),
            "data_through": self.tags.get("data_through") or None,
            "through": self.tags.get("through") or None,
            "code": self.tags.get("code"),
            "created": self.created.isoformat(timespec="seconds"),
        }


@contextmanager
def _unless(error_code: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


def _aliases(registered: "RegisteredModel") -> dict[str, int]:
    return {name: int(number) for name, number in registered.aliases.items()}


def _version(found: "ModelVersion", aliases: dict[str, int]) -> Version:
    return Version(
        found.name,
        int(found.version),
        sorted(name for name, number in aliases.items() if number == int(found.version)),
        found.run_id or "",
        found.source or "",
        datetime.fromtimestamp(found.creation_timestamp / 1000, UTC),
        found.tags,
    )


class Registry:
    def __init__(self, workspace: Workspace, user: str | None = None) -> None:
        """`user` is whom the history names for changes. By default, whoever runs this process."""
        self.workspace, self.user = workspace, user
        own = embedded.uri(embedded.database(workspace))
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or own
        self.is_embedded = self.uri == own

    @property
    def shown_uri(self) -> str:
        return self.uri if self.uri.startswith("sqlite:") else masked(self.uri)

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self.is_embedded:
            embedded.make_ready(self.workspace)
        return MlflowClient(self.uri, self.uri)

    @property
    def _exists(self) -> bool:
        """Reading need not wait for an embedded registry to be made."""
        return not self.is_embedded or embedded.database(self.workspace).exists()

    def registered(self, model: str) -> "RegisteredModel | None":
        if not self._exists:
            return None
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_registered_model(model)
        return None

    def snapshot(self) -> "Registry":
        """For reading: it fetches a model's aliases and history once, so that they agree.

        A registry that is down is asked only once too, since its client waits for minutes.
        """
        faults: list[Exception] = []

        def registered(model: str) -> "RegisteredModel | None":
            try:
                if not faults:
                    return self.registered(model)
            except Exception as error:
                faults.append(error)
            raise faults[0]

        fixed = copy.copy(self)
        vars(fixed).update(registered=cache(registered), version=cache(self.version))
        return fixed

    def ensure_registered(self, name: str) -> None:
        if self.registered(name) is None:
            with _unless("RESOURCE_ALREADY_EXISTS"):
                self.client.create_registered_model(name)

    def experiment(self, name: str) -> str:
        """The experiment's id. It is made if need be."""
        while (found := self.client.get_experiment_by_name(name)) is None:
            location = embedded.artifact_root(self.workspace) + name if self.is_embedded else None
            with _unless("RESOURCE_ALREADY_EXISTS"):
                self.client.create_experiment(name, location)
        return str(found.experiment_id)

    def aliases(self, model: str) -> dict[str, int]:
        registered = self.registered(model)
        return _aliases(registered) if registered else {}

    def versions(self, model: str) -> list[Version]:
        """Oldest first."""
        found: list[Version] = []
        while page := self.newest(model, _PAGE, found[-1].number if found else None):
            found += page
        return found[::-1]

    def newest(self, model: str, count: int, before: int | None = None) -> list[Version]:
        """Newest first, from the version below `before`."""
        registered = self.registered(model)
        if registered is None:
            return []
        query = f"name = '{model}'" + (f" AND version_number < {before}" if before else "")
        found = self.client.search_model_versions(query, count, ["version_number DESC"])
        return [_version(each, _aliases(registered)) for each in found]

    def version(self, model: str, number: int) -> Version:
        if self._exists and 0 < number <= LAST_NUMBER:
            with _unless("RESOURCE_DOES_NOT_EXIST"):
                found = self.client.get_model_version(model, str(number))
                return _version(found, dict.fromkeys(found.aliases, number))
        raise InputError(f"{model} has no version {number}; see `culicast models list {model}`")

    def last_trained(self, model: str) -> Version | None:
        """The newest version, unless a later run had the data and parameters of an older one."""
        registered = self.registered(model)
        noted = registered.tags.get(_LAST_TRAINED) if registered else None
        return next(iter(self.newest(model, 1, int(noted) + 1 if noted else None)), None)

    def set_last_trained(self, model: str, number: int) -> None:
        self.client.set_registered_model_tag(model, _LAST_TRAINED, str(number))

    def holder(self, model: str, alias: str) -> Version | None:
        number = self.aliases(model).get(alias)
        return None if number is None else self.version(model, number)
