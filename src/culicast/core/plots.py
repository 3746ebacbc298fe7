"""Plots that reports share."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from culicast.core.metrics import Estimate

_MODEL_COLOUR, _BASELINE_COLOUR = "#b2352b", "#7b8794"
_CHANCE_BINS = [0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1]
_FEWEST_IN_BIN = 10


def _canvas() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.8, 4))
    figure.subplots_adjust(left=0.16, right=0.96, top=0.97, bottom=0.13)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def calibration_plot(rows: pd.DataFrame) -> Figure:
    """How often rows were positive, against the chance that they were given."""
    figure, axes = _canvas()
    axes.plot([0, 1], [0, 1], color="#333", linewidth=0.8, linestyle=":", label="perfect")
    for column, label, colour in (
        ("baseline", "baseline", _BASELINE_COLOUR),
        ("prediction", "model", _MODEL_COLOUR),
    ):
        bins = rows.groupby(pd.cut(rows[column], _CHANCE_BINS, include_lowest=True))
        means = bins[[column, "truth"]].mean()[bins.size() >= _FEWEST_IN_BIN]
        axes.plot(means[column], means["truth"], "o-", color=colour, label=label, markersize=4)
    axes.set(xlabel="Chance given", ylabel="Share that were positive", xlim=(0, 1), ylim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="upper left")
    return figure


def gain_plot(gains: Mapping[str, Estimate], label: str) -> Figure:
    """Gains over the baseline, each with its interval."""
    figure, axes = _canvas()
    axes.axhline(0, color=_BASELINE_COLOUR, linewidth=1)
    table = pd.DataFrame(list(gains.values()), dtype=float)
    axes.vlines(table.index, table["low"], table["high"], color=_MODEL_COLOUR)
    axes.plot(table.index, table["value"], "o", color=_MODEL_COLOUR)
    axes.set_xticks(table.index, list(gains), rotation=45 if len(gains) > 8 else 0)
    axes.set(ylabel=label, xlim=(-0.5, len(gains) - 0.5))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
