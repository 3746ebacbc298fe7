import numpy as np
import pandas as pd
import pytest

from culicast.core.tables import read_table
from culicast.core.units import UNITS
from culicast.wnv.implausible import in_weather
from culicast.wnv.inputs import WEATHER

DAYS = pd.date_range("2021-01-01", periods=730)
NOISE = np.random.default_rng(0).normal(0, 3, len(DAYS))
CELSIUS = (13 - 12 * np.cos(DAYS.day_of_year.to_numpy() / 58) + NOISE).round(1)
RAIN = np.maximum(0, 4 * NOISE - 6).round(1)


def faulty(name, values, changes=(), unit=None):
    table = pd.DataFrame({"date": DAYS, name: values.astype(float)})
    table.attrs[UNITS] = {name: unit} if unit else {}
    for row, value in dict(changes).items():
        table.loc[row, name] = value
    return sorted(row for fault in in_weather(table) for row in fault.cells.index)


@pytest.mark.parametrize(
    ("name", "values", "wrong"),
    [
        ("temperatura", CELSIUS, [-99.9, 99.9, 999, -9999, 298.2, 77]),
        ("aria", CELSIUS, [-99, 9999.9, 298.2, 32767, 9.969e36]),
        ("tmax", CELSIUS + 273.15, [25, -999.9]),
        ("tmax", CELSIUS * 1.8 + 32, [298.2, -99.9, 9999.9]),
        ("chuva_acumulada", RAIN, [-1, -99.9, 999.9]),
        ("humidity", CELSIUS + 60, [-5, 655, 999]),
    ],
)
def test_stand_ins_and_other_units_are_found_by_row(name, values, wrong):
    assert faulty(name, values) == []
    changes = {100 + 7 * at: value for at, value in enumerate(wrong)}
    assert faulty(name, values, changes) == list(changes)


@pytest.mark.parametrize(
    ("name", "values", "real"),
    [
        ("pressure", CELSIUS + 1000, 999.9),
        ("humidity", CELSIUS + 60, 99.9),
        ("rain", RAIN * 2, 99.9),
        ("rain", RAIN, 300),
        ("tmax", (CELSIUS * 10).round(), 390),
        ("rain_anomaly", NOISE, -20),
        ("drainage", NOISE, -20),
        ("humidex", CELSIUS, -3),
        ("surface_temperature", CELSIUS, 66),
    ],
)
def test_real_extremes_pass(name, values, real):
    assert faulty(name, values, {200: real}) == []


def test_a_year_in_fahrenheit_is_found_and_a_stated_unit_is_held_to():
    assert faulty("temp", np.where(DAYS.year == 2022, CELSIUS * 1.8 + 32, CELSIUS))
    assert faulty("temp", CELSIUS * 1.8 + 32, {200: 25}) == [200]
    assert faulty("x", CELSIUS * 1.8 + 32, unit="°C")
    assert not faulty("x", CELSIUS * 1.8 + 32, unit="°F")


def test_real_weather_passes(reference_data, italy):
    assert not in_weather(read_table(italy / "weather.csv", WEATHER))
    (path,) = (reference_data / "wnv" / "chicago_ghcn_daily").glob("*.csv")
    station = pd.read_csv(path, parse_dates=["DATE"]).rename(columns=str.lower)
    assert not in_weather(station.astype({"tmax": float, "tmin": float}))
