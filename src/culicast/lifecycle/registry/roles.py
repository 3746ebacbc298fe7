"""Who holds a model's aliases, and whether its history explains that."""

from dataclasses import dataclass

from culicast.core.files import digest
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry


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
        last = next((e.version for e in self.events[::-1] if e.action == "challenge"), None)
        waiting = None if last is None or audit.has_served(self.events, last) else last
        # A crash in mid-promotion leaves the new champion with both aliases.
        return found if self.challenger in (None, waiting, self.champion) else [*found, CHALLENGER]

    @property
    def warnings(self) -> list[str]:
        holders = {CHAMPION: self.champion, CHALLENGER: self.challenger}
        return [
            f"{self.model}'s {alias} is ungated: the alias was "
            f"{f'moved to version {holders[alias]}' if holders[alias] else 'removed'} in MLflow "
            "itself, not through the gate."
            for alias in self.ungated
        ]

    @property
    def stamp(self) -> str:
        """It differs after any change, so a decision can be tied to what its maker saw."""
        return digest(self.champion, self.challenger, len(self.events))


def roles(registry: Registry, model: str) -> Roles:
    registry = registry.snapshot()
    aliases, events = registry.aliases(model), audit.history(registry, model)
    return Roles(model, aliases.get(CHAMPION), aliases.get(CHALLENGER), events)
