"""Training: a backtest of each season on those before it, then one fit on everything."""

from dataclasses import asdict, dataclass
from itertools import product

import numpy as np
import pandas as pd

from culicast.core.errors import InputError, some
from culicast.core.model import Spread, Trained
from culicast.core.schema import Tables
from culicast.wnv.area.features import Features
from culicast.wnv.area.fit import Trial, fit, fit_and_predict, weather_features
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.scorer import DETECTION_FEATURES

_KEYS = ["area", "start"]
Choice = tuple[Trial, float]  # with the weather's share


@dataclass(frozen=True)
class _Fold:
    year: int
    training: pd.DataFrame  # as known on the day of the season's first forecast
    test: pd.DataFrame  # each step as known on its issue day; no labels


def train(tables: Tables, params: AreaParams, spread: Spread) -> Trained:
    features = Features(tables, params)
    last_day = features.surveillance.last_day
    training = features.training_rows(last_day)
    if training["truth"].nunique() < 2:
        raise InputError(
            "wnv-area needs at least two seasons of detections to train, with areas both positive "
            f"and not, and {params.earlier_seasons + 1} seasons to be judged. Add earlier ones"
        )
    seasons = sorted(training["fold"].unique().tolist())
    folds = _folds(features, seasons)

    # A trial's forecasts of one season serve twice: as its backtest, and to choose for later ones.
    trials = [Trial(*pair) for pair in product(params.depths, params.rounds)]
    jobs = [(fold.training, fold.test, trial, params) for fold in folds for trial in trials]
    results = iter(spread(fit_and_predict, jobs))
    forecasts = {
        fold.year: {(t, share): p for t in trials for share, p in next(results).items()}
        for fold in folds
    }

    def choose(labels: pd.DataFrame) -> Choice:
        """The lowest squared error on these labels. With none to go by, the first listed."""
        errors = dict.fromkeys(product(trials, params.weather_shares), 0.0)
        for fold in folds:
            truth = _with_truth(fold.test[_KEYS], labels, "left")["truth"].to_numpy(float)
            for choice, chances in forecasts[fold.year].items():
                errors[choice] += float(np.nansum((chances - truth) ** 2))
        return min(errors, key=errors.__getitem__)

    tested = [f for f in folds if f.training["fold"].nunique() >= params.earlier_seasons]
    chosen = {fold.year: choose(fold.training) for fold in tested}
    backtest = [f.test.assign(prediction=forecasts[f.year][chosen[f.year]]) for f in tested]
    none = training.iloc[:0].drop(columns="truth").assign(prediction=0.0)
    trial, weather_share = choose(training)
    (weights,) = spread(fit, [(training, trial, params, weather_share)])
    weather = weather_features(training) if "weather.ubj" in weights else []
    return Trained(
        weights=weights,
        features=[*DETECTION_FEATURES, *weather],
        training=training,
        predictions=_with_truth(pd.concat([none, *backtest]), training, "inner"),
        details={
            "seasons": seasons,
            "trials": len(trials) * len(params.weather_shares),
            "chosen": _described((trial, weather_share if weather else 0.0)),
            "chosen_by_season": {str(year): _described(choice) for year, choice in chosen.items()},
        },
        notes=_notes(features),
        data_through=last_day,
    )


def _notes(features: Features) -> list[str]:
    surveillance = features.surveillance
    snapshot = surveillance.on(surveillance.last_day)
    notes = []
    silent = snapshot.silent[:, features.params.season].sum(axis=1)
    if silent.any():
        years = (f"{snapshot.first_year + y} ({n})" for y, n in enumerate(silent) if n)
        notes.append(
            f"Reports paused for so long that some steps are unknown, in {some(years, 12)}. If "
            "those were really quiet, add detections again with --complete-through DATE."
        )
    if surveillance.first_year < snapshot.first_year:
        notes.append(
            f"A few detections from before {snapshot.first_year} are left out, since years of "
            "nothing follow them. Check their dates."
        )
    return notes


def _folds(features: Features, seasons: list[int]) -> list[_Fold]:
    params, folds = features.params, []
    for year in seasons[2:]:  # training rows need a second season for their history
        issues = [features.scheduled(step) for step in params.steps(year)]
        training = features.training_rows(issues[0].as_of, before=year)
        if training["truth"].nunique() == 2:
            test = pd.concat(map(features.forecast_rows, issues), ignore_index=True)
            folds.append(_Fold(year, training, test))
    return folds


def _with_truth(rows: pd.DataFrame, labels: pd.DataFrame, how: str) -> pd.DataFrame:
    return rows.merge(labels[[*_KEYS, "truth"]], on=_KEYS, how=how)


def _described(choice: Choice) -> dict[str, float]:
    return asdict(choice[0]) | {"weather_share": choice[1]}
