"""Putting registered versions through the gate, and comparing them."""

import json
import logging
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from culicast.core.errors import InputError
from culicast.core.metrics import gains_over, standing
from culicast.lifecycle.gate import checks
from culicast.lifecycle.gate.card import model_card
from culicast.lifecycle.params import GateParams
from culicast.lifecycle.registry.audit import has_served, history
from culicast.lifecycle.registry.integrity import missing_files
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import CHALLENGER, CHAMPION, Registry, Version

log = logging.getLogger(__name__)


def judge(registry: Registry, version: Version, limits: GateParams) -> Version:
    """Store a verdict against the present champion. All that it needs is in the registry."""
    if CHAMPION in version.aliases and version.verdict is not None:
        raise InputError(f"Version {version.number} is the champion, and keeps its verdict")
    log.info("Judging %s version %d", version.model, version.number)
    holder = registry.holder(version.model, CHAMPION)
    with ExitStack() as stack:
        candidate = stack.enter_context(opened(registry, version))
        if holder is not None and _lacks_evidence(registry, holder):
            verdict = _uncompared(checks.judge(candidate, None, limits), holder)
        else:
            champion = stack.enter_context(opened(registry, holder)) if holder else None
            verdict = checks.judge(candidate, champion, limits)
        card = model_card(candidate, verdict)
    client, number = registry.client, str(version.number)
    client.log_text(version.run_id, card, "card.md")
    earlier = client.list_artifacts(version.run_id, "verdicts")
    client.log_dict(version.run_id, verdict, f"verdicts/{len(earlier) + 1}.json")
    client.update_model_version(version.model, number, card[:5000])
    client.set_model_version_tag(version.model, number, "gate", verdict["gate"])
    # Last, since a version without this tag is one that the next run completes.
    client.set_model_version_tag(version.model, number, "verdict", json.dumps(verdict))
    return registry.version(version.model, version.number)


def _lacks_evidence(registry: Registry, version: Version) -> bool:
    return any(path.startswith("evidence/") for path in missing_files(registry, version))


def _uncompared(verdict: dict[str, Any], champion: Version) -> dict[str, Any]:
    """A champion that has lost its files must not block its successor."""
    finding = (
        f"it was not compared with the champion, version {champion.number}, whose files are gone"
    )
    check = asdict(checks.Check("champion", True, finding))
    listed = [*verdict["checks"], check]
    return verdict | {"champion": champion.number, "checks": listed, "uncompared": True}


def is_due(registry: Registry, version: Version, limits: GateParams) -> bool:
    """Whether it lacks a verdict, or has one on another question. One that has served keeps its."""
    verdict, champion = version.verdict, registry.aliases(version.model).get(CHAMPION)
    if verdict is None:
        return True
    if champion == version.number or has_served(history(registry, version.model), version.number):
        return False
    return verdict["champion"] != champion or verdict["limits"] != limits.model_dump()


def compare(
    registry: Registry, model: str, first: int | None, second: int | None, limits: GateParams
) -> dict[str, Any]:
    """Two versions and the baseline on the same rows, under the labels of the later version.

    By default, the challenger (or else the newest version) and the champion.
    """
    aliases = registry.aliases(model)
    second = second or aliases.get(CHAMPION)
    others = [version.number for version in registry.newest(model, 2) if version.number != second]
    first = first or aliases.get(CHALLENGER) or max(others, default=None)
    if first is None or second is None:
        raise InputError(f"Name two versions; see `culicast models list {model}`")
    with (
        opened(registry, registry.version(model, max(first, second))) as later,
        opened(registry, registry.version(model, min(first, second))) as earlier,
    ):
        rows, metric = checks.beside(later, earlier, "other"), later.model.metric
    if first < second:
        rows = rows.rename(columns={"prediction": "other", "other": "prediction"})
    gains = gains_over(metric, rows, ("other", "baseline"), limits.resamples)
    held = roles(registry, model)
    return {
        "version": first,
        "other": second,
        "marks": {"version": held.marks(first), "other": held.marks(second)},
        "metric": metric.name,
        "rows": len(rows),
        "scores": {
            "version": metric(rows),
            "other": metric(rows, "other"),
            "baseline": metric(rows, "baseline"),
        },
        "gains": gains,
        "standing": {rival: standing(gained) for rival, gained in gains.items()},
    }
