"""Scores `wnv-map` feature rows.

This file is stored with each model version and runs without Culicast, so it imports none of it.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

TREES, INPUTS = "trees.ubj", "inputs.json"


def load(folder: Path) -> Callable[[pd.DataFrame], pd.DataFrame]:
    trees = xgboost.Booster({"nthread": 1}, model_file=bytearray((folder / TREES).read_bytes()))
    features = json.loads((folder / INPUTS).read_bytes())["features"]

    def score(rows: pd.DataFrame) -> pd.DataFrame:
        values = rows.reindex(columns=features).to_numpy(np.float32)
        scores = np.asarray(trees.inplace_predict(values) if len(rows) else [], float)
        # It learned from whole rows only, so it has no answer for others.
        scores[np.isnan(values).any(axis=1)] = np.nan
        return pd.DataFrame({"suitability": scores}, index=rows.index)

    return score
