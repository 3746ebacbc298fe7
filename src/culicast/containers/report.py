"""The out-of-sample scores, and the page that shows them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from culicast.containers.field import key_containers as field
from culicast.containers.hits import hits
from culicast.core import pages, plots
from culicast.core.metrics import AUC, AVERAGE_PRECISION, BRIER, estimate, gain
from culicast.core.model import Evaluation

_TREATED = (0.1, 0.2, 0.3, 0.5)
_PARTS = ("ranking", "chosen", "trials", "experiments", "stepwise", "left_out", "key_containers")


def evaluate(predictions: pd.DataFrame, details: Mapping[str, Any]) -> Evaluation:
    curves = {
        label: field.reach_curve(predictions[column], predictions["pupae"])
        for label, column in (("model", "prediction"), ("baseline", "baseline"))
    }
    prevalence = float(predictions["truth"].mean())
    metrics: dict[str, Any] = {
        "rows": len(predictions),
        "positives": int(predictions["truth"].sum()),
        "groups": predictions["group"].nunique(),
        **{
            prefix + metric.name: metric(predictions, column)
            for prefix, column in (("", "prediction"), ("baseline_", "baseline"))
            for metric in (AUC, AVERAGE_PRECISION, BRIER)
        },
        **hits(predictions["truth"], predictions["treat"], details["prevalence"]),
        "prevalence": prevalence,
        "mean_prediction": float(predictions["prediction"].mean()),
        "auc_interval": estimate(AUC, predictions),
        "gain": gain(AUC, predictions, "baseline"),
        "reach": [
            {"treated": share}
            | {n: float(np.interp(share, c["treated"], c["reached"])) for n, c in curves.items()}
            for share in _TREATED
        ],
        **{part: details[part] for part in _PARTS if part in details},
    }
    share_of = field.counted(predictions["pupae"])
    figures = {
        "calibration": plots.calibration_plot(predictions),
        "reach": field.reach_plot(curves, share_of),
    }
    if details["key_containers"]:
        figures["kinds"] = field.key_containers_plot(pd.DataFrame(details["key_containers"]))
    page = pages.render(
        "culicast.containers",
        "report.html",
        metrics=metrics,
        details=details,
        pupae=share_of,
        figures={name: pages.embedded(figure) for name, figure in figures.items()},
    )
    return Evaluation(metrics, page)
