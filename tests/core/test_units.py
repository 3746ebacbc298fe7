"""Units in names and on their own, and conversions between them."""

import pytest

from culicast.core.errors import InputError
from culicast.core.units import conversion, unit_in, unit_named, unit_stated

NAMES = {
    "l": [
        "Volume (L)",
        "volume_l",
        "Capacità [litri]",
        "vol lt",
        "litros",
        "volume_in_l",
        "Volume / L",
    ],
    "ml": ["volume_ml", "volumeML", "Volume (em mL)", "volume_ml_total", "Capacidad (cc)"],
    "m3": ["Volume (m³)", "Volume (kL)", "volume em metros cúbicos"],
    "°C": ["temperature_c", "Temp. ºC", "T (C)", "temp_c_max", "tempC", "air_degC", "T 2 m (℃)"],
    "°F": ["Temp [°F]", "tmax_f", "temperature (degrees F)", "temp °F"],
    "K": ["t2m_k", "Temperature (K)"],
    "in": ["precip_in", "Rain (in)", "rain in inches"],
    "mm": ["rain in mm", "mm_pioggia", "Lluvia (l/m²)", "chuva_7d_mm", "rain_2023_mm"],
    "mm per week": ["Rain (mm/week)"],
    "cm": ["altura em cm"],
    "m": ["depth_m", "Elevation (m)", "Quota (m s.l.m.)"],
    "m/s": ["wind_m_s", "wind_speed_10m (m/s)", "vento m/s", "wind_ms"],
    "km/h": ["wind_kmh", "wind km/h"],
    "mg/l": ["cloro_mg_l", "Cloro mg/L"],
    "%": ["Umidade %", "rh_pct", "Shade (%)"],
    "hPa": ["pressure_hpa", "Pressão (mb)"],
    None: [
        *("checked_in", "adults_f", "Adults (F)", "Adults (M)", "type_c", "ph", "l", "L1"),
        *("temperature_2m", "wind at 10 m", "larvae per litre", "larvae/L", "rain in the week"),
        *("temp_of_water", "Volume (total)", "há água", "volume", "Temperature (0.1 C)", ""),
        *("Volume (x1000 ml)", "Rain (tenths of mm)", "Temp (°C x 10)", "Temp (0.1 °C)"),
    ],
}


def test_the_unit_that_a_name_states():
    expected = {name: unit for unit, names in NAMES.items() for name in names}
    assert {name: unit_in(name) for name in expected} == expected


def test_a_unit_alone():
    texts = ["(L)", "[litri]", "ºC", "deg F", "in", "in mm", "mm/giorno", "m s-1", "pH", "tyre", ""]
    units = ["l", "l", "°C", "°F", "in", "mm", "mm per day", "m/s", None, None, None]
    assert list(map(unit_named, texts)) == units


@pytest.mark.parametrize(
    ("amount", "old", "new", "expected"),
    [
        (1.5, "l", "ml", 1500),
        (212, "°F", "°C", 100),
        (300, "K", "°F", 80.33),
        (2, "in", "mm per day", 50.8),
        (36, "km/h", "m/s", 10),
    ],
)
def test_conversions(amount, old, new, expected):
    factor, offset = conversion(old, new)
    assert amount * factor + offset == pytest.approx(expected)


def test_different_things_do_not_convert():
    pairs = [("l", "cm"), ("gal", "l"), ("mm per day", "mm per week")]
    assert [conversion(*pair) for pair in pairs] == [None] * 3


def test_a_name_and_a_row_of_units_must_agree():
    assert [unit_stated("volume", "(L)"), unit_stated("volume_ml", "n")] == ["l", "ml"]
    assert [unit_stated("volume_ml", "[bbl]"), unit_stated("rain", "mm (sum)")] == ["(bbl)", "mm"]
    assert unit_stated("rain_mm", "mm/week") == "mm per week"
    with pytest.raises(InputError, match="'volume_ml' two units: ml in its name, and l in the row"):
        unit_stated("volume_ml", "(L)")
