"""Scores `wnv-area` feature rows.

This file is stored with each model version and runs without Culicast, so it imports none of it.

The log-odds are a sum: a logistic regression's and boosted trees', each with its share, and a
shrunken weather correction. The regression extends to seasons unlike any before; the trees find
what it misses. Being a sum, it splits exactly into drivers.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

DRIVERS = ("season", "history", "own", "nearby", "region", "weather")
# feature -> (its driver, whether more of it can only raise the chance)
TREE_FEATURES = {
    "season_shape": ("season", True),
    "season_elapsed": ("season", False),
    "past_rate": ("history", True),
    "seasons_positive": ("history", True),
    "nearby_past_rate": ("history", True),
    "recent_steps": ("own", True),
    "activity": ("own", True),
    "hosts": ("own", True),
    "excess": ("own", True),
    "nearby_recent_steps": ("nearby", True),
    "nearby_activity": ("nearby", True),
    "nearby_excess": ("nearby", True),
}
DETECTION_FEATURES = {name: driver for name, (driver, _) in TREE_FEATURES.items()} | {
    "usual_level": "history",
    "positive_so_far": "own",
    "nearby_usual_recent_steps": "history",
    "region_excess": "region",
}


def linear_terms(rows: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """Each term's driver, and the terms' values."""
    level, elapsed = np.log(rows["usual_level"] + 0.005), rows["season_elapsed"]
    terms = [
        ("season", np.log(rows["season_shape"])),
        ("season", elapsed),
        ("history", level),
        ("history", rows["seasons_positive"]),
        # History matters less as the season goes on, and once the area has turned positive.
        ("history", level * elapsed),
        ("own", level * rows["positive_so_far"]),
        ("own", rows["positive_so_far"]),
        ("own", rows["activity"]),
        ("nearby", np.log(rows["nearby_recent_steps"] + 0.1)),
        ("nearby", rows["nearby_activity"]),
        ("nearby", np.log1p(rows["nearby_usual_recent_steps"])),
        ("region", rows["region_excess"] * (1 - elapsed)),
    ]
    return [driver for driver, _ in terms], np.column_stack([values for _, values in terms])


def matrix(rows: pd.DataFrame, features: Sequence[str]) -> np.ndarray:
    return np.asarray(rows.reindex(columns=list(features)).to_numpy(np.float32))


def has_weather(rows: pd.DataFrame, weather_features: Sequence[str]) -> np.ndarray:
    """Every mean must be there. Anomalies may lack, as they do in the weather's first year."""
    means = matrix(rows, [name for name in weather_features if name.endswith("_mean")])
    return np.asarray(~np.isnan(means).any(axis=1) & bool(weather_features))


def chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


class Scorer:
    def __init__(self, weights: Mapping[str, bytes]) -> None:
        self.blend: dict[str, Any] = json.loads(weights["blend.json"])
        self._trees, self._weather = (
            xgboost.Booster({"nthread": 1}, model_file=bytearray(weights[name]))
            if name in weights
            else None
            for name in ("trees.ubj", "weather.ubj")
        )

    def log_odds(self, rows: pd.DataFrame) -> np.ndarray:
        """From detections alone."""
        linear = linear_terms(rows)[1] @ self.blend["coefficients"] + self.blend["intercept"]
        share = self.blend["tree_share"]
        trees = _margin(self._trees, matrix(rows, list(TREE_FEATURES)))
        return np.asarray((1 - share) * linear + share * trees)

    def weather_log_odds(self, rows: pd.DataFrame) -> np.ndarray:
        """The whole correction, before its share is taken; 0 where there is no weather."""
        features = self.blend["weather_features"]
        return np.where(
            has_weather(rows, features), _margin(self._weather, matrix(rows, features)), 0
        )

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        weather = self.blend["weather_share"] * self.weather_log_odds(rows)
        used = has_weather(rows, self.blend["weather_features"]) & (self.blend["weather_share"] > 0)
        drivers = self._drivers(rows) | {"weather": weather}
        return pd.DataFrame(
            {
                "probability": chance(self.log_odds(rows) + weather),
                "weather_used": used,
                **{f"driver_{name}": drivers[name] for name in DRIVERS},
            },
            index=rows.index,
        )

    def _drivers(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Log-odds by driver. With a constant, they add up to the whole."""
        share = self.blend["tree_share"]
        names, terms = linear_terms(rows)
        parts = [(1 - share) * terms * self.blend["coefficients"]]
        if self._trees is not None and len(rows):
            features = xgboost.DMatrix(matrix(rows, list(TREE_FEATURES)))
            parts.append(share * self._trees.predict(features, pred_contribs=True)[:, :-1])
            names += [driver for driver, _ in TREE_FEATURES.values()]
        amounts = np.hstack(parts)
        return {name: amounts[:, np.array(names) == name].sum(axis=1) for name in DRIVERS}


def _margin(booster: xgboost.Booster | None, features: np.ndarray) -> np.ndarray:
    if booster is None or not len(features):
        return np.zeros(len(features))
    return np.asarray(booster.inplace_predict(features, predict_type="margin"), float)


def load(folder: Path) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return Scorer({path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()})
