"""The `best` search against scikit-learn's, on the same 60 settings and 15 folds.

    python benchmarks/search.py [SEED...]

The samples are generated, and about as many as the paper trained on. Both sides use every core, and
pay for their own start-up and final fit, which is then scored on four later seasons.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.model_selection import RandomizedSearchCV
from xgboost import XGBClassifier

from culicast.core.metrics import AUC, AUC_WITHIN_STEP
from culicast.lifecycle.cluster import ray_tasks
from culicast.wnv.map.fit import fit
from culicast.wnv.map.folds import before, search_folds
from culicast.wnv.map.model import MODEL
from culicast.wnv.map.params import MapParams
from culicast.wnv.map.search import as_samples, draw_settings, search
from landscapes import landscape, training_tables

PARAMS = MapParams(resources={"gpus": 0})
FIRST_TESTED = 2022
RENAMED = {"rounds": "n_estimators", "eta": "learning_rate"}


def compare(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scene, inputs = landscape(Path(folder), 0.7, 2020, seed)
        rows = training_tables(inputs, scene.detections(foci=25), PARAMS)["samples"]
    known = before(rows, FIRST_TESTED)
    early, later = rows[known].reset_index(drop=True), rows[rows["season"] >= FIRST_TESTED]
    folds, settings = search_folds(early, PARAMS), draw_settings(PARAMS.trials, PARAMS.seed)
    print(f"Seed {seed}: {len(early):,} rows in {len(folds)} folds, and {len(later):,} to test on")

    samples = as_samples(rows, PARAMS)

    def report(name: str, seconds: float, fits: int, scores) -> None:
        scored = later.assign(prediction=scores)
        print(
            f"   {name}: {seconds:.0f} s, {fits} fits, test AUC {AUC(scored):.4f}, "
            f"within a step {AUC_WITHIN_STEP(scored):.4f}"
        )

    began = time.perf_counter()
    with ray_tasks(MODEL.name, PARAMS.resources, False) as (spread, _):
        choice = search(early, folds, PARAMS, spread)
    _, scores = fit(samples, np.flatnonzero(known), later.index, choice.settings, PARAMS)
    ours = time.perf_counter() - began
    report("Culicast", ours, choice.fits, scores)

    began = time.perf_counter()
    balance = (early["truth"] == 0).sum() / early["truth"].sum()
    peer = RandomizedSearchCV(
        XGBClassifier(n_jobs=1, scale_pos_weight=balance, max_bin=PARAMS.method.bins),
        [{RENAMED.get(k, k): [value] for k, value in each.items()} for each in settings],
        n_iter=len(settings),
        scoring="roc_auc",
        cv=[(fold.train, fold.held_out) for fold in folds],
        n_jobs=-1,
        random_state=0,
    ).fit(samples.features[known], samples.truth[known])
    scores = peer.predict_proba(samples.features[later.index])[:, 1]
    theirs = time.perf_counter() - began
    report("RandomizedSearchCV", theirs, len(settings) * len(folds), scores)
    print(f"   ratio: {theirs / ours:.1f}")


if __name__ == "__main__":
    for word in sys.argv[1:] or "567":
        compare(int(word))
