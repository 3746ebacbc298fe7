"""One builder of feature rows, for training, backtests and forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from culicast.core.errors import InputError
from culicast.core.metrics import Floats
from culicast.core.schema import Tables
from culicast.core.steps import STEP_DAYS, Issue, Step
from culicast.wnv.area.history import History
from culicast.wnv.area.neighbours import nearby_weights
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.surveillance import Surveillance
from culicast.wnv.area.weather import Weather

_NEARBY_SHARE = 0.25  # of an area's usual level that comes from its neighbours' history
_PRIOR_DETECTIONS = 10  # that the region's season is like the usual one


@dataclass(frozen=True)
class _SeasonSoFar:
    """This year's detections up to the last step seen."""

    positive: Floats  # (step, area)
    load: Floats  # (step, area): log counts, each halved for every 16 days of its age
    hosts: Floats  # by area
    silent: Floats  # by step: 1 where the feed was dead
    weather: dict[str, Floats]


class Features:
    def __init__(self, tables: Tables, params: AreaParams) -> None:
        self.params = params
        self.surveillance = Surveillance(tables, params)
        self._weather = Weather(tables["weather"], self.surveillance.areas)
        self._nearby = nearby_weights(self.surveillance.areas)
        self._so_far: dict[Issue, _SeasonSoFar] = {}

    def scheduled(self, target: Step) -> Issue:
        return Issue.scheduled(target, self.params.issue_day)

    def forecast_rows(self, issue: Issue) -> pd.DataFrame:
        """One row per surveilled area, from nothing but what was known on the issue's date."""
        snapshot = self.surveillance.on(issue.as_of, issue.last_seen)
        year, season = issue.target.year, self.params.season
        earlier = [other for other in snapshot.seasons(season) if other < year]
        if not earlier:
            raise InputError(f"A forecast for {year} needs detections from an earlier season")
        return self._rows([issue], History.of(snapshot, earlier, year, season))

    def training_rows(self, as_of: date, before: int | None = None) -> pd.DataFrame:
        """Every label known on `as_of`, in seasons before `before`.

        A row's history comes from the other training seasons, so it never holds its own label,
        and the first season, which has none before it, can still be learned from.
        """
        snapshot, season = self.surveillance.on(as_of), self.params.season
        seasons = [year for year in snapshot.seasons(season) if before is None or year < before]
        if len(seasons) < 2:
            return pd.DataFrame({"fold": [], "truth": []})
        parts = []
        for year in seasons:
            history = History.of(snapshot, [y for y in seasons if y != year], year, season)
            targets = snapshot.known_among(self.params.steps(year))
            rows = self._rows([self.scheduled(target) for target in targets], history)
            parts.append(rows.assign(truth=snapshot.truth(targets)))
        return pd.concat(parts, ignore_index=True)

    def _rows(self, issues: Sequence[Issue], history: History) -> pd.DataFrame:
        areas = self.surveillance.areas["area"].to_numpy()
        steps = []
        for issue in issues:
            target, so_far = issue.target, self._season_so_far(issue)
            columns = {
                "area": areas,
                "start": target.start.isoformat(),
                "end": target.end.isoformat(),
                "group": areas,
                "fold": target.year,
                "stratum": target.number,
                "not_yet_positive": ~so_far.positive.any(axis=0),
                "baseline": history.baseline(target.number),
                **self._from_detections(so_far, history, target),
                **so_far.weather,
            }
            steps.append({name: np.broadcast_to(v, len(areas)) for name, v in columns.items()})
        return pd.DataFrame({name: np.concatenate([s[name] for s in steps]) for name in steps[0]})

    def _season_so_far(self, issue: Issue) -> _SeasonSoFar:
        if issue not in self._so_far:
            snapshot = self.surveillance.on(issue.as_of, issue.last_seen)
            year, place = snapshot.at(issue.target)
            seen, first = max(place - 1, 0), Step(issue.target.year, 1).index
            reports = snapshot.reports[snapshot.reports["step"] >= first]
            # A day's total, so that a feed may list cases one by one or summed.
            totals = reports.groupby(["step", "area", "date", "host"], as_index=False)[
                "count"
            ].sum()
            age = (pd.Timestamp(issue.last_seen.end) - totals["date"]).dt.days
            load = np.zeros((seen, len(self.surveillance.areas)))
            amounts = np.log1p(totals["count"]) * 0.5 ** (age / STEP_DAYS)
            np.add.at(load, (totals["step"] - first, totals["area"]), amounts)
            hosts = totals.drop_duplicates(["area", "host"])["area"]
            self._so_far[issue] = _SeasonSoFar(
                positive=snapshot.positive[year, :seen].astype(float),
                load=load,
                hosts=np.bincount(hosts, minlength=load.shape[1]).astype(float),
                silent=snapshot.silent[year, :seen].astype(float),
                weather=self._weather.features(issue),
            )
        return self._so_far[issue]

    def _from_detections(
        self, so_far: _SeasonSoFar, history: History, target: Step
    ) -> dict[str, Floats | float]:
        nearby, areas = self._nearby, len(history.area_rate)
        shape = history.shape[: len(so_far.positive)]
        fading: Floats = np.power(0.5, np.arange(len(shape), dtype=float))[::-1]
        nearby_history = nearby @ history.recent_rate
        level = (1 - _NEARBY_SHARE) * history.recent_rate + _NEARBY_SHARE * nearby_history
        # The detections that each area would usually have had in each step.
        usual = np.outer(shape, level / history.overall + 0.05)
        positive, load = _fill_silence(so_far, usual, fading)

        steps_positive, recent = positive.sum(axis=0), fading @ positive
        expected, activity = usual.sum(axis=0), np.log1p(load.sum(axis=0))
        return {
            "season_shape": history.shape[target.number - 1],
            "season_elapsed": shape.sum() / history.shape.sum(),
            "usual_level": level,
            "past_rate": history.recent_rate,
            "seasons_positive": history.seasons_positive,
            "nearby_past_rate": nearby_history,
            "positive_so_far": 1 - np.prod(1 - positive, axis=0),
            "recent_steps": recent,
            "activity": activity,
            "hosts": np.maximum(so_far.hosts, positive.max(axis=0, initial=0)),
            "excess": np.log((steps_positive + 1) / (expected + 1)),
            "nearby_recent_steps": nearby @ recent,
            "nearby_usual_recent_steps": nearby @ (fading @ usual),
            "nearby_activity": nearby @ activity,
            "nearby_excess": np.log((nearby @ steps_positive + 0.5) / (nearby @ expected + 0.5)),
            "region_excess": np.log(
                (steps_positive.sum() + _PRIOR_DETECTIONS)
                / (shape.sum() * areas + _PRIOR_DETECTIONS)
            ),
        }


def _fill_silence(so_far: _SeasonSoFar, usual: Floats, fading: Floats) -> tuple[Floats, Floats]:
    """Where the feed was dead, assume that each area went on as its season had begun."""
    live = 1 - so_far.silent
    pace = (so_far.positive.sum(axis=0) + 0.5) / (live @ usual + 0.5)
    level = usual * pace
    likely = so_far.silent[:, None] * -np.expm1(-level)
    load = so_far.silent[:, None] * np.minimum(level, 2) * fading[:, None]
    return np.maximum(so_far.positive, likely), np.maximum(so_far.load, load)
