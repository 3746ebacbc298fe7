"""The `best` search against scikit-learn's, on the same 60 settings and 15 folds.

The samples are generated, and about as many as the paper trained on. Both sides use every core, and
pay for their own start-up and final fit, which is then scored on four later seasons.
"""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import RandomizedSearchCV
from xgboost import XGBClassifier

from culicast.core.metrics import AUC
from culicast.lifecycle.compute.cluster import ray_tasks
from culicast.wnv.map.fit import fit
from culicast.wnv.map.folds import before, search_folds
from culicast.wnv.map.model import MODEL
from culicast.wnv.map.params import MapParams
from culicast.wnv.map.search import as_samples, draw_settings, search
from figures import Figure, Trial, faster, judged
from landscapes import samples as prepare
from timing import Cost

FIRST_TESTED = 2022
RENAMED = {"rounds": "n_estimators", "eta": "learning_rate"}


def figures(trial: Trial) -> Iterator[Figure]:
    params = MapParams(resources={"gpus": 0}, **({"trials": 2, "folds": 2} if trial.tiny else {}))
    rows = prepare(trial)
    known = before(rows, FIRST_TESTED)
    early, later = rows[known].reset_index(drop=True), rows[rows["season"] >= FIRST_TESTED]
    folds, settings = search_folds(early, params), draw_settings(params.trials, params.seed)
    samples = as_samples(rows, params)

    began = time.perf_counter()
    with ray_tasks(MODEL.name, params.resources, False) as (spread, _):
        choice = search(early, folds, params, spread)
    _, scores = fit(samples, np.flatnonzero(known), later.index, choice.settings, params)
    ours = time.perf_counter() - began
    our_auc = AUC(later.assign(prediction=scores))

    began = time.perf_counter()
    balance = (early["truth"] == 0).sum() / early["truth"].sum()
    peer = RandomizedSearchCV(
        XGBClassifier(n_jobs=1, scale_pos_weight=balance, max_bin=params.method.bins),
        [{RENAMED.get(k, k): [value] for k, value in each.items()} for each in settings],
        n_iter=len(settings),
        scoring="roc_auc",
        cv=[(fold.train, fold.held_out) for fold in folds],
        n_jobs=-1,
        random_state=0,
    ).fit(samples.features[known], samples.truth[known])
    scores = peer.predict_proba(samples.features[later.index])[:, 1]
    theirs = time.perf_counter() - began
    their_auc = AUC(later.assign(prediction=scores))

    what = f"{len(settings)} settings, {len(folds)} folds and {len(early):,} rows"
    yield faster(f"`best` against `RandomizedSearchCV`; {what}", Cost(ours), Cost(theirs), 4)
    figure = f"{our_auc:.4f} against {their_auc:.4f}"
    yield judged("their test AUC", figure, "at most 0.005 lower", our_auc >= their_auc - 0.005)
