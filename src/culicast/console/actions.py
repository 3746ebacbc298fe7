"""What can be done to a model's versions: a page that asks why, then the lifecycle's call."""

import threading
from typing import Annotated, Literal

from fastapi import APIRouter, Form
from starlette.responses import Response

from culicast.console.login import OWN_FORM, Operator, Viewer
from culicast.console.models import Name
from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle import catalog
from culicast.lifecycle.forecasts.marking import mark_forecasts
from culicast.lifecycle.gate import judging, promotion
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import Roles, roles

router = APIRouter(prefix="/models/{model}")
Action = Literal["promote", "rollback", "freeze", "unfreeze"]
# A form's second click must find the first one's change.
_one_at_a_time = threading.Lock()


@router.get("/compare")
def compare(visit: Viewer, name: Name, version: int, other: int) -> Response:
    limits = read_params(visit.workspace).gate
    found = judging.compare(visit.registry, name, version, other, limits)
    return visit.page("compare.html", model=catalog.model(name), found=found)


@router.post("/judge", dependencies=OWN_FORM)
def judge(visit: Operator, name: Name, version: Annotated[int, Form()]) -> Response:
    was_challenger = roles(visit.registry, name).challenger == version
    judged = promotion.judge_again(visit.registry, name, version)
    told = f"Judged again: it {judged.summary()['gate']} the gate."
    if was_challenger and not judged.aliases:
        told += " It is no longer the challenger."
    return visit.go(f"/models/{name}/versions/{version}", told, "bad" if judged.failed else "good")


@router.get("/{action}")
def ask(visit: Operator, name: Name, action: Action, version: int = 0) -> Response:
    registry = visit.registry.snapshot()
    held = roles(registry, name)
    # The browser's Back button leads here again.
    if done := _done_already(held, action, version):
        return visit.go(f"/models/{name}", done, "")
    number = promotion.predecessor(registry, name) if action == "rollback" else version
    chosen = registry.version(name, number) if action in ("promote", "rollback") else None
    return visit.page(
        "action.html",
        model=catalog.model(name),
        action=action,
        held=held,
        version=chosen,
        needs_force=chosen
        and action == "promote"
        and promotion.objection_to(chosen, held.champion),
    )


def _done_already(held: Roles, action: Action, version: int) -> str | None:
    if action in ("promote", "rollback"):
        return f"Version {version} is the champion already." if version == held.champion else None
    if held.frozen == (action == "freeze"):
        return f"Automatic promotion is {'frozen already' if held.frozen else 'not frozen'}."
    return None


@router.post("/{action}", dependencies=OWN_FORM)
def act(
    visit: Operator,
    name: Name,
    action: Action,
    stamp: Annotated[str, Form()],
    reason: Annotated[str, Form()] = "",
    version: Annotated[int, Form()] = 0,
    force: Annotated[bool, Form()] = False,
) -> Response:
    registry, reason = visit.registry, " ".join(reason.split())
    if not reason:
        raise InputError("Give a reason; it goes into the history.")
    with _one_at_a_time:
        if (held := roles(registry, name)).stamp != stamp:
            raise RefusedError(
                f"{name} has changed since you opened that form. If you clicked twice, the first "
                "click took effect. Look at its history before you try again."
            )
        if done := _done_already(held, action, version):
            raise RefusedError(done)
        if action in ("freeze", "unfreeze"):
            promotion.set_frozen(registry, name, action == "freeze", reason)
            told = f"Automatic promotion is {'' if action == 'freeze' else 'no longer '}frozen."
            return visit.go(f"/models/{name}", told)
        if action == "rollback":
            event = promotion.rollback(registry, name, reason)
            told = f"Version {event.version} is the champion again. Automatic promotion is frozen."
        elif promoted := promotion.promote(registry, name, version, force, reason):
            event, told = promoted, f"Version {version} is now the champion."
        else:
            raise RefusedError(f"Someone else has just promoted version {version}.")
    if problem := mark_forecasts(registry, name, event):
        visit.session.notices.append((problem, "bad"))
    return visit.go(f"/models/{name}", told)
