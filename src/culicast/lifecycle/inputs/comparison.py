"""What a source has lost of the data that are stored from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from culicast.core.cells import plain
from culicast.core.errors import some
from culicast.core.faults import despite_faults
from culicast.core.schema import Schema, Spelling
from culicast.core.units import UNITS

_FEW_ROWS = 3
_RECENT, _FAR_BACK, _WEEK = (pd.Timedelta(days=days) for days in (21, 14, 7))
_MOST_NAMED = 30


@dataclass(frozen=True)
class Loss:
    name: str
    count: int
    tolerance: int  # corrections and withdrawals are ordinary
    problem: str  # what has vanished


def losses(
    schema: Schema,
    stored: pd.DataFrame | None,
    new: pd.DataFrame,
    areas: pd.DataFrame | None,
    spelling: Spelling,
) -> list[Loss]:
    """Every measure that applies to this input, whether or not it finds anything."""
    if stored is None or new.empty:
        return []
    old = _comparable(schema, stored, areas)
    if old.empty:
        return []
    found = [*_of_rows("rows", schema, old, new), *_groups("rows", schema, old, new)]
    found += [*_columns(schema, old, new, spelling), *_variables(schema, old, new)]
    if schema.positive is not None:
        old, new, sizes = old[schema.positive(old)], new[schema.positive(new)], (len(old), len(new))
        if sizes != (len(old), len(new)):
            found += _of_rows("positive rows", schema, old, new)
        if schema.open_ended and len(old):
            # These would go back to "not yet positive".
            year = old["date"].max().year
            old, new = (side[side["date"].dt.year == year] for side in (old, new))
            found += _groups(f"positive rows of {year}", schema, old, new)
    return found


def _of_rows(what: str, schema: Schema, old: pd.DataFrame, new: pd.DataFrame) -> list[Loss]:
    dated = "date" in old and "date" in new
    return [_rows(what, schema, old, new), *(_latest(what, old, new) if dated else ())]


def _comparable(schema: Schema, stored: pd.DataFrame, areas: pd.DataFrame | None) -> pd.DataFrame:
    """As they would be stored today. The rows of an area that was dropped have gone with it."""
    if (locate := schema.locate) is not None and areas is not None:
        located = despite_faults(lambda: locate(stored, areas), [])
        stored = located[located["area"].isin(areas["area"])]
    return schema.anonymise(stored) if schema.anonymise else stored


def _tolerance(rows: int) -> int:
    return min(max(10, rows // 50), max(1, rows // 4))


def _rows(what: str, schema: Schema, old: pd.DataFrame, new: pd.DataFrame) -> Loss:
    """Equal rows pair off one to one. With no key in common, only their number can tell."""
    keys = [key for key in schema.identity or schema.unique if key in old and key in new]
    then, now = (
        pd.util.hash_pandas_object(pd.DataFrame(side[keys]).assign(row=0), index=False)
        for side in (old, new)
    )
    turn = then.groupby(then).cumcount().to_numpy()
    gone = old[turn >= now.value_counts().reindex(then, fill_value=0).to_numpy()]
    problem = f"has lost {len(gone):,} of the {len(old):,} stored {what}{_which(schema, gone)}"
    return Loss(f"lost {what}", len(gone), _tolerance(len(old)), problem)


def _which(schema: Schema, gone: pd.DataFrame) -> str:
    told = ""
    if "date" in gone and gone["date"].notna().any():
        told = f", dated {gone['date'].min():%Y-%m-%d} to {gone['date'].max():%Y-%m-%d}"
    names = (*schema.groups, *(column.name for column in schema.columns if column.kind == "text"))
    for name in names:
        if name in gone and gone[name].notna().any():
            return f"{told}, with the {name} {some(gone[name].dropna().unique(), _MOST_NAMED)}"
    return told


def _latest(what: str, old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Loss]:
    """An export that is cut short loses few rows, but those that a forecast needs most."""
    days, now = old["date"][old["date"] <= pd.Timestamp(date.today())], new["date"].dropna()
    if days.empty or now.empty:
        return
    end, last = now.max(), days.max()
    later = int((days > end).sum())
    problem = f"has {what} only to {end.date()}, and {later:,} stored ones go on to {last.date()}"
    yield Loss(f"lost latest {what}", later, 1 if last - end > _FAR_BACK else _FEW_ROWS, problem)

    then, left = (int(side.between(last - _RECENT, last, "right").sum()) for side in (days, now))
    problem = f"has {left:,} {what} in the three weeks to {last.date()}, where {then:,} are stored"
    yield Loss(f"lost recent {what}", max(0, then - left), max(_FEW_ROWS, then // 4), problem)


def _groups(what: str, schema: Schema, old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Loss]:
    # Findings are typed one by one, and withdrawing one can take its area with it.
    tolerance = _FEW_ROWS if schema.positive else 0
    for name in (name for name in schema.groups if name in old and name in new):
        gone = old[name][~old[name].isin(new[name].unique())].dropna()
        problem = f"has lost all {what} with the {name} {some(sorted(set(gone)), _MOST_NAMED)}"
        yield Loss(f"lost {what} by {name}", len(gone), tolerance, problem)


def _columns(
    schema: Schema, old: pd.DataFrame, new: pd.DataFrame, spelling: Spelling
) -> Iterator[Loss]:
    listed = {column.name: column for column in schema.columns}
    renamed = set(map(plain, spelling.columns.values())) - listed.keys()
    meant = renamed | set(map(plain, spelling.ignore)) | _in_another_role(schema, old, new)
    names = [name for name in old if (name in listed or schema.others) and name not in meant]
    if schema.others is not None and not schema.others.required:
        # A few may be dropped on purpose, as one that was recorded after the label is.
        others = [name for name in names if name not in listed]
        gone = [name for name in others if name not in new]
        problem = f"has lost the column {some(gone, _MOST_NAMED)}"
        yield Loss("lost other columns", len(gone), max(1, len(others) // 4), problem)
        names = [name for name in names if name in listed or name in new]

    then, now = (pd.DataFrame(side).count().reindex(names, fill_value=0) for side in (old, new))
    lost = then - now - max(0, len(old) - len(new)) > then.map(_tolerance)
    for name in (name for name in names if name in listed and listed[name].default is not None):
        said = old[name].dropna() != listed[name].default
        lost[name] = said.any() and not now[name]  # its default would stand for every row
    named = some(f"{name} ({now[name]:,} left of {then[name]:,})" for name in lost.index[lost])
    yield Loss("lost values", int(lost.sum()), 0, f"has lost values in the column {named}")


def _in_another_role(schema: Schema, old: pd.DataFrame, new: pd.DataFrame) -> set[str]:
    """Ids that are still there, as when a survey's `premise` has become its `group`."""
    ids = [column.name for column in schema.columns if column.kind == "text"]
    return {
        name
        for name in ids
        for other in ids
        if name in old and name not in new and other in new and other not in old
        if old[name].dropna().isin(new[other].unique()).mean() > 0.5
    }


def _variables(schema: Schema, old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Loss]:
    """Of an input such as weather, where each unlisted column is a series for each area."""
    listed = [column.name for column in schema.columns]
    names = list(old.select_dtypes(float).columns.difference(listed).intersection(new.columns))
    if set(schema.unique) != {"area", "date"} or not names:
        return
    changed = _rescaled(old, new, list(schema.unique), names)
    problem = f"has other values of {some(changed)} than are stored, as if in another unit"
    yield Loss("changed units", len(changed), 0, problem)

    def ends(table: pd.DataFrame) -> pd.DataFrame:
        days = table["date"].clip(upper=pd.Timestamp(date.today())).to_numpy()[:, None]
        known = np.where(table[names].notna(), days, np.datetime64(0, "D"))
        return pd.DataFrame(known, columns=names).groupby(table["area"].to_numpy()).max()

    then, now = ends(old).align(ends(new), "inner")
    cut = then - now > _WEEK
    problem = (
        f"has lost over a week of the latest {some(cut.columns[cut.any()])} in the area "
        f"{some(cut.index[cut.any(axis=1)], _MOST_NAMED)}"
    )
    yield Loss("lost latest values", int(cut.sum(axis=None)), 0, problem)


def _rescaled(old: pd.DataFrame, new: pd.DataFrame, keys: list[str], names: list[str]) -> list[str]:
    """Those whose stated unit has changed, or whose values have moved by half their spread."""
    stated, now = old.attrs.get(UNITS, {}), new.attrs.get(UNITS, {})
    pairs = (
        old[keys].assign(then=np.arange(len(old))).merge(new[keys].assign(now=np.arange(len(new))))
    )
    before, after = (
        pd.DataFrame(side[names].to_numpy(float)[pairs[rows]])
        for side, rows in ((old, "then"), (new, "now"))
    )
    moved, spread = (after - before).abs(), (before - before.mean()).abs().mean()
    many = (moved > 0).sum() > _tolerance(len(pairs))
    return [
        name
        for name, far in zip(names, many & (moved.mean() > spread / 2), strict=True)
        if far or (name in stated and now.get(name, stated[name]) != stated[name])
    ]
