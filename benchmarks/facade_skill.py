"""The default `facade` model on the reference road photos, beside simpler ones.

    python benchmarks/facade_skill.py FOLDER

Each seed deals the segments into other folds. FOLDER keeps the photos' patches between runs.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from culicast.core.model import Workshop
from culicast.core.schema import FOLDERS, Order, Spelling
from culicast.core.tables import read_table
from culicast.facade.collect import collect
from culicast.facade.evaluation.scores import KAPPA, MAE
from culicast.facade.grades import CHANCES
from culicast.facade.inputs import FACADES
from culicast.facade.params import FacadeParams
from culicast.facade.prepare import prepare
from culicast.facade.training import train

LABELS = Path(os.environ["CULICAST_REFERENCE_DATA"], "facades", "dnit_roads", "labels.csv")


def pooled_rivals(rows, cache):
    """Linear models on the mean and spread of the same patches."""
    (folder,) = (cache / "patches").iterdir()
    patches = (np.load(folder / f"{photo}.npy") for photo in rows["photo"])
    pooled = np.array([np.concatenate([each.mean(0), each.std(0)]) for each in patches])
    rivals = {
        "ridge regression on pooled patches": Ridge(alpha=pooled.shape[1]),
        "unordered classes on pooled patches": LogisticRegression(C=0.003),
    }
    for name, rival in rivals.items():
        for _, tested in rows.groupby("fold").indices.items():
            taught = np.setdiff1d(rows.index, tested)
            scaled = StandardScaler().fit(pooled[taught]).transform(pooled)
            rival.fit(scaled[taught], rows["truth"][taught])
            rows.loc[tested, name] = rival.predict(scaled[tested]).round().clip(1, 5)
    return list(rivals)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 3, 4])
    options = parser.parse_args()
    shards, listing = options.folder / "shards", Spelling(columns={"group": "segment"})
    table = read_table(LABELS, FACADES, listing)
    listed, _ = collect(Order(LABELS.parent, (), None, None, None, False, shards, shards, table))
    listed.attrs = {FOLDERS: [shards]}

    scores = {}
    for seed in options.seeds:
        params = FacadeParams(seed=seed)
        tables = prepare({"facades": listed}, params, None)
        rows = train(tables, params, Workshop(options.folder)).predictions
        rows["the likeliest grade"] = rows[list(CHANCES)].to_numpy().argmax(axis=1) + 1
        others = ["the likeliest grade", *pooled_rivals(rows, options.folder), "baseline"]
        for column in ("prediction", *others):
            scores.setdefault(column, {}).update(
                {(metric.name, seed): metric(rows, column) for metric in (MAE, KAPPA)}
            )
    print(pd.DataFrame(scores).sort_index().T.round(3).to_string())


if __name__ == "__main__":
    main()
