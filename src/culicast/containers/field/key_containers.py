"""Which kinds of container hold the pupae, and how many of them a ranking reaches."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from culicast.containers.field.intervals import exact_share
from culicast.core.metrics import Floats, ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOT_RECORDED = "(not recorded)"
_RESAMPLES = 1_000
_FEW_GROUPS = 30
_MOST_BUNDLES = 2_000
_MOST_KINDS = 1_000  # past this, the rarest are listed as one
_KINDS_DRAWN = 15
_LONGEST_NAME = 30
_CURVE_POINTS = 200
_RED, _GREY = "#b2352b", "#7b8794"


def key_containers(rows: pd.DataFrame) -> pd.DataFrame:
    """One row per `kind`, by falling share of the `pupae`. Shares are 0 to 1, with 95% intervals.

    The columns are `kind`, `containers`, `positive`, `pupae`, and `container_share` and
    `pupae_share`, each with `_low` and `_high`, and `share_of`, which says what `pupae` counts.
    Rows with unknown pupae are left out. With no pupae at all, their shares are NaN. A row with no
    `group` is a group of its own.
    """
    rows = rows[rows["pupae"].notna()]
    names = rows["kind"].astype("str").fillna(NOT_RECORDED)
    if len(rare := names.value_counts().index[_MOST_KINDS:]):
        names = names.mask(names.isin(rare), f"({len(rare):,} rarer kinds)")
    kinds, names = pd.factorize(names, sort=True)
    bundles = _bundles(rows["group"])
    shape = (bundles.max(initial=0) + 1, len(names))
    pupae = rows["pupae"].to_numpy(float)

    def by_bundle(amounts: ArrayLike | None) -> Floats:
        return np.bincount(bundles * len(names) + kinds, amounts, np.prod(shape)).reshape(shape)

    containers, positive, held = by_bundle(None), by_bundle(pupae > 0), by_bundle(pupae)
    count = len(containers)
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    table = pd.DataFrame(
        {
            "kind": names,
            "containers": containers.sum(0),
            "positive": positive.sum(0).astype(int),
            "pupae": held.sum(0),
            **_shares("container_share", containers, drawn),
            **_shares("pupae_share", held, drawn),
            "share_of": counted(pupae),
        }
    )
    return table.sort_values(["pupae", "containers"], ascending=False, ignore_index=True)


def counted(pupae: ArrayLike) -> str:
    """Yes/no answers count containers, not insects."""
    return "pupae" if (np.asarray(pupae, float) > 1).any() else "positive containers"


def as_sheet(table: pd.DataFrame) -> pd.DataFrame:
    """From `key_containers`, with columns that are named for what they hold."""
    sheet = table.drop(columns="share_of")
    if (table["share_of"] == "pupae").all():
        return sheet
    return sheet.drop(columns="pupae").rename(columns=lambda n: n.replace("pupae", "positive"))


def _bundles(groups: pd.Series) -> np.ndarray:
    """Whole groups dealt at random into a bounded number of bundles, which vary as they do."""
    codes, names = pd.factorize(groups, sort=True)
    alone = codes < 0
    codes[alone] = len(names) + np.arange(alone.sum())
    return np.random.default_rng(0).permutation(len(names) + alone.sum())[codes] % _MOST_BUNDLES


def _shares(name: str, amounts: Floats, drawn: np.ndarray) -> dict[str, Floats]:
    """Each kind's share of `amounts` (bundle, kind), and an interval from resampled bundles."""
    share = low = high = np.full(amounts.shape[1], np.nan)
    if amounts.any():
        totals = drawn.astype(float) @ amounts
        share = amounts.sum(0) / amounts.sum()
        shares = ratio(totals, totals.sum(1, keepdims=True))
        low, high = np.nanquantile(shares, [0.025, 0.975], axis=0)
        # Resampling cannot show what was seldom or never seen. For such kinds, the interval is at
        # least that of independent draws, one for each kind in each group. One group tells nothing.
        seen = float(np.count_nonzero(amounts)) if len(amounts) > 1 else 1e-9
        least, most = exact_share(share, seen)
        few = np.count_nonzero(amounts, axis=0) < _FEW_GROUPS
        low, high = (
            np.where(few, np.fmin(low, least), low),
            np.where(few, np.fmax(high, most), high),
        )
    return {name: share, f"{name}_low": low, f"{name}_high": high}


def key_containers_plot(table: pd.DataFrame) -> "Figure":
    """The kinds with the most pupae, from `key_containers`."""
    from matplotlib.figure import Figure

    drawn, others = table[:_KINDS_DRAWN], table[_KINDS_DRAWN:]
    share_of = next(iter(table["share_of"]), "pupae")
    figure = Figure(figsize=(6, 1.4 + 0.32 * len(drawn)), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(drawn))
    for share, label, colour, shift in (
        ("pupae_share", share_of, _RED, -0.19),
        ("container_share", "containers", _GREY, 0.19),
    ):
        axes.barh(places + shift, drawn[share], 0.38, color=colour, label=f"Share of all {label}")
        ends = drawn[f"{share}_low"], drawn[f"{share}_high"]
        axes.hlines(places + shift, *ends, color="#222", linewidth=0.9)
    axes.set_yticks(places, map(_shortened, drawn["kind"]), parse_math=False)
    note = "Lines are 95% intervals."
    if len(others):
        rest = others["pupae_share"].sum()
        note += f"\nNot drawn: {len(others):,} more, with {rest:.0%} of the {share_of}."
    figure.supxlabel(note, fontsize="medium")
    axes.set(xlim=(0, None), ylim=(max(len(drawn), 1) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def reach_curve(scores: ArrayLike, pupae: ArrayLike) -> pd.DataFrame:
    """The share of pupae `reached` when a share of containers is `treated`, highest score first.

    Tied scores are treated together. Rows with a gap are left out; with no pupae, `reached` is NaN.
    """
    rows = pd.DataFrame({"score": np.asarray(scores, float), "pupae": np.asarray(pupae, float)})
    steps = rows.dropna().groupby("score")["pupae"].agg(treated="size", reached="sum")[::-1]
    curve = pd.DataFrame(np.vstack([[0, 0], steps.cumsum()]), columns=steps.columns) / steps.sum()
    if len(curve) <= _CURVE_POINTS:
        return curve
    # Both ends of a large tie stay, so that the line through it is the true one.
    after = curve["treated"].searchsorted(np.linspace(0, 1, _CURVE_POINTS + 1))
    return curve.iloc[np.union1d(after, after[1:] - 1)].reset_index(drop=True)


def reach_plot(curves: Mapping[str, pd.DataFrame], share_of: str = "pupae") -> "Figure":
    """Curves from `reach_curve` under their names. The first stands out."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(4.8, 4), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=[_RED, _GREY, "#2b6cb2", "#c98a1b", "#3f8f5b"])
    lines = [axes.plot(curve["treated"], curve["reached"])[0] for curve in curves.values()]
    lines += axes.plot([0, 1], [0, 1], color="#333", linewidth=0.8, linestyle=":")
    lines[0].set_zorder(3)
    names = [*map(_shortened, curves), "at random"]
    for text in axes.legend(lines, names, frameon=False, loc="lower right").get_texts():
        text.set_parse_math(False)
    axes.set(
        xlabel="Containers treated",
        ylabel=f"{share_of.capitalize()} reached",
        xlim=(0, 1),
        ylim=(0, 1.01),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    return figure
