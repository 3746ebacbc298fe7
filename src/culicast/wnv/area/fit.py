"""Fitting one set of settings to one set of rows. These functions run as Ray tasks."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import xgboost
from sklearn.linear_model import LogisticRegression

from culicast.wnv.area import scorer
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.weather import PREFIX

_WEATHER_ROUNDS = 60


@dataclass(frozen=True)
class Trial:
    depth: int
    rounds: int


def weather_features(rows: pd.DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(PREFIX) and rows[name].notna().any()]


def fit(
    rows: pd.DataFrame, trial: Trial, params: AreaParams, weather_share: float
) -> dict[str, bytes]:
    """The files that the scorer loads."""
    truth = rows["truth"].to_numpy()
    common = {
        "objective": "binary:logistic",
        "eta": 0.05,
        "subsample": 0.8,
        "colsample_bynode": 0.5,
        "seed": params.seed,
        "nthread": params.resources.cpus,
        "device": "cuda" if params.resources.gpus else "cpu",
    }
    regression = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    regression.fit(scorer.linear_terms(rows)[1], truth)
    trees = xgboost.train(
        common
        | {
            "max_depth": trial.depth,
            "min_child_weight": 5,
            "lambda": 10,
            "monotone_constraints": tuple(int(up) for _, up in scorer.TREE_FEATURES.values()),
        },
        xgboost.DMatrix(scorer.matrix(rows, list(scorer.TREE_FEATURES)), truth),
        trial.rounds,
    )
    blend: dict[str, object] = asdict(trial) | {
        "coefficients": regression.coef_[0].tolist(),
        "intercept": float(regression.intercept_[0]),
        "tree_share": params.tree_share,
        "weather_share": 0.0,
        "weather_features": [],
    }
    weights = {"blend.json": json.dumps(blend).encode(), "trees.ubj": bytes(trees.save_raw())}

    features = weather_features(rows)
    covered = rows[scorer.has_weather(rows, features)]
    if weather_share and covered["truth"].nunique() == 2:
        # Weather learns only what detections leave unexplained, so it can be left out at will.
        correction = xgboost.train(
            common | {"max_depth": 2, "min_child_weight": 20, "lambda": 50, "base_score": 0.5},
            xgboost.DMatrix(
                scorer.matrix(covered, features),
                covered["truth"],
                base_margin=scorer.Scorer(weights).log_odds(covered),
            ),
            _WEATHER_ROUNDS,
        )
        blend |= {"weather_share": weather_share, "weather_features": features}
        weights["blend.json"] = json.dumps(blend).encode()
        weights["weather.ubj"] = bytes(correction.save_raw())
    return weights


def fit_and_predict(
    training: pd.DataFrame, test: pd.DataFrame, trial: Trial, params: AreaParams
) -> dict[float, np.ndarray]:
    """Chances for the test rows, at each share of the weather correction."""
    fitted = scorer.Scorer(fit(training, trial, params, max(params.weather_shares)))
    log_odds, weather = fitted.log_odds(test), fitted.weather_log_odds(test)
    return {share: scorer.chance(log_odds + share * weather) for share in params.weather_shares}
