"""Opening the registry, and reading its model versions."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from culicast.core.errors import InputError
from culicast.lifecycle.registry import embedded
from culicast.lifecycle.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import RegisteredModel

CHAMPION, CHALLENGER = "champion", "challenger"


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    aliases: list[str]
    run_id: str
    created: datetime
    tags: dict[str, str]

    @property
    def verdict(self) -> dict[str, Any] | None:
        """None until the gate has judged it."""
        return dict(json.loads(self.tags["verdict"])) if "verdict" in self.tags else None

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


class Registry:
    def __init__(self, workspace: Workspace, user: str | None = None) -> None:
        """`user` is whom the history names for changes. By default, whoever runs this process."""
        self.workspace, self.user = workspace, user
        own = embedded.uri(embedded.database(workspace))
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or own
        self.is_embedded = self.uri == own

    @property
    def shown_uri(self) -> str:
        password = urlsplit(self.uri).password
        return self.uri.replace(f":{password}@", ":***@") if password else self.uri

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self.is_embedded:
            if not embedded.database(self.workspace).exists():
                embedded.create(self.workspace)
            embedded.follow_move(self.workspace)
        return MlflowClient(self.uri, self.uri)

    def registered(self, model: str) -> "RegisteredModel | None":
        if self.is_embedded and not embedded.database(self.workspace).exists():
            return None
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_registered_model(model)
        return None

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
        registered = self.registered(model)
        if registered is None:
            return []
        aliases, query = _aliases(registered), f"name = '{model}'"
        page = self.client.search_model_versions(query)
        found = list(page)
        while page.token:
            page = self.client.search_model_versions(query, page_token=page.token)
            found += page
        versions = [
            Version(
                model,
                int(each.version),
                sorted(name for name, number in aliases.items() if number == int(each.version)),
                each.run_id or "",
                datetime.fromtimestamp(each.creation_timestamp / 1000, UTC),
                each.tags,
            )
            for each in found
        ]
        return sorted(versions, key=lambda version: version.number)

    def version(self, model: str, number: int) -> Version:
        for version in self.versions(model):
            if version.number == number:
                return version
        raise InputError(f"{model} has no version {number}; see `culicast models list {model}`")

    def holder(self, model: str, alias: str) -> Version | None:
        return next((each for each in self.versions(model) if alias in each.aliases), None)
