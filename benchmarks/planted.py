"""How often `wnv-map` shows the gate's skill, with a planted effect and with none.

The islands are generated, of the demo's size, with four seasons. The search is left out, for time.
"""

import tempfile
from pathlib import Path

import pandas as pd

from culicast.core.metrics import estimate
from culicast.core.model import in_turn
from culicast.lifecycle.params import GateParams
from culicast.wnv.map.model import MODEL
from culicast.wnv.map.params import MapParams
from culicast.wnv.scene import PLANTED
from landscapes import landscape, training_tables

PLANTED_FEATURES = [f"{name}_{lag:02}" for name, (lags, _) in PLANTED.items() for lag in lags]


def trial(inputs, detections, recipe: str) -> dict[str, object]:
    params = MapParams(recipe=recipe, trials=1, folds=2)
    trained = MODEL.train(training_tables(inputs, detections, params), params, in_turn)
    skill = estimate(MODEL.skill, trained.predictions)
    gain = pd.Series(trained.details["importance"]["gain"])
    return {
        "auc_within_step": skill["value"],
        "passed": skill["low"] > MODEL.skill.chance + GateParams().min_skill,
        "top_feature_planted": gain.idxmax() in PLANTED_FEATURES,
        "planted_share_of_gain": gain[PLANTED_FEATURES].sum(),
    }


def main() -> None:
    results = []
    for seed in range(11, 15):
        with tempfile.TemporaryDirectory() as folder:
            scene, inputs = landscape(Path(folder), 0.4, 2022, seed)
            for draw in range(5):
                for effect in (0, 4):
                    detections = scene.detections(effect=effect, draw=draw)
                    for recipe in ("best", "paper"):
                        found = trial(inputs, detections, recipe)
                        results.append({"recipe": recipe, "effect": effect, **found})
    trials = pd.DataFrame(results).groupby(["recipe", "effect"])
    print(trials.mean().round(2).assign(trials=trials.size()).to_string())


if __name__ == "__main__":
    main()
