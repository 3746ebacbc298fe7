"""Images in other units, among sound ones."""

import os
import re
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.core.errors import InputError
from culicast.wnv.granules.fields import Field
from culicast.wnv.granules.jumps import Sample, check_jumps, thinned
from culicast.wnv.granules.units import decode, settle

LAND = np.random.default_rng(0).normal(size=(20, 20)).clip(-2, 2)


def odd(layer, images, days=None):
    """The positions of the refused ones, among untagged images of these stored values."""
    days = days or [date(2023, 6, 2) + timedelta(8 * n) for n in range(len(images))]
    samples = []
    for position, (image, day) in enumerate(zip(images, days, strict=True)):
        field = Field(np.full((20, 20), image) if np.isscalar(image) else image, None, None)
        encoding = settle(field, layer, None)
        values = thinned(decode(field, encoding))
        samples.append(Sample(f"#{position}", day, encoding.name, values.copy))
    try:
        check_jumps([samples])
    except InputError as error:
        return [int(found) for found in re.findall(r"#(\d+) \(", str(error))]
    return []


@pytest.mark.parametrize(
    ("layer", "images", "expected"),
    [
        ("lst_night", [15, 59, 16], [1]),
        ("lst_night", [59, 15, 16], [0]),
        ("lst_night", [15, 16, 59], [2]),
        ("lst_night", [-4, 23, -6], [1]),
        ("lst_night", [15, 16, 59, 57, 58, 60, 59, 55], [2, 3, 4, 5, 6, 7]),
        ("lst_night", [59, 57, 58, 60, 15], [0, 1, 2, 3]),
        ("lst_day", [28, 280, 29], [1]),
        ("lst_day", [29, 300, 31], [1]),
        ("lst_day", [301, 280, 302], [1]),
        ("lst_day", [5, 60, 7], [1]),
        ("lst_day", [3, 250, 2], [1]),
        ("lst_day", [1 + 2 * LAND, 10 + 20 * LAND, 2 + 2 * LAND], [1]),
        ("ndvi", [6000, 600, 6000], [1]),
        ("ndvi", [0.6, 0.5, 550], [2]),
        ("ndvi", [600, 610], [0, 1]),
        ("lst_day", [20, 294, 14800, 22], []),
        ("lst_day", [30, 12, 31], []),
        ("lst_day", [12, 30, 13], []),
        ("lst_day", [29 + LAND, 298 + LAND, 30 + LAND], []),
        ("lst_day", [302 + LAND, 280 + LAND, 303 + LAND], []),
        ("lst_day", [LAND / 2, LAND / 2, np.where(LAND.T > 0, 18, 0.5)], []),  # a thaw
        ("ndvi", [0.6, 0.06, 0.6], []),  # snow
        ("ndvi", [6000 + 900 * LAND, 600 + 400 * LAND, 6000 + 900 * LAND], []),
    ],
)
def test_other_units_are_told_from_weather(layer, images, expected):
    assert odd(layer, images) == expected


def test_a_season_on_its_own_is_compared_with_other_years():
    days = [date(year, 7, day) for year in (2022, 2023) for day in (4, 12)]
    assert odd("lst_night", [14, 15, 58, 59], days) == [2, 3]


@given(st.integers(0, 999), st.integers(0, 5), st.floats(0, 25), st.floats(0, 3))
def test_fahrenheit_is_found_anywhere_in_a_cloudy_series(seed, position, level, relief):
    random = np.random.default_rng(seed)
    images = level + relief * LAND + random.uniform(-4, 4, (6, 1, 1))
    images[random.random(images.shape) < 0.4] = np.nan
    assert odd("lst_day", images) == odd("lst_day", images + 273.15) == []
    images[position] = np.minimum(images[position] * 1.8 + 32, 89)
    assert odd("lst_day", images) == [position]


@pytest.mark.parametrize("site", ["Madrid", "StPetersburg"])
def test_real_days_pass_in_any_mix_of_kelvin_and_celsius(site):
    if not (root := os.environ.get("CULICAST_REFERENCE_DATA")):
        pytest.skip("CULICAST_REFERENCE_DATA is not set")
    files = sorted(Path(root, "wnv/lst_gapfill_benchmark", site, "training_sample").iterdir())
    days = [datetime.strptime(file.name[:8], "%Y%m%d").date() for file in files]
    kelvin = np.stack([np.load(file) for file in files])
    kelvin[kelvin < 0] = np.nan
    for in_celsius in ([0], [1], [0, 1], [1, 1, 1, 0]):
        images = kelvin - 273.15 * np.resize(in_celsius, len(files))[:, None, None]
        assert odd("lst_day", images, days) == []
