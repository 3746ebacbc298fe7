"""The log of alias changes and freezes, kept as tags on the registered model."""

import getpass
import json
import os
import socket
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal

from culicast.core.errors import InputError
from culicast.lifecycle.clock import now
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry

Action = Literal["promote", "rollback", "challenge", "withdraw", "freeze", "unfreeze"]
_ALIAS_MOVED = {
    "promote": CHAMPION,
    "rollback": CHAMPION,
    "challenge": CHALLENGER,
    "withdraw": CHALLENGER,
}
_PREFIX = "history."
_LONGEST_REASON = 500


@dataclass(frozen=True)
class Event:
    action: Action
    version: int | None
    previous: int | None  # the version that held the alias before
    who: str
    when: str
    reason: str
    forced: bool
    evidence: dict[str, Any] | None


def history(registry: Registry, model: str) -> list[Event]:
    """Oldest first."""
    registered = registry.registered(model)
    if registered is None:
        return []
    events = []
    for key in sorted(key for key in registered.tags if key.startswith(_PREFIX)):
        event, unconfirmed = _parsed(registered.tags[key])
        # An entry that a crash left unconfirmed counts only if its alias did move.
        holder = registered.aliases.get(_ALIAS_MOVED.get(event.action, ""))
        if not unconfirmed or (str(holder) == str(event.version)) != (event.action == "withdraw"):
            events.append(event)
    return events


@lru_cache(maxsize=4096)  # one page of the console reads the history many times
def _parsed(text: str) -> tuple[Event, bool]:
    entry = json.loads(text)
    unconfirmed = entry.pop("unconfirmed", False)
    return Event(**entry), unconfirmed


def is_frozen(events: list[Event]) -> bool:
    switches = [e.action for e in events if e.action in ("rollback", "freeze", "unfreeze")]
    return bool(switches) and switches[-1] != "unfreeze"


def has_served(events: list[Event], version: int) -> bool:
    return any(event.action == "promote" and event.version == version for event in events)


def logged_champion(events: list[Event]) -> int | None:
    """Any other champion is ungated: its alias was moved in MLflow itself."""
    return next((e.version for e in events[::-1] if e.action in ("promote", "rollback")), None)


def logged_challenger(events: list[Event]) -> int | None:
    """The last version to become the challenger, unless it has since been promoted or withdrawn."""
    waiting = None
    for event in events:
        if event.action == "challenge":
            waiting = event.version
        elif event.version == waiting:
            waiting = None
    return waiting


def record(
    registry: Registry,
    model: str,
    action: Action,
    reason: str,
    version: int | None = None,
    forced: bool = False,
    evidence: dict[str, Any] | None = None,
    automatic: bool = False,
) -> Event:
    """Log an action, and move its alias if it has one. The caller holds the alias lock."""
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"A reason may have up to {_LONGEST_REASON} characters")
    alias = _ALIAS_MOVED.get(action)
    named = registry.user or os.environ.get("CULICAST_USER")
    who = named or f"{getpass.getuser()}@{socket.gethostname()}"
    event = Event(
        action=action,
        version=version,
        previous=registry.aliases(model).get(alias or ""),
        who=f"the gate, run by {who}" if automatic else who,
        when=now(),
        reason=reason,
        forced=forced,
        evidence=evidence,
    )

    def write(number: int, event: Event, **marks: bool) -> None:
        entry = json.dumps(asdict(event) | marks, ensure_ascii=False)
        registry.client.set_registered_model_tag(model, f"{_PREFIX}{number:06d}", entry)

    registry.ensure_registered(model)
    earlier = history(registry, model)
    if earlier:
        write(len(earlier), earlier[-1])  # confirms it, if a crash came just after its alias moved
    if alias is not None:
        write(len(earlier) + 1, event, unconfirmed=True)
        if action == "withdraw":
            registry.client.delete_registered_model_alias(model, alias)
        else:
            registry.client.set_registered_model_alias(model, alias, str(version))
    write(len(earlier) + 1, event)
    return event
