"""Which forecasts to make, and with which versions: never one that has seen the future."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from culicast.core.errors import InputError, NotReadyError
from culicast.core.language import Message
from culicast.core.season import OutOfSeasonError, Season
from culicast.core.steps import Issue, Step
from culicast.lifecycle import catalog, demo
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import CHAMPION, Registry, Version
from culicast.lifecycle.servers import schedules
from culicast.lifecycle.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Occasion:
    """One model's forecast, before it is made."""

    model: str
    version: int
    as_of: date
    late: bool = False
    replay: bool = False


def on_request(workspace: Workspace, as_of: date | None) -> list[Occasion]:
    registry, today = Registry(workspace), read_params(workspace).schedule.now().date()
    as_of = as_of or today
    found = _champions_by(registry, "--as-of", as_of)
    # For these answers there is no need to read the inputs first.
    if not _in_season(registry, found, as_of, as_of):
        raise OutOfSeasonError.of(Issue(as_of), _season_ahead(workspace, found, as_of))
    if all(has_seen(holder, as_of) for holder in found):
        raise too_new(found[0], as_of)
    return [Occasion(v.model, v.number, as_of, _is_late(registry, v, as_of, today)) for v in found]


def _in_season(registry: Registry, found: list[Version], first: date, last: date) -> bool:
    """Whether any step that those days touch has an issue day."""
    start, end = Step.of(first).start, Step.of(last).end
    return any(issue_days(registry, champion, start, end) for champion in found)


def _season_ahead(workspace: Workspace, found: list[Version], day: date) -> Season:
    ahead = (schedules.season(workspace, each.model, each.number, day) for each in found)
    return min(ahead, key=lambda season: season.next_issue)


def _is_late(registry: Registry, champion: Version, as_of: date, today: date) -> bool:
    """Whether its step has begun, or it is the step's first and the issue day has passed."""
    workspace, step = registry.workspace, Step.of(as_of)
    if step < Step.of(today):
        return not demo.is_demo(workspace)  # its dates are made up
    passed = any(day < today for day in issue_days(registry, champion, step.start, step.end))
    made = ledger.latest_revisions(workspace, champion.model)
    return passed and Issue(as_of).target.start.isoformat() not in made


def replays(workspace: Workspace, first: date, last: date) -> list[Occasion]:
    """Every issue day between two dates. A season's version has seen none of that season."""
    if first > last:
        raise InputError(f"--from {first} is after --to {last}")
    registry = Registry(workspace)
    found, occasions = _champions_by(registry, "--to", last), []
    passed = {
        champion.model: [
            version.number
            for version in registry.versions(champion.model)
            if version.tags.get("gate") == "passed"
        ]
        for champion in found
    }
    for year in range(first.year, last.year + 1):
        season, refusals = [], []
        for champion in found:
            whole = issue_days(registry, champion, date(year, 1, 1), date(year, 12, 31))
            if not (days := [day for day in whole if first <= day <= last]):
                continue
            if version := unspoiled(registry, champion, passed[champion.model], whole[0]):
                season += [Occasion(version.model, version.number, d, replay=True) for d in days]
            else:
                refusals.append(
                    f"Every version of {champion.model} that passed the gate has seen data later "
                    f"than {whole[0]}, so none can replay {year}. First train one with "
                    f"`culicast run {champion.model} --through {year - 1}-12-31`"
                )
        if refusals and not season:
            raise NotReadyError(refusals[0])
        for refusal in refusals:
            log.warning("%s", refusal)
        occasions += season
    if not occasions:
        ahead = _season_ahead(workspace, found, last)
        raise (InputError if _in_season(registry, found, first, last) else OutOfSeasonError)(
            f"No issue day lies between {first} and {last}. The champion's season is "
            f"{ahead.start} to {ahead.end}, and the next issue day is {ahead.next_issue}"
        )
    return occasions


def champions(registry: Registry) -> list[Version]:
    """Of the models that forecast."""
    holders = (registry.holder(m.name, CHAMPION) for m in catalog.models() if m.forecaster)
    return [holder for holder in holders if holder is not None]


def seasons(registry: Registry) -> dict[str, Season]:
    """Each champion's present or coming season."""
    workspace = registry.workspace
    today = read_params(workspace).schedule.now().date()
    found = {}
    for each in champions(registry):
        current = map(ledger.read_record, ledger.current_revisions(workspace, each.model, today))
        is_out = any(record["as_of"] == today.isoformat() for record in current)
        since = today + timedelta(is_out)
        found[each.model] = schedules.season(workspace, each.model, each.number, since)
    return found


def _champions_by(registry: Registry, option: str, day: date) -> list[Version]:
    if day > max(date.today(), read_params(registry.workspace).schedule.now().date()):
        raise InputError(f"{option} {day} has not come yet; a forecast looks ahead from its date")
    if not (found := champions(registry)):
        raise InputError("No model that forecasts has a champion; train one with `culicast run`")
    return found


def issue_days(registry: Registry, champion: Version, first: date, last: date) -> list[date]:
    return schedules.issue_days(registry.workspace, champion.model, champion.number, first, last)


def unspoiled(
    registry: Registry, champion: Version, others: Iterable[int], as_of: date
) -> Version | None:
    """The champion if it has not seen past that day, or else the best informed of the others."""
    if not has_seen(champion, as_of):
        return champion
    fit = set(others) - roles(registry, champion.model).rolled_back
    versions = (v for v in registry.versions(champion.model) if v.number in fit)
    return max(
        (version for version in versions if not has_seen(version, as_of)),
        key=lambda version: (version.tags.get("data_through", ""), version.number),
        default=None,
    )


def has_seen(version: Version, as_of: date) -> bool:
    return version.tags.get("data_through", "") > as_of.isoformat()


def too_new(version: Version, as_of: date) -> NotReadyError:
    return NotReadyError(
        Message(
            "{model}'s champion (version {version}) was trained on data to {through}, later than "
            "{as_of}, so it has seen that forecast's future. Choose a later date, or first promote "
            "a version made by `culicast run --through DATE`",
            model=version.model,
            version=version.number,
            through=version.tags["data_through"],
            as_of=as_of.isoformat(),
        )
    )
