"""Groups, folds and samples. All come from the rows' content, so their order changes nothing."""

import numpy as np
import pandas as pd

from culicast.containers import scorer

_COMMON_SHARE, _COMMON_ROWS = 0.01, 10


def content_keys(values: pd.DataFrame) -> pd.Series:
    """A hash of each row's values. Gaps add nothing, so a column that only later rows fill leaves
    the earlier ones' keys as they were."""
    total = np.zeros(len(values), np.uint64)
    for name, cells in values.items():
        salt = pd.util.hash_array(np.array([name], object))
        hashed = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        total += pd.util.hash_array(hashed ^ salt) * cells.notna().to_numpy()
    return pd.Series([f"k{key:016x}" for key in total.tolist()], values.index, "str")


def groups_of(survey: pd.DataFrame, content: pd.Series, truth: pd.Series) -> pd.Series:
    """`group`, or else `premise`. Rows with neither stay with the rows that they may be copies of.

    A common set of values is no copy, and holding it out whole would hide it from the model.
    """
    group, premise = (_names(survey, role) for role in ("group", "premise"))
    group = group.fillna(group.groupby(premise).transform("first")).fillna("premise " + premise)
    common = content.groupby(content).transform("size") > max(
        _COMMON_ROWS, _COMMON_SHARE * len(content)
    )
    turn = content.groupby([content, truth]).cumcount() * 2 + truth
    return group.fillna(content.where(~common, content + "-" + turn.astype("str")))


def _names(survey: pd.DataFrame, role: str) -> pd.Series:
    if role not in survey:
        return pd.Series(None, survey.index, "str")
    return pd.Series(scorer.read(survey[role], {"kind": "category"})[0], survey.index).astype("str")


def deal(rows: pd.DataFrame, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Whole groups are dealt back and forth, which evens out the positives."""
    codes, names = pd.factorize(rows["group"], sort=True)
    lots = np.random.default_rng(seed).random(len(names))
    order = np.lexsort([lots, -np.bincount(codes), -np.bincount(codes, rows["truth"])])
    turn = np.argsort(order) % (2 * folds)
    return np.minimum(turn, 2 * folds - 1 - turn)[codes]


def thinned(rows: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    """At most `most` rows, as many of them of the rarer class as can be, up to half.

    `weight` restores the prevalence, and averages 1. `group` becomes a code.
    """
    rows = rows.sort_values(["group", "content", "truth"])
    rows = rows[["truth", "fold"]].assign(group=pd.factorize(rows["group"])[0])
    rare, common = sorted((part for _, part in rows.groupby("truth")), key=len)
    rare_kept = min(len(rare), most // 2)
    drawn = pd.concat(
        part.sample(count, random_state=seed).assign(weight=len(part) / count)
        for part, count in ((rare, rare_kept), (common, min(len(common), most - rare_kept)))
    )
    return drawn.assign(weight=drawn["weight"] * len(drawn) / len(rows))
