"""Scheduled forecasts that have not gone out, and how each is caught up."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from culicast.core.errors import CulicastError, NotReadyError, RefusedError
from culicast.core.files import write_text
from culicast.core.steps import Issue, Step
from culicast.lifecycle.forecasts import ledger, occasions
from culicast.lifecycle.forecasts.marks import marked_record
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import CHAMPION, Registry
from culicast.lifecycle.workspace import Workspace

_LOOK_BACK = timedelta(365)


@dataclass(frozen=True)
class Overdue:
    model: str
    day: date  # its issue day
    occasion: Occasion | None  # None if it can no longer be made
    withdrawn: bool  # it had a forecast, which a rollback has made void, or its map


def overdue(workspace: Workspace, now: datetime, registry: Registry | None = None) -> list[Overdue]:
    """`now` is in the schedule's time zone."""
    registry, today, found = registry or Registry(workspace), now.date(), []
    early = now.time() < read_params(workspace).schedule.forecast_time
    for champion in occasions.champions(registry):
        model, held = champion.model, roles(registry, champion.model)
        crowned = [e for e in held.events if e.action == "promote"]
        began = datetime.fromisoformat(crowned[0].when).astimezone(now.tzinfo) if crowned else now
        # Nothing was missed before there was a champion, but the coming step is still of use.
        first = min(max(began.date(), today - _LOOK_BACK), Step.of(today).start)
        made = _latest_dates(workspace, model)
        withdrawn = _withdrawn(registry, model, today)
        for day in occasions.issue_days(registry, champion, first, today - timedelta(early)):
            start = Issue(day).target.start.isoformat()
            as_of = None if start in withdrawn else made.get(start)
            occasion = None
            if Step.of(day) == Step.of(today):
                if as_of is not None and as_of >= day:
                    continue
                occasion = Occasion(model, champion.number, today, late=day < today)
            elif as_of is not None:
                continue
            elif not _given_up(workspace, model, day).exists():
                served = (event.version or 0 for event in crowned)
                if version := occasions.unspoiled(registry, champion, served, day):
                    occasion = Occasion(model, version.number, day, late=True)
            found.append(Overdue(model, day, occasion, start in withdrawn))
    return found


def due_now(workspace: Workspace) -> list[Occasion]:
    now = read_params(workspace).schedule.now()
    return [each.occasion for each in overdue(workspace, now) if each.occasion]


def why_none_is_due(workspace: Workspace) -> str:
    lines = (
        f"{model}'s season is {each.start} to {each.end}, "
        f"and its next issue day is {each.next_issue}."
        for model, each in occasions.seasons(Registry(workspace)).items()
    )
    return " ".join(lines) or "No model that forecasts has a champion."


def give_up(workspace: Workspace, occasion: Occasion, error: CulicastError) -> None:
    """End the daily tries where they are in vain: nothing more can become known of a past day,
    and nobody mends a champion that has been replaced."""
    replaced = Registry(workspace).aliases(occasion.model).get(CHAMPION) != occasion.version
    final = isinstance(error, NotReadyError) or (isinstance(error, RefusedError) and replaced)
    if final and Step.of(occasion.as_of) < Step.of(read_params(workspace).schedule.now().date()):
        write_text(_given_up(workspace, occasion.model, occasion.as_of), "")


def _given_up(workspace: Workspace, model: str, day: date) -> Path:
    return workspace.state / "missed" / f"{model}-{day}"


def _withdrawn(registry: Registry, model: str, today: date) -> set[str]:
    """The current periods whose forecast must be made again because of a rollback."""
    folders = ledger.current_revisions(registry.workspace, model, today)
    records = (marked_record(registry, folder) for folder in folders)
    return {each["start"] for each in records if each["rolled_back"] or each["map_rolled_back"]}


def _latest_dates(workspace: Workspace, model: str) -> dict[str, date]:
    """For each period that has a forecast, the latest day as of which one was made."""
    records = map(ledger.read_record, ledger.published(workspace, model))
    ordered = sorted(records, key=lambda record: record["as_of"])
    return {record["start"]: date.fromisoformat(record["as_of"]) for record in ordered}
