"""Rows of units and of subtotals are not data, and data that resemble them are."""

import numpy as np
import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.core.filler import without_filler
from culicast.core.units import UNITS

HEADER = "area,kind,volume,pupae"
NORTH, SOUTH = ["N,can,5,1", "N,tyre,9,4", "N,can,2,0"], ["S,pot,3,2", "S,tyre,7,6"]


def cleaned(*lines):
    cells = [line.split(",") for line in lines]
    return without_filler(pd.DataFrame(cells, columns=HEADER.split(","), dtype="str"), "t.csv")


def kept(*lines):
    return [",".join(row) for row in cleaned(*lines).to_numpy()]


@pytest.mark.parametrize(
    ("north", "south", "whole"),
    [
        ("Subtotal,,,5", "Subtotal,,,8", "Total,,,13"),
        ("N Totale,,16,5", "S Totale,,10,8", "Totale complessivo,,26,13"),
        ("N,Total,16,5", "S,Total,10,8", "Total,,26,13"),
        ("Total N,,,6", "Total S,,,7", ",,,"),  # added up wrongly
        ("Soma,todos,16,5", "Soma,todos,10,8", "Soma,todos,26,13"),
        ("N,,16,5", "S,,10,8", ",,26,13"),
        (",,,5", ",,,8", ",,,13"),
    ],
)
def test_subtotals_are_left_out_and_named(caplog, north, south, whole):
    assert kept(*NORTH, north, *SOUTH, south, whole) == NORTH + SOUTH
    assert "t.csv, rows 3, 6" in caplog.text
    assert kept(north, *NORTH, south, *SOUTH) == NORTH + SOUTH


@pytest.mark.parametrize("seed", range(20))
def test_total_as_an_answer_and_gaps_at_random_are_data(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(10, 300)
    columns = [
        np.sort(random.choice(["N", "S", "Posto Total"], rows)),
        random.choice(["total", "partial", "none", ""], rows, p=[0.2, 0.4, 0.3, 0.1]),
        np.where(random.random(rows) < 0.05, "", random.integers(1, 9, rows).astype(str)),
        random.poisson(0.7, rows).astype(str),
    ]
    lines = list(map(",".join, zip(*columns, strict=True)))
    assert kept(*lines) == lines


@pytest.mark.parametrize("units", [",,L,", ",,L,pupae/dip", "area,kind,(L),n.", ",,barrels,each"])
def test_a_row_of_units_is_handed_back(units):
    grid = cleaned(units, *NORTH, HEADER, units, *SOUTH)
    assert len(grid) == 5
    assert grid.attrs[UNITS]["volume"] == units.split(",")[2]


@pytest.mark.parametrize("first", ["N,can,L,", "W,jar,dry,no", ",,n/a,no"])
def test_a_first_row_with_no_number_may_be_data(first):
    assert kept(first, *NORTH) == [first, *NORTH]


def test_joined_files_must_share_their_units():
    with pytest.raises(InputError, match=r"row 5 \('L'\): volume has another unit"):
        cleaned(",,ml,", *NORTH, HEADER, ",,L,", *SOUTH)
