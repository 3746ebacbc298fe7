"""Telling of each alert once, and again later where a channel did not take it."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from culicast.core.errors import InputError
from culicast.core.files import read_json, write_json
from culicast.lifecycle import clock
from culicast.lifecycle.alerts.addresses import channels, deliver
from culicast.lifecycle.alerts.conditions import CONDITIONS, FAILED_VALIDATION, Alert
from culicast.lifecycle.masking import told
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace

_KEPT = 500
_RETRY_FOR = timedelta(7)

log = logging.getLogger(__name__)


def send_new(workspace: Workspace) -> None:
    """As `check`, at the end of a run, whose outcome an alert's fault must not change."""
    try:
        check(workspace)
    except Exception as error:
        log.warning("Alerts were not all sent: %s", told(error))


def check(workspace: Workspace, now: datetime | None = None) -> list[dict[str, Any]]:
    """Send what is new, and return all that holds now."""
    faults: list[Exception] = []
    now = now or _now(workspace)
    with workspace.locked("alerts", wait_s=-1):
        entries, down, registry = _read(workspace), set[str](), Registry(workspace).snapshot()
        listed = cache(partial(channels, workspace))  # loading Apprise is slow, and seldom needed
        # One by one: the fault that failed a run may also keep the later ones from being checked.
        for kind, find in CONDITIONS.items():
            try:
                new = _follow(entries, kind, find(registry, now))
                stamps = {"kind": kind, "when": clock.now(), "holds": True, "owed": False}
                entries += [vars(alert) | stamps | {"sent": []} for alert in new]
                _deliver(workspace, listed, entries, down)
            except Exception as error:
                faults.append(error)
        _write(workspace, entries)
    if faults:
        raise faults[0]
    return [alert for alert in map(_shown, entries) if alert["holds"]]


def close_ended(workspace: Workspace) -> None:
    """Before a run, so that an input that was mended, and fails again in it, is told of again."""
    with suppress(OSError), workspace.locked("alerts", wait_s=-1):
        if entries := _read(workspace):
            _write(workspace, _followed(Registry(workspace), entries, [FAILED_VALIDATION]))


def recent(workspace: Workspace, registry: Registry | None = None) -> list[dict[str, Any]]:
    """Newest first. Those that were open are checked again, and nothing is sent or stored."""
    entries = _read(workspace)
    kinds = {entry["kind"] for entry in entries if _shown(entry)["holds"]}
    followed = _followed(registry or Registry(workspace).snapshot(), entries, kinds)
    return [_shown(entry) for entry in reversed(followed)]


def _now(workspace: Workspace) -> datetime:
    with suppress(InputError):  # a broken params.yaml fails runs, which must still be told of
        return read_params(workspace).schedule.now()
    return datetime.now().astimezone()


def _followed(
    registry: Registry, entries: list[dict[str, Any]], kinds: Iterable[str]
) -> list[dict[str, Any]]:
    now = _now(registry.workspace)
    for kind in kinds:
        with suppress(Exception):  # what cannot be checked stays open
            _follow(entries, kind, CONDITIONS[kind](registry, now))
    return entries


def _follow(entries: list[dict[str, Any]], kind: str, found: Iterable[Alert]) -> list[Alert]:
    """Close the entries whose condition has ended, and return the alerts that have no entry."""
    new = {alert.key: alert for alert in found}
    for entry in entries:
        if entry["kind"] == kind and entry["holds"]:
            alert = new.get(entry["key"])
            # One that was over and has come back is news again.
            ended = alert is None or (entry.get("over") and not alert.over)
            entry.update({"holds": False} if ended else vars(new.pop(entry["key"])))
    return list(new.values())


def _deliver(
    workspace: Workspace,
    listed: Callable[[], Mapping[str, Any]],
    entries: list[dict[str, Any]],
    down: set[str],
) -> None:
    """`down` gathers the channels that failed, each of which is tried once in a check."""
    since = (datetime.fromisoformat(clock.now()) - _RETRY_FOR).isoformat()
    waiting = [e for e in entries if e["holds"] or (e["owed"] and e["when"] > since)]
    for entry in waiting:
        entry["owed"] = False
    for name, channel in listed().items() if waiting else ():
        for entry in (entry for entry in waiting if name not in entry["sent"]):
            title = f"{workspace.root.name}: {entry['title']}"
            if name not in down and deliver(channel, title, entry["body"]):
                entry["sent"].append(name)
                continue
            if name not in down:
                log.warning("The alert channel %s did not take a message", name)
            down.add(name)
            entry["owed"] = True


def _shown(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: entry[key] for key in ("when", "kind", "title", "body")} | {
        "holds": entry["holds"] and not entry.get("over"),
        "delivered": bool(entry["sent"]) and not entry["owed"],
    }


def _file(workspace: Workspace) -> Path:
    return workspace.state / "alerts.json"


def _read(workspace: Workspace) -> list[dict[str, Any]]:
    return list(read_json(_file(workspace))) if _file(workspace).exists() else []


def _write(workspace: Workspace, entries: list[dict[str, Any]]) -> None:
    older = [entry for entry in entries[:-_KEPT] if entry["holds"]]
    write_json(_file(workspace), older + entries[-_KEPT:])
