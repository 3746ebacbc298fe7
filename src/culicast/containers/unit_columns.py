"""A column that gives another's unit, as `volume_unit` does."""

from collections.abc import Iterable

import pandas as pd

from culicast.containers import scorer
from culicast.containers.columns import name_words
from culicast.core.errors import InputError
from culicast.core.units import is_measure, unit_named, unit_stated, unknown_unit_in

_UNIT = set("unit units unita unidade unidades unidad unid un um udm uom".split())
_FILLER = set("of de do da di del della measure measurement medida misura".split())


def units_beside(columns: Iterable[tuple[str, pd.Series]]) -> dict[str, list[str]]:
    """By the header of the column that they describe, the different units that are given."""
    words = [(header, name_words(header), cells) for header, cells in columns]
    others = {header: named for header, named, _ in words if _UNIT.isdisjoint(named)}
    found: dict[str, list[str]] = {}
    for header, named, cells in (each for each in words if each[0] not in others):
        text = scorer.spellings(cells)[1]
        text = text[~text.str.lower().isin(scorer.NO_VALUE)]
        units = {unit_named(each) or each.lower(): unit_named(each) for each in text}
        known = bool(units) and all(units.values())
        start = " ".join(word for word in named if word not in _UNIT | _FILLER)
        meant = [name for name in others if start and " ".join(others[name]).startswith(start)]
        if known and not meant:
            meant = [name for name in others if is_measure(name, next(iter(units)))]
            if len(meant) != 1:
                raise InputError(
                    f"has units in {header!r}, and does not say of which column; name it after "
                    "that one, as in 'volume unit'"
                )
        # A health unit is none.
        found |= {name: list(units) for name in meant if units and (known or is_measure(name))}
    return found


def unit_of_column(header: str, listed: str | None, beside: list[str]) -> str | None:
    """By its name, its cell in a row of units, and its column of units. It may be unknown."""
    stated = {unit_stated(header, each) for each in filter(None, [listed, *beside])} - {None}
    if len(stated) > 1:
        raise InputError(
            f"gives {header!r} several units ({', '.join(sorted(map(str, stated))[:5])}); give it "
            "one, or put each unit after its number, as in '2 L', and remove the column of units"
        )
    return stated.pop() if stated else unit_stated(header) or unknown_unit_in(header)
