"""Numbers that can be read, but cannot be true: stand-ins for a gap, and values in another unit."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from culicast.core.faults import Fault
from culicast.core.metrics import Floats
from culicast.core.units import UNITS

Cells = NDArray[np.bool_]

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 9) for part in range(4)]
_STAND_INS = np.array([*_NINES, 88.8, 888.8, 999.8, 8888, 8888.8, 32766, 32767, 32768, 65535])
_HUGE = 1e10
_TEMPERATURE = re.compile(r"temp(?!o)|(^|_)t_?(min|max|mean|avg|med|air|2m)|^t(mp|as|[gnx])?$|dew")
_RAIN = re.compile(r"(^|[\W_])(pre?ci?p|rain|piogg|chuva|lluvia|pluvi|ppt)")
_HUMIDITY = re.compile(r"umid(it|ade)|humedad|^(rh|ur)(_|$)")
# These are not the quantity that their name also has.
_DERIVED = re.compile(r"anom|dif|delta|change|range|trend|index|indice|[sz]core|std|b[ai]lan|defic")
_SUMMED = re.compile(r"sum|cum|days")
_HOT_GROUND = re.compile(r"surf|superf|soil|suolo|solo|skin|lst")
_AIR = {"°C": (-70, 60), "°F": (-95, 140), "K": (200, 335)}
_GROUND = {"°C": (-90, 85), "°F": (-130, 185), "K": (180, 360)}
_COOL_C, _COOL_SHARE = 40, 0.1


def in_detections(table: pd.DataFrame) -> list[Fault]:
    if "count" not in table:
        return []
    counts = table["count"].to_numpy()
    found = _stand_ins(counts) & (counts >= 999)
    problem = "count looks like a stand-in for no value; write the number, or remove the row"
    return [Fault(problem, "count", table["count"][found])] if found.any() else []


def in_weather(table: pd.DataFrame) -> list[Fault]:
    months, units = table["date"].dt.month.fillna(0).to_numpy(int), table.attrs.get(UNITS, {})
    variables = table.select_dtypes(float)
    return [
        Fault(f"{name} {problem}", name, pd.Series(values[found], table.index[found]))
        for name, values in zip(variables, variables.to_numpy().T, strict=True)
        for found, problem in _in_variable(name, values, months, units.get(name))
        if found.any()
    ]


def _in_variable(
    name: str, values: Floats, months: NDArray[np.int64], unit: str | None
) -> Iterator[tuple[Cells, str]]:
    if (gaps := _stand_ins(values)).any():
        option = f"--value '{name}:{values[gaps][0]:.10g}='"
        yield gaps, f"looks like a stand-in for no value; empty the cell, or give {option}"
    values = np.where(gaps, np.nan, values)
    if _DERIVED.search(name) or np.isnan(values).all():
        return
    if _RAIN.search(name):
        yield values < -0.5, "cannot be negative; correct it, or empty the cell"  # models round
    elif _SUMMED.search(name):
        return
    elif _HUMIDITY.search(name):
        yield (values < 0) | (values > 110), "must be from 0 to 100; correct it, or empty the cell"
    elif unit in _AIR or _TEMPERATURE.search(name) or _mixes_kelvins(values):
        scale = unit if unit in _AIR else _scale(values, months)
        if scale is not None:
            low, high = (_GROUND if _HOT_GROUND.search(name) else _AIR)[scale]
            stated = (
                "" if unit else f", or state the column's unit in its name, as in '{name} (°F)'"
            )
            yield (
                (values < low) | (values > high) | _summer_frosts(values, months, scale, unit),
                f"cannot be a temperature in {scale}, like the column's others; correct it{stated}",
            )


def _stand_ins(values: Floats) -> Cells:
    """Such as -99.9, far outside the other values. A pressure of 999.9 is not."""
    sizes = np.abs(values)
    certain = (values < -998) | (sizes >= _HUGE)
    suspect = np.isin(sizes.round(3), _STAND_INS)
    rest = values[~(suspect | certain | np.isnan(values))]
    if not len(rest):
        return certain | (suspect & ((values < 0) | (values > 9_000)))
    # A few dry days do not show that 99 mm is no storm.
    high = 3 * rest.max() if len(rest) > 100 else max(3 * rest.max(), 100)
    return certain | (suspect & ((values < 2 * min(rest.min(), 0)) | (values > high)))


def _scale(values: Floats, months: NDArray[np.int64]) -> str | None:
    """None if it is none of the three, as with tenths of a degree."""
    known = ~np.isnan(values)
    cool, rows = np.bincount(months[known], values[known] <= _COOL_C), np.bincount(months[known])
    if (cool >= _COOL_SHARE * rows).all():  # in °F, no summer has so many values that low
        return "°C"
    least, most = np.quantile(values[known], [0.1, 0.9])
    return next((s for s in ("K", "°F") if _AIR[s][0] <= least and most <= _AIR[s][1]), None)


def _summer_frosts(
    values: Floats, months: NDArray[np.int64], scale: str, unit: str | None
) -> Cells:
    """What °C look like among °F, unless the column states that unit."""
    if scale != "°F" or unit:
        return np.zeros(len(values), bool)
    usual = pd.Series(values).groupby(months).transform("median").to_numpy()
    return (usual > 65) & (values < 32)


def _mixes_kelvins(values: Floats) -> bool:
    """Whatever its name, if its values are those of air in °C and in kelvins, and none between."""
    celsius, kelvins = np.abs(values) <= 50, (values >= 250) & (values <= 320)
    others = ~(celsius | kelvins | np.isnan(values))
    return bool(celsius.any() and kelvins.any() and not others.any() and np.nanmin(values) != 0)
