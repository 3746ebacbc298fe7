"""Out-of-sample AUC on the GLOBE survey: the default, and its rivals on the same folds.

Needs CULICAST_REFERENCE_DATA, with containers/globe_mhm/containers.csv in it.
"""

import os
import time
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from culicast.containers.model import SURVEY
from culicast.containers.params import ContainerParams
from culicast.containers.prepare import prepare
from culicast.containers.training import train
from culicast.core.metrics import AUC, BRIER, describe_gain, gain
from culicast.core.model import in_turn
from culicast.core.schema import Spelling
from culicast.core.tables import read_table

GLOBE = Path(os.environ["CULICAST_REFERENCE_DATA"], "containers/globe_mhm/containers.csv")
ROLES = {"pupae": "MosquitoPupae", "group": "SiteId", "kind": "WaterSource"}
CATEGORIES = ["CountryCode", "WaterSourceType", "WaterSource"]
PREDICTORS = [*CATEGORIES, "Elevation"]


def main() -> None:
    raw = pd.read_csv(GLOBE, low_memory=False)
    others = tuple(raw.columns.difference([*PREDICTORS, *ROLES.values()]))
    inputs = {"containers": read_table(GLOBE, SURVEY, Spelling(columns=ROLES, ignore=others))}

    def predictions(**settings: object) -> pd.DataFrame:
        params = ContainerParams(**settings)
        return train(prepare(inputs, params, None), params, in_turn).predictions

    began = time.process_time()
    rows = predictions()
    print(f"default: AUC {AUC(rows):.4f}, Brier {BRIER(rows):.4f}", end=", ")
    print(f"{len(rows):,} rows, {time.process_time() - began:.0f} CPU seconds")

    def compare(name: str, scores: object) -> None:
        both = rows.assign(rival=scores)
        print(f"{name}: AUC {AUC(both, 'rival'):.4f}, Brier {BRIER(both, 'rival'):.4f}", end="; ")
        print(f"the default gains {describe_gain(gain(AUC, both, 'rival'))}")

    compare("baseline", rows["baseline"])
    for name in ContainerParams().candidates:
        compare(f"{name} alone", predictions(candidates=(name,))["prediction"])

    table = raw.loc[rows["row"], PREDICTORS].astype(dict.fromkeys(CATEGORIES, "category"))
    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), CATEGORIES),
        remainder="passthrough",
    )
    for name, rival in {
        "GradientBoosting": make_pipeline(one_hot, GradientBoostingClassifier(random_state=0)),
        "HistGradientBoosting": HistGradientBoostingClassifier(random_state=0),
        "the same, one-hot": make_pipeline(one_hot, HistGradientBoostingClassifier(random_state=0)),
    }.items():
        folds = PredefinedSplit(rows["fold"])
        chances = cross_val_predict(rival, table, rows["truth"], cv=folds, method="predict_proba")
        compare(name, chances[:, 1])

    paper = predictions(recipe="paper")
    same = rows[rows["row"].isin(paper["row"])]
    print(f"paper: AUC {AUC(paper):.4f} on its {len(paper):,} rows; the default, {AUC(same):.4f}")


if __name__ == "__main__":
    main()
