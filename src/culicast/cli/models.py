"""Operators' commands on model versions."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from culicast.cli.session import group, session

if TYPE_CHECKING:
    from culicast.lifecycle.registry.audit import Event
    from culicast.lifecycle.registry.versions import Registry

app = group("List, compare, promote and roll back model versions.")
Name = Annotated[str, typer.Argument(metavar="MODEL")]
Number = Annotated[int, typer.Argument(metavar="VERSION")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why; it goes into the history.")]


def _registry(model: str) -> "Registry":
    from culicast.lifecycle.catalog import check_name
    from culicast.lifecycle.registry.versions import Registry

    check_name(model)
    return Registry(session.workspace())


def _show_event(event: "Event", message: str) -> None:
    session.show(asdict(event), lambda: session.say(message))


def _show_new_champion(registry: "Registry", model: str, event: "Event", message: str) -> None:
    from culicast.lifecycle.forecasts.marking import mark_forecasts
    from culicast.lifecycle.model_state import ROLLED_BACK, ModelState

    _show_event(event, message)
    withdrawn = ModelState(registry, model).problems(ROLLED_BACK)
    for warning in filter(None, [*withdrawn, mark_forecasts(registry, model, event)]):
        print(f"Warning: {warning}", file=session.messages)


@app.command("list")
def list_(model: Name) -> None:
    """List a model's versions."""
    registry = _registry(model)
    from culicast.lifecycle.model_state import ModelState
    from culicast.lifecycle.registry.roles import mark_words

    state = ModelState(registry, model)
    held = state.held
    versions = [held.summary(version) for version in registry.versions(model)]

    def for_people() -> None:
        rows = [v | {"data": (v["data"] or "")[:8], "marks": mark_words(v)} for v in versions]
        columns = ["version", "aliases", "gate", "metric", "score", "baseline", "data_through"]
        columns += ["data", "created"]
        columns += [name for name in ("ungated", "marks") if any(row[name] for row in rows)]
        session.table(rows, columns, f"{model} has no versions.")
        for problem in state.problems():
            session.say(str(problem))

    session.show(versions, for_people)


@app.command()
def promote(
    model: Name,
    version: Number,
    force: Annotated[bool, typer.Option("--force", help="Override the gate.")] = False,
    reason: Reason = "",
) -> None:
    """Make a version the champion."""
    registry = _registry(model)
    from culicast.lifecycle.gate import promotion

    event = promotion.promote(registry, model, version, force, reason)
    if event is None:
        told = f"{model} version {version} is the champion already."
        session.show({"action": None, "version": version}, lambda: session.say(told))
    else:
        forced = ", forced past the gate" if event.forced else ""
        told = f"{model} version {version} is now the champion{forced}."
        _show_new_champion(registry, model, event, told)


@app.command()
def rollback(model: Name, reason: Reason = "") -> None:
    """Restore the previous champion, and freeze automatic promotion."""
    registry = _registry(model)
    from culicast.lifecycle.gate import promotion

    event = promotion.rollback(registry, model, reason)
    _show_new_champion(
        registry,
        model,
        event,
        f"{model} version {event.version} is the champion again. Automatic promotion is frozen "
        f"until `culicast models unfreeze {model}`.",
    )


@app.command()
def freeze(model: Name, reason: Reason = "") -> None:
    """Stop automatic promotion."""
    registry = _registry(model)
    from culicast.lifecycle.gate import promotion

    event = promotion.set_frozen(registry, model, True, reason)
    _show_event(event, f"Automatic promotion of {model} is frozen.")


@app.command()
def unfreeze(model: Name, reason: Reason = "") -> None:
    """Allow automatic promotion again."""
    registry = _registry(model)
    from culicast.lifecycle.gate import promotion

    event = promotion.set_frozen(registry, model, False, reason)
    _show_event(event, f"Automatic promotion of {model} is no longer frozen.")


@app.command()
def history(model: Name) -> None:
    """Show who changed a model's aliases, when and why."""
    registry = _registry(model)
    from culicast.lifecycle.registry import audit

    events = [asdict(event) for event in audit.history(registry, model)]
    columns = ["when", "action", "version", "previous", "forced", "who", "reason"]
    session.show(events, lambda: session.table(events, columns, f"{model} has no history."))


@app.command()
def compare(
    model: Name,
    version: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", help="Default: the challenger, or newest.")
    ] = None,
    other: Annotated[
        int | None, typer.Argument(metavar="[OTHER]", help="Default: the champion.")
    ] = None,
) -> None:
    """Score two versions and the baseline on the same rows."""
    registry = _registry(model)
    from culicast.core.metrics import describe_gain
    from culicast.lifecycle.gate import judging
    from culicast.lifecycle.params import read_params
    from culicast.lifecycle.registry.roles import mark_words

    found = judging.compare(registry, model, version, other, read_params(registry.workspace).gate)

    def for_people() -> None:
        names = {key: f"version {found[key]}" for key in ("version", "other")}
        names["baseline"] = "the baseline"
        rows = [{"": name, found["metric"]: found["scores"][key]} for key, name in names.items()]
        session.table(rows, ["", found["metric"]], "")
        for rival, gained in found["gains"].items():
            session.say(
                f"On {found['rows']:,} rows, {names['version']} {found['standing'][rival]} "
                f"{names[rival]}: {describe_gain(gained)}."
            )
        for key, marks in found["marks"].items():
            if words := mark_words(marks):
                session.say(f"Version {found[key]} was {' and '.join(words)}.")

    session.show(found, for_people)


@app.command()
def judge(model: Name, version: Number) -> None:
    """Put a version through the gate again, against the present champion."""
    registry = _registry(model)
    from culicast.lifecycle.gate import promotion
    from culicast.lifecycle.registry.roles import roles

    before = roles(registry, model)
    judged = before.summary(promotion.judge_again(registry, model, version))
    told = f"{model} version {version} {judged['gate']} the gate."
    if before.challenger == version and not judged["aliases"]:
        told += " It is no longer the challenger."
    session.show(judged, lambda: session.say(told, *(f"  - {f}" for f in judged["findings"])))


@app.command()
def reproduce(model: Name, version: Number) -> None:
    """Retrain a version elsewhere from its own data and parameters, and compare."""
    workspace = _registry(model).workspace
    from culicast.lifecycle.reproduction import reproduce

    found = reproduce(workspace, model, version)
    told = (
        f"{model} version {version} {'was' if found['reproduced'] else 'was NOT'} reproduced, with "
        f"{'the same' if found['same_code'] else 'other'} code: over {found['rows']:,} rows, "
        f"{found['unmatched_rows']:,} are unmatched and predictions differ by at most "
        f"{found['largest_difference']:.2g}."
    )
    session.show(found, lambda: session.say(told))
    raise typer.Exit(0 if found["reproduced"] else 1)
