"""How a model stands. `status`, `models list`, the console and the alerts all tell it from here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.marks import marked_record
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.roles import mark_words, roles
from culicast.lifecycle.registry.stored import known_fault
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry, Version

BROKEN, FAILED_GATE, ROLLED_BACK = "unusable champion", "failed gate", "rolled-back forecast"
UNGATED, FORCED = "ungated", "forced"


@dataclass(frozen=True)
class Problem:
    kind: str
    version: int | None
    title: str
    detail: str

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}."


class ModelState:
    def __init__(self, registry: Registry, model: str) -> None:
        self.model, self._registry = model, registry.snapshot()
        self.held = roles(self._registry, model)

    def _version(self, number: int | None) -> Version | None:
        return self._registry.version(self.model, number) if number else None

    @cached_property
    def champion(self) -> Version | None:
        return self._version(self.held.champion)

    @cached_property
    def challenger(self) -> Version | None:
        return self._version(self.held.challenger)

    @cached_property
    def last_trained(self) -> Version | None:
        return self._registry.last_trained(self.model)

    @cached_property
    def champion_fault(self) -> str | None:
        return known_fault(self._registry, self.champion) if self.champion else None

    @property
    def waiting(self) -> Version | None:
        """The challenger, if it has earned a decision."""
        version = self.challenger
        if version is None or version.failed or CHAMPION in version.aliases:
            return None
        return None if CHALLENGER in self.held.ungated else version

    @property
    def failed(self) -> Version | None:
        """What the last training made, if it failed the gate and nobody has overridden that."""
        version = self.last_trained
        if version is None or not version.failed or CHAMPION in version.aliases:
            return None
        return None if audit.has_served(self.held.events, version.number) else version

    @cached_property
    def _latest_folder(self) -> Path | None:
        return next(reversed(ledger.published(self._registry.workspace, self.model)), None)

    @cached_property
    def latest_forecast(self) -> dict[str, Any] | None:
        folder = self._latest_folder
        return None if folder is None else marked_record(self._registry, folder)

    def problems(self, *kinds: str) -> list[Problem]:
        """Of those kinds, or of all, the gravest first."""
        finders = {
            BROKEN: self._broken,
            UNGATED: self._ungated,
            ROLLED_BACK: self._rolled_back,
            FAILED_GATE: self._failed_gate,
            FORCED: self._forced,
        }
        return [Problem(kind, *found) for kind in kinds or finders for found in finders[kind]()]

    def _broken(self) -> Iterator[tuple[int | None, str, str]]:
        if fault := self.champion_fault:
            number = self.held.champion
            remedy = "Train and promote a new version, roll back, or restore a backup"
            title = f"The champion of {self.model}, version {number}, cannot be used"
            yield number, title, f"{fault}. {remedy}"

    def _ungated(self) -> Iterator[tuple[int | None, str, str]]:
        for alias in self.held.ungated:
            number = self.held.champion if alias == CHAMPION else self.held.challenger
            change = f"moved to version {number}" if number else "removed"
            detail = f"the alias was {change} in MLflow itself, not through the gate"
            yield number, f"{self.model}'s {alias} is ungated", detail

    def _rolled_back(self) -> Iterator[tuple[int | None, str, str]]:
        if (record := self.latest_forecast) and record["rolled_back"]:
            yield (
                record["version"],
                f"The latest forecast of {self.model} is withdrawn",
                f"version {record['version']}, which made it for {record['start']} to "
                f"{record['end']}, was rolled back. Tell those who have read it, and replace it "
                f"with `culicast forecast --as-of {record['as_of']}`",
            )

    def _failed_gate(self) -> Iterator[tuple[int | None, str, str]]:
        if version := self.failed:
            champion, reasons = self.held.champion, "; ".join(version.summary()["reasons"])
            since = f"Version {champion} stays the champion" if champion else "It has no champion"
            title = f"{self.model} version {version.number} failed the gate"
            yield version.number, title, f"{reasons}. {since}"

    def _forced(self) -> Iterator[tuple[int | None, str, str]]:
        if event := self.held.forcing(self.held.champion):
            title = f"{self.model} version {event.version} was forced past the gate"
            yield event.version, title, f"“{event.reason}” ({event.who}, {event.when[:10]})"

    def summary(self) -> dict[str, Any]:
        last, forecast = self.last_trained, self.latest_forecast
        return {
            "model": self.model,
            CHAMPION: self.held.champion,
            CHALLENGER: self.held.challenger,
            "frozen": self.held.frozen,
            "ungated": self.held.ungated,
            "forced": self.held.marks(self.held.champion)["forced"],
            "champion_fault": self.champion_fault,
            "last_trained": last and {"version": last.number, "gate": last.summary()["gate"]},
            "warnings": [str(problem) for problem in self.problems()],
            "latest_forecast": self._latest_folder and str(self._latest_folder),
            "latest_forecast_marks": mark_words(forecast) if forecast else [],
        }
