"""Who holds a model's aliases, and what its history says of each version."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from culicast.core.files import digest
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry, Version


@dataclass(frozen=True)
class Roles:
    model: str
    champion: int | None
    challenger: int | None
    events: list[audit.Event]

    @property
    def frozen(self) -> bool:
        return audit.is_frozen(self.events)

    @property
    def ungated(self) -> list[str]:
        """The aliases that the history does not explain: they were changed in MLflow itself."""
        found = [CHAMPION] if self.champion != audit.logged_champion(self.events) else []
        # A crash in mid-promotion leaves the new champion with both aliases.
        explained = (None, audit.logged_challenger(self.events), self.champion)
        return found if self.challenger in explained else [*found, CHALLENGER]

    @cached_property
    def rolled_back(self) -> set[int | None]:
        """The versions that a rollback has rejected, and nobody has promoted since."""
        rejected: set[int | None] = set()
        for event in self.events:
            if event.action == "rollback":
                rejected.add(event.previous)
            if event.action in ("promote", "rollback"):
                rejected.discard(event.version)
        return rejected - {None}

    @property
    def previous_champion(self) -> int | None:
        """The version that a rollback would restore."""
        replaced: list[int | None] = []
        champion = None
        for event in self.events:
            if event.action == "promote":
                replaced.append(event.previous)
            elif event.action == "rollback" and event.previous == champion:
                replaced.pop()
            if event.action in ("promote", "rollback"):
                champion = event.version
        # An alias that was moved in MLflow itself goes back to the last logged champion.
        return champion if champion != self.champion else replaced[-1] if replaced else None

    def forcing(self, number: int | None, until: str | None = None) -> audit.Event | None:
        """That version's last promotion, up to a time, if it overrode the gate."""
        promotions = (e for e in self.events[::-1] if e.action == "promote" and e.version == number)
        last = next((e for e in promotions if until is None or e.when <= until), None)
        return last if last and last.forced else None

    def marks(self, number: int | None, until: str | None = None) -> dict[str, bool]:
        return {
            "forced": self.forcing(number, until) is not None,
            "rolled_back": number in self.rolled_back,
        }

    def marked(self, forecast: Mapping[str, Any]) -> dict[str, Any]:
        """A forecast's record or score, with the marks of the version that made it."""
        return {**forecast, **self.marks(forecast.get("version"), forecast.get("issued"))}

    def summary(self, version: Version) -> dict[str, Any]:
        ungated = [alias for alias in version.aliases if alias in self.ungated]
        return version.summary() | {"ungated": ungated} | self.marks(version.number)

    @property
    def stamp(self) -> str:
        """It differs after any change, so a decision can be tied to what its maker saw."""
        return digest(self.champion, self.challenger, len(self.events))


def mark_words(marked: Mapping[str, Any]) -> list[str]:
    """The marks that a version or a forecast has, for people."""
    keys = ("forced", "rolled_back", "map_rolled_back")
    return [key.replace("_", " ") for key in keys if marked.get(key)]


def roles(registry: Registry, model: str) -> Roles:
    registry = registry.snapshot()
    aliases, events = registry.aliases(model), audit.history(registry, model)
    return Roles(model, aliases.get(CHAMPION), aliases.get(CHALLENGER), events)
