"""Who holds `champion` and `challenger`. Every change is made under one lock, and logged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.gate import judging
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.audit import Event
from culicast.lifecycle.registry.lock import alias_lock
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry, Version


@contextmanager
def _turn(registry: Registry, model: str) -> Iterator[None]:
    """Hold the lock. A challenger that has won or failed loses its alias, even after a crash."""

    def tidy() -> None:
        challenger = registry.holder(model, CHALLENGER)
        if challenger is not None and CHAMPION in challenger.aliases:
            registry.client.delete_registered_model_alias(model, CHALLENGER)
        elif challenger is not None and challenger.failed:
            reason, evidence = "it failed the gate when it was judged again", _evidence(challenger)
            number = challenger.number
            audit.record(
                registry, model, "withdraw", reason, number, evidence=evidence, automatic=True
            )

    with alias_lock(registry, model):
        tidy()
        yield
        tidy()


def place(registry: Registry, model: str, number: int, automatic: bool) -> None:
    """Give a judged version the alias that it has earned, if any. It is safe to repeat."""
    with _turn(registry, model):
        version, events = registry.version(model, number), audit.history(registry, model)
        champion = registry.aliases(model).get(CHAMPION)
        # One that has served and been replaced comes back only by an operator's hand.
        if audit.has_served(events, number) or objection_to(version, champion) is not None:
            return
        # Where the gate could not compare it with the champion, an operator decides.
        automatic &= "uncompared" not in (version.verdict or {})
        if (champion is None or automatic) and not audit.is_frozen(events):
            reason = "promotion is automatic" if champion else "the first version to pass the gate"
            _crown(registry, version, reason, automatic=True)
        elif CHALLENGER not in version.aliases:
            reason, evidence = "it passed the gate", _evidence(version)
            audit.record(
                registry, model, "challenge", reason, number, evidence=evidence, automatic=True
            )


def judge_again(registry: Registry, model: str, number: int) -> Version:
    """On an operator's request. It promotes nothing, but a challenger that fails is one no more."""
    judging.judge(registry, registry.version(model, number), read_params(registry.workspace).gate)
    with _turn(registry, model):
        return registry.version(model, number)


def promote(
    registry: Registry, model: str, number: int, force: bool = False, reason: str = ""
) -> Event | None:
    """None if it is the champion already."""
    if force and not reason.strip():
        raise InputError("--force needs --reason TEXT, which goes into the history")
    _check_usable(registry, registry.version(model, number))
    with _turn(registry, model):
        version, champion = registry.version(model, number), registry.aliases(model).get(CHAMPION)
        if number == champion:
            return None
        objection = objection_to(version, champion)
        if objection is not None and not force:
            raise RefusedError(
                f"{model} version {number} {objection}. To override, give --force --reason TEXT"
            )
        return _crown(registry, version, reason, forced=objection is not None)


def rollback(registry: Registry, model: str, reason: str = "") -> Event:
    """Restore the champion before this one, and freeze automatic promotion."""
    restored = predecessor(registry, model)
    _check_usable(registry, registry.version(model, restored))
    with _turn(registry, model):
        if predecessor(registry, model) != restored:
            raise RefusedError(f"{model}'s champion has just changed; see its history first")
        return _tagged(registry, model, audit.record(registry, model, "rollback", reason, restored))


def set_frozen(registry: Registry, model: str, frozen: bool, reason: str = "") -> Event:
    with _turn(registry, model):
        return audit.record(registry, model, "freeze" if frozen else "unfreeze", reason)


def objection_to(version: Version, champion: int | None) -> str | None:
    verdict = version.verdict
    again = f"judge it with `culicast models judge {version.model} {version.number}`"
    if verdict is None:
        return f"has no verdict; {again}"
    if verdict["gate"] != "passed":
        return f"failed the gate: {'; '.join(verdict['reasons'])}"
    if verdict["champion"] != champion:
        return f"was not judged against the present champion (version {champion}); {again}"
    return None


def predecessor(registry: Registry, model: str) -> int:
    restored = roles(registry, model).previous_champion
    if restored is None:
        raise InputError(f"{model} has no earlier champion to roll back to")
    return restored


def _check_usable(registry: Registry, version: Version) -> None:
    with opened(registry, version) as stored:
        stored.check()


def _crown(
    registry: Registry, version: Version, reason: str, forced: bool = False, automatic: bool = False
) -> Event:
    event = audit.record(
        registry,
        version.model,
        "promote",
        reason,
        version.number,
        forced,
        _evidence(version),
        automatic,
    )
    return _tagged(registry, version.model, event)


def _tagged(registry: Registry, model: str, event: Event) -> Event:
    """Copy the marks that a change of champion alters to the versions' tags, for MLflow's users."""
    held = roles(registry, model)
    for number in filter(None, (event.version, event.previous)):
        for mark, holds in held.marks(number).items():
            registry.client.set_model_version_tag(model, str(number), mark, json.dumps(holds))
    return event


def _evidence(version: Version) -> dict[str, Any]:
    verdict = version.verdict or {}
    kept = {key: verdict.get(key) for key in ("gate", "reasons", "champion", "gains")}
    return kept | {"data": version.tags.get("data")}
