"""Finding an unread column that tells apart premises with one number, as a block does."""

import re

import pandas as pd

from culicast.containers.columns import DATE, name_words
from culicast.core.cells import FLAGS, NO_VALUE, plain
from culicast.core.units import unit_in

_PLACE = re.compile(
    r"(block|bloc[co]o?|quart|quarteirao|qt|qd|quadra|isolato|manzana|mz|street|road|rua|avenida"
    r"|av|logradouro|via|viale|strada|calle|address|endereco|indirizzo|direccion|localidade?"
    r"|localit[ay]|bairro|barrio|quartiere|neighbou?rhood|village|sec?tor|settore)(id|no|num|name)?"
)
_CODE = r"\d{5}"  # too long for a house number
_FEWEST_IN_A_BLOCK = 3  # premises, on average
_STRETCHES = 1.5  # of rows, for each block: a few are finished later


def repeat(premises: pd.DataFrame, blocks: pd.Series) -> bool:
    """Whether any of these rows of keys comes again in another block."""
    keys = [cells for _, cells in premises.items()]
    return bool((blocks.groupby(keys, dropna=False).nunique() > 1).any())


def is_like_a_block(premises: pd.DataFrame, cells: pd.Series) -> bool:
    """A column about containers varies within a premise too, so that alone says nothing."""
    spelled = {cell: plain(cell) for cell in cells.dropna().unique()}
    values = cells[premises.index].map(spelled).astype("str")
    values = values[values.notna() & ~values.isin(NO_VALUE)]
    premises, header = premises.loc[values.index], str(cells.name)
    if unit_in(header) or not repeat(premises, values):
        return False
    if any(map(_PLACE.fullmatch, name_words(header))):
        return True
    if values.str.match(rf"{_PLACE.pattern}\.?_").mean() > 0.5:  # Rua A, Via Roma
        return True
    answers = values.isin(FLAGS.keys() - {"0", "1"}).all()
    dates = cells[values.index].astype("str").str.fullmatch(DATE).any()
    return not answers and not dates and _numbers_start_again(premises, values)


def _numbers_start_again(premises: pd.DataFrame, values: pd.Series) -> bool:
    """The rows go through the values in turn, and house numbers come back under later ones."""
    visits = _starts(premises)
    premises, values = premises[visits], values[visits]
    places = premises.drop(columns="premise").assign(value=values)
    stretches = _starts(places).sum()
    return bool(
        stretches < _STRETCHES * len(places.drop_duplicates())
        and stretches * _FEWEST_IN_A_BLOCK <= len(places)
        and premises["premise"].str.contains(_CODE).mean() < 0.5
        and repeat(premises, values)
    )


def _starts(rows: pd.DataFrame) -> pd.Series:
    """Those that differ from the row above."""
    return rows.groupby(list(rows), dropna=False).ngroup().diff() != 0
