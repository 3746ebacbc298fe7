"""What runs by itself in a workspace, and when. Prefect is told of it elsewhere."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

from cronsim import CronSim
from dateutil.rrule import rrulestr

from culicast.core.season import Season
from culicast.lifecycle import catalog
from culicast.lifecycle.inputs.origins import read_origins
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.stored import params_of
from culicast.lifecycle.registry.versions import CHAMPION, Registry
from culicast.lifecycle.workspace import Workspace

CATCH_UP = "catch-up"
_CATCH_UP_HOURS = 2  # after the forecast's time
_ANY_YEAR = date(2001, 1, 1), date(2001, 12, 31)


@dataclass(frozen=True)
class Cron:
    line: str

    @property
    def either_day(self) -> bool:
        """Whether the day of the month or that of the week is enough, by cron's own rule."""
        return not CronSim(self.line, datetime.now()).day_and

    def after(self, moment: datetime) -> datetime | None:
        return next(CronSim(self.line, moment), None)


@dataclass(frozen=True)
class IssueDays:
    """Days of the year, from 1. Steps restart each January, so leap years have the same ones."""

    days: tuple[int, ...]
    at: time

    @property
    def rrule(self) -> str:
        days = ",".join(map(str, self.days))
        clock = f"BYHOUR={self.at.hour};BYMINUTE={self.at.minute};BYSECOND=0"
        return f"FREQ=YEARLY;BYYEARDAY={days};{clock}"

    def after(self, moment: datetime) -> datetime:
        return rrulestr(self.rrule, dtstart=moment).after(moment)


@dataclass(frozen=True)
class Deployment:
    name: str
    flow: str  # its entry point
    when: Cron | IssueDays | None  # None: only on request
    parameters: Mapping[str, Any] = field(default_factory=dict)


def deployments(workspace: Workspace, registry: Registry | None = None) -> list[Deployment]:
    schedule, added = read_params(workspace).schedule, read_origins(workspace)
    registry = registry or Registry(workspace)
    found = [Deployment("ingest", "ingest", _cron(schedule.ingest))]
    days: set[int] = set()
    for model in catalog.models():
        if any(schema.name not in added for schema in model.inputs):
            continue
        name = model.name
        found += [
            Deployment(
                f"retrain-{name}",
                "retrain",
                _cron(schedule.retrain),
                {"model": name, "scheduled": True},
            )
        ]
        if model.forecaster is not None:
            champion = registry.aliases(name).get(CHAMPION)
            year = issue_days(workspace, name, champion, *_ANY_YEAR)
            days |= {day.timetuple().tm_yday for day in year}
    if days:
        at = schedule.forecast_time
        daily = Cron(f"{at.minute} {(at.hour + _CATCH_UP_HOURS) % 24} * * *")
        found.append(Deployment("forecast", "due", IssueDays(tuple(sorted(days)), at)))
        found.append(Deployment(CATCH_UP, "due", daily))
    return found


def next_runs(workspace: Workspace, registry: Registry | None = None) -> list[dict[str, str]]:
    """Soonest first. They happen only while `culicast up` or a worker runs."""
    now = read_params(workspace).schedule.now()
    listed = deployments(workspace, registry)
    moments = {each.name: each.when and each.when.after(now) for each in listed}
    coming = sorted((moment, name) for name, moment in moments.items() if moment)
    return [{"deployment": name, "when": moment.isoformat()} for moment, name in coming]


def issue_days(
    workspace: Workspace, model: str, champion: int | None, first: date, last: date
) -> list[date]:
    next_issue = _next_issue(workspace, model, champion)
    days: list[date] = []
    while (day := next_issue(days[-1] + timedelta(1) if days else first)) <= last:
        days.append(day)
    return days


def season(workspace: Workspace, model: str, champion: int | None, today: date) -> Season:
    return Season.ahead(today, _next_issue(workspace, model, champion))


def _next_issue(workspace: Workspace, model: str, champion: int | None) -> Callable[[date], date]:
    """By the champion's parameters, or else today's."""
    next_issue = catalog.model(model).forecasting().next_issue
    if champion is not None:
        with suppress(Exception):  # a broken champion fails its own forecast, and no other
            return partial(next_issue, params_of(workspace, model, champion))
    return partial(next_issue, read_params(workspace).of(model))


def _cron(line: str) -> Cron | None:
    return Cron(line) if line else None
