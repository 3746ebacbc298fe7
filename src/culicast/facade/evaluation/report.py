"""The page that shows an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from culicast.core import pages, plots
from culicast.core.model import Evaluation
from culicast.facade.evaluation.gallery import error_sizes
from culicast.facade.evaluation.summary import (
    FEWEST_GROUPS,
    constant_grades,
    describe_baseline,
    poor_chances,
    summarise,
)


def evaluate(predictions: pd.DataFrame, details: Mapping[str, Any]) -> Evaluation:
    """`p1`, `p2`, `unlike` and `thumbnail` are optional: without one, its section is left out."""
    metrics, figures = summarise(predictions), {}
    if len(chances := poor_chances(predictions)):
        figures["calibration"] = plots.calibration_plot(chances)
    if details.get("losses"):
        figures["losses"] = _loss_plot(details["losses"])
    pictured = predictions.reindex(columns=["image", "truth", "prediction", "thumbnail"])
    pictured = pictured.dropna(subset="thumbnail").sort_values(["truth", "prediction"])
    sizes = error_sizes(predictions).value_counts()
    page = pages.render(
        "culicast.facade.evaluation",
        "report.html",
        metrics=metrics,
        details=details,
        groups=predictions["group"].nunique(),
        fewest_groups=FEWEST_GROUPS,
        constants=constant_grades(predictions),
        baseline=describe_baseline(predictions),
        figures={name: pages.embedded(figure) for name, figure in figures.items()},
        galleries=[
            (int(size), sizes[size], rows.to_dict("records"))
            for size, rows in pictured.groupby(error_sizes(pictured))
        ],
    )
    return Evaluation(metrics, page)


def _loss_plot(losses: Sequence[Sequence[float]]) -> Figure:
    figure = Figure(figsize=(4.8, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Epoch", "ylabel": "Training loss"})
    for fold, by_epoch in enumerate(losses):
        axes.plot(range(1, len(by_epoch) + 1), by_epoch, ".-", label=f"fold {fold}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
