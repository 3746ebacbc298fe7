"""House, Container and Breteau indices, and pupae per person, by stratum."""

from typing import Any

import numpy as np
import pandas as pd

from culicast.containers.field import liraa
from culicast.containers.field.intervals import Interval, clustered_rate, clustered_share, lump_size
from culicast.containers.field.key_containers import NOT_RECORDED
from culicast.containers.field.survey import KEYS


def survey_indices(survey: pd.DataFrame, premises: pd.DataFrame) -> list[dict[str, Any]]:
    """One record per stratum, from `read_for_indices`. What cannot be worked out is None."""
    containers = survey.reindex(columns=[*KEYS, "positive", "pupae"]).groupby(KEYS, sort=False)
    found = containers["positive"].agg(rows="size", containers="count", positive="sum")
    found["pupae"] = containers["pupae"].sum(skipna=False)
    premises = premises.reindex(columns=[*KEYS, "residents"]).join(found, on=KEYS)
    premises.loc[premises["rows"].isna(), found.columns] = 0
    if "pupae" not in survey:
        premises["pupae"] = np.nan
    # A few premises hold most pupae, and a survey may well have missed one worse than its worst.
    brood = 2 * premises["pupae"].max() or np.nan
    classes = _classes(survey, premises["stratum"].unique()) if "kind" in survey else {}
    unknown = {"classes": None, "unclassed_kinds": None}
    return [
        {"stratum": name, **_indices(rows, brood), **classes.get(name, unknown)}
        for name, rows in premises.groupby("stratum")
    ]


def _indices(listed: pd.DataFrame, brood: float) -> dict[str, Any]:
    rows, containers, positive, pupae, residents = (
        listed[["rows", "containers", "positive", "pupae", "residents"]].to_numpy(float).T
    )
    known = (containers > 0) | (rows == 0)
    containers, positive, each = containers[known], positive[known], np.ones(known.sum())
    counted = ~np.isnan(pupae + residents)
    infested = clustered_share(each * (positive > 0), each)
    house = _named("house_index", infested, 100)
    rate, low, high = clustered_rate(positive, each, np.fmax(1, lump_size(containers)))
    breteau = rate, max(low, infested[1]), high  # it cannot be under the House index
    band, least, most = (None if end is None else liraa.band(end) for end in house.values())
    return {
        "premises": len(each),
        "positive_premises": int(np.count_nonzero(positive)),
        "unknown_premises": len(listed) - len(each),
        "containers": int(containers.sum()),
        "positive_containers": int(positive.sum()),
        "unknown_containers": int(rows.sum() - containers.sum()),
        **house,
        "band": band,
        "band_low": least,
        "band_high": most,
        **_named("container_index", clustered_share(positive, containers), 100),
        **_named("breteau_index", breteau, 100),
        "residents": int(residents[counted].sum()) if counted.any() else None,
        **_named("pupae_per_person", clustered_rate(pupae[counted], residents[counted], brood), 1),
    }


def _named(name: str, interval: Interval, per: int) -> dict[str, float | None]:
    # Rounding keeps 39 in 1,000 from passing 3.9.
    values = (None if np.isnan(value) else round(float(per * value), 10) for value in interval)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _classes(survey: pd.DataFrame, strata: Any) -> dict[str, dict[str, Any]]:
    """Each stratum's positive containers by LIRAa class, and by kind where they have none."""
    found: dict[str, dict[str, Any]] = {
        name: {"classes": dict.fromkeys(liraa.CLASSES, 0), "unclassed_kinds": {}} for name in strata
    }
    positive = survey[survey["positive"] > 0].fillna({"kind": NOT_RECORDED})
    for (stratum, kind), count in positive.value_counts(["stratum", "kind"]).items():
        found[stratum]["classes"][code := liraa.container_class(kind)] += count
        if code == liraa.UNCLASSED:
            found[stratum]["unclassed_kinds"][kind] = count
    return found
