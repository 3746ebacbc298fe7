"""The gate: whether a version may serve. It only judges; `promotion` acts on the verdict."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from culicast.core.metrics import (
    Estimate,
    Floats,
    decimals,
    describe_gain,
    estimate,
    gain,
    standing,
)
from culicast.lifecycle.params import GateParams
from culicast.lifecycle.registry.stored import Stored

# A gain over the champion, from new columns, that is too good to take on trust.
_SUSPECT_GAIN = 0.08


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str


def judge(candidate: Stored, champion: Stored | None, limits: GateParams) -> dict[str, Any]:
    """The verdict, as it is stored with the version."""
    rows, model = candidate.predictions, candidate.model
    fault = candidate.fault
    checks = [
        Check("reload", fault is None, fault or "it reloads to give the same predictions"),
        _enough("rows", rows, limits, "out of sample"),
    ]
    gains: dict[str, Estimate] = {}

    def compare(rows: pd.DataFrame, rival: str, margin: float) -> Check:
        gained = gains[rival] = gain(model.metric, rows, rival, limits.resamples)
        finding = (
            f"it {standing(gained)} the {rival} on {len(rows):,} rows: a gain in "
            f"{model.metric.title} of {describe_gain(gained)}"
        )
        passed = gained["value"] is not None and gained["value"] >= -margin
        allowed = f"it is worse than the {rival} by more than the margin of {margin:.1%}"
        return Check(rival, passed, finding if passed else f"{allowed}; {finding}")

    if checks[-1].passed:
        checks += [_skill(candidate, limits), compare(rows, "baseline", limits.baseline_margin)]
        if champion is not None:
            paired = beside(candidate, champion, "champion")
            checks.append(_enough("shared rows", paired, limits, "in common with the champion"))
            if checks[-1].passed:
                checks.append(compare(paired, "champion", limits.champion_margin))
                checks += _new_columns(candidate, champion, paired, limits)
    if champion is not None:
        checks.append(_labels(candidate, champion, limits))
    return {
        "gate": "passed" if all(check.passed for check in checks) else "failed",
        "reasons": [check.finding for check in checks if not check.passed],
        "champion": champion.version.number if champion else None,
        "limits": limits.model_dump(),
        "checks": [asdict(check) for check in checks],
        "gains": gains,
    }


def beside(candidate: Stored, rival: Stored, column: str) -> pd.DataFrame:
    """The candidate's out-of-sample rows that the rival can also be fairly scored on.

    The rival answers from its stored predictions where it has them, and afresh for rows that it
    cannot have learned from. The labels are the candidate's.
    """
    keys = list(candidate.model.keys)
    rows, rough = candidate.predictions.copy(), candidate.model.rough_keys
    rows[column] = _counterparts(rows, rival.predictions, "prediction", keys, rough)
    if rows[column].notna().all():
        return rows
    if "end" in rows:
        unseen = rows["end"] > rival.training["end"].max()
    else:
        # A group's name can change as it gains rows, so it is also known by the rows in it.
        regrouped = candidate.training.merge(rival.training[keys].drop_duplicates())["group"]
        unseen = ~rows["group"].isin(rival.training["group"]) & ~rows["group"].isin(regrouped)
    fresh = rows[column].isna() & unseen
    # A rival that an upgrade has broken must not block its successor.
    if fresh.any() and rival.fault is None:
        rows[column] = rows[column].fillna(rival.predict_labelled(rows[fresh]))
    return rows.dropna(subset=column)


def _counterparts(
    rows: pd.DataFrame, others: pd.DataFrame, column: str, keys: Sequence[str], rough: Sequence[str]
) -> Floats:
    """`column` of the same row among `others`, or NaN.

    Rows that share their keys pair off one to one, those with the same label first.
    """
    found = np.full(len(rows), np.nan)
    left, right = (side.reset_index(drop=True) for side in (rows, others))
    for by in filter(None, ([*keys, "truth"], list(keys), rough and [*rough, "truth"])):
        ours, theirs = (
            side[by].assign(turn=side.groupby(by).cumcount(), at=side.index)
            for side in (left, right)
        )
        pairs = ours.merge(theirs, on=[*by, "turn"])
        found[pairs["at_x"]] = right.loc[pairs["at_y"], column]
        left, right = left.drop(pairs["at_x"]), right.drop(pairs["at_y"])
    return found


def _rare(truth: pd.Series) -> int:
    """Rows outside the commonest class: they are the ones that carry information."""
    return len(truth) - int(truth.value_counts().max()) if len(truth) else 0


def _enough(name: str, rows: pd.DataFrame, limits: GateParams, which: str) -> Check:
    if "copy" in rows:
        rows = rows[~rows["copy"]]
    groups, rare = rows["group"].nunique(), _rare(rows["truth"])
    found = (
        f"{len(rows):,} rows {which}, in {groups:,} groups, {rare:,} outside the commonest class"
    )
    if (
        len(rows) >= limits.min_rows
        and groups >= limits.min_groups
        and rare >= limits.min_rare_rows
    ):
        return Check(name, True, found)
    needed = f"{limits.min_rows}, {limits.min_groups} and {limits.min_rare_rows}"
    return Check(name, False, f"too few rows to judge: {found}; the gate needs {needed}")


def _skill(candidate: Stored, limits: GateParams) -> Check:
    """Beating the baseline is not enough: on noise, the baseline overfits and is easy to beat."""
    metric = candidate.model.skill
    score = estimate(metric, candidate.predictions, limits.resamples)
    if metric.higher_is_better:
        side, needed = "above", (metric.chance or 0) + limits.min_skill
        passed = score["low"] is not None and score["low"] > needed
    else:
        side, needed = "below", (metric.chance or 0) - limits.min_skill
        passed = score["high"] is not None and score["high"] < needed
    finding = (
        f"{metric.title} is {decimals(score['value'])} (95% interval {decimals(score['low'])} to "
        f"{decimals(score['high'])}), and must lie wholly {side} {needed:.3f}"
    )
    return Check("skill", passed, finding if passed else f"it shows no real skill: {finding}")


def _new_columns(
    candidate: Stored, champion: Stored, paired: pd.DataFrame, limits: GateParams
) -> list[Check]:
    """A column that is recorded after the label wins every comparison, and is of no use."""
    model, features = candidate.model, candidate.facts["features"]
    if model.with_new is None or candidate.fault is not None:
        return []
    new = [name for name in features if not _had(champion.training, candidate.training[name])]
    if not new:
        return []

    def gained(answers: Floats | pd.Series) -> Estimate:
        return gain(model.metric, paired.assign(prediction=answers), "champion", limits.resamples)

    finding = f"untrusted columns that the champion lacks gain under {_SUSPECT_GAIN:.0%} together"
    # Under a new name, an old column brings the version nothing.
    if not _is_suspect(gained(paired["prediction"])):
        return [Check("new columns", True, finding)]
    suspects, answers = model.with_new(paired, new, candidate.weights, candidate.params)
    if not suspects or not _is_suspect(together := gained(answers)):
        return [Check("new columns", True, finding)]
    found = (
        f"the champion lacks {', '.join(suspects)}, and would gain {describe_gain(together)} in "
        f"{model.metric.title} from {'them' if len(suspects) > 1 else 'it'}"
    )
    ignore = " ".join(f"--ignore {shlex.quote(name)}" for name in suspects)
    trust = shlex.quote(f"{model.name}.trusted={','.join([*candidate.params.trusted, *suspects])}")
    remedy = (
        f"Add the data again without each that is recorded after the result ({ignore}), and list "
        f"each that is known before it (`culicast set {trust}`). Then run again"
    )
    return [Check("new columns", False, f"{found}. {remedy}")]


def _had(training: pd.DataFrame, now: pd.Series) -> bool:
    """A column that was constant then, or that few rows filled, is as good as new."""
    then = training.get(now.name)
    return then is not None and then.nunique() > 1 and then.notna().mean() > now.notna().mean() / 2


def _is_suspect(gained: Estimate) -> bool:
    return (gained["value"] or 0) >= _SUSPECT_GAIN and (gained["low"] or 0) > 0


def label_change(
    then: pd.DataFrame, now: pd.DataFrame, keys: Sequence[str], rough: Sequence[str] = ()
) -> tuple[float, float]:
    """How many of the labels in `then` differ or are gone in `now`, and the net loss of rare ones.

    Both are shares of the labels outside the commonest class, which carry the information.
    """
    old = then["truth"].reset_index(drop=True)
    common = old.mode().min()
    new = pd.Series(_counterparts(then, now, "truth", keys, rough)).fillna(common)
    rare = _rare(old)
    changed, lost = int((new != old).sum()), rare - int((new != common).sum())
    return changed / max(rare, 1), lost / max(rare, 1)


def _labels(candidate: Stored, champion: Stored, limits: GateParams) -> Check:
    then = champion.training
    if "end" in then and (through := candidate.version.tags.get("through")):
        then = then[then["end"] <= through]  # later ones were left out on purpose
    keys = list(candidate.model.keys)
    share, _ = label_change(then, candidate.training, keys, candidate.model.rough_keys)
    finding = (
        f"labels that the champion learned from have changed or gone: {share:.0%}, "
        "as a share of those outside the commonest class"
    )
    if share <= limits.max_label_change:
        return Check("labels", True, finding)
    remedy = "check the data"
    if then[keys].merge(candidate.training[keys].drop_duplicates()).empty:
        remedy = "the two have no row in common, as after a change of grid; if meant, use --force"
    return Check("labels", False, f"{finding} (limit {limits.max_label_change:.0%}); {remedy}")
