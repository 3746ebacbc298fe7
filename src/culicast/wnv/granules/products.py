"""How each product stores its layers, whatever the container."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from culicast.sources.granule import LST_DAY, LST_NIGHT, NDVI, SOIL_MOISTURE

ZERO_KELVIN = -273.15
Rule = Callable[[NDArray[Any]], NDArray[np.bool_]]
# Patterns for the names of fields, as `names.spelled` gives them.
FIELDS = {
    LST_DAY: r"lst_?d(ay)?(_\dkm)?",
    LST_NIGHT: r"lst_?n(ight)?(_\dkm)?",
    NDVI: r"(.*_)?ndvi",
    SOIL_MOISTURE: r"ssm|soil_?moisture",
}


@dataclass(frozen=True)
class Encoding:
    """Physical value = stored value * scale + offset. Files' own tags cannot be trusted."""

    name: str
    scale: float = 1.0
    offset: float = 0.0
    valid: tuple[float, float] | None = None  # stored values outside it are fills and flags
    fills: tuple[float, ...] = ()
    guessed: bool = False  # from the values, since the file does not state it


@dataclass(frozen=True)
class Quality:
    field: str  # as NASA spells it
    keeps: Rule

    @property
    def pattern(self) -> str:
        return f"(.*_)?{self.field.lower()}"


@dataclass(frozen=True)
class Product:
    encoding: Encoding
    quality: tuple[Quality, ...] = ()  # the first that is there applies


LST_COUNTS = Encoding("counts of 0.02 K", 0.02, ZERO_KELVIN, (7500, 65535), (0,))
NDVI_COUNTS = Encoding("NDVI x 10000", 1e-4, valid=(-10000, 10000))
MODIS_NDVI_COUNTS = Encoding("NDVI x 10000", 1e-4, valid=(-2000, 10000))
SOIL_FLAGS = (241, 242, 251, 252, 253, 255)
SOIL_COUNTS = Encoding("counts of 0.5 per cent", 0.5, valid=(0, 200), fills=SOIL_FLAGS)


def _produced(bits: NDArray[Any]) -> NDArray[np.bool_]:
    return (bits & 0b11) <= 1


def _modis_within_2k(bits: NDArray[Any]) -> NDArray[np.bool_]:
    return _produced(bits) & ((bits >> 6 & 0b11) <= 1)


def _viirs_within_2k(bits: NDArray[Any]) -> NDArray[np.bool_]:
    # VIIRS counts its classes of error from the worst.
    return _produced(bits) & ((bits >> 6 & 0b11) >= 1)


def _free_of_cloud_and_snow(bits: NDArray[Any]) -> NDArray[np.bool_]:
    return _produced(bits) & ((bits >> 14 & 1) == 0)


def _ranked_up_to(marginal: int) -> Quality:
    return Quality("pixel_reliability", lambda rank: (rank >= 0) & (rank <= marginal))


_PRODUCTS = {
    ("modis", LST_DAY): Product(LST_COUNTS, (Quality("QC_Day", _modis_within_2k),)),
    ("modis", LST_NIGHT): Product(LST_COUNTS, (Quality("QC_Night", _modis_within_2k),)),
    ("viirs", LST_DAY): Product(LST_COUNTS, (Quality("QC_Day", _viirs_within_2k),)),
    ("viirs", LST_NIGHT): Product(LST_COUNTS, (Quality("QC_Night", _viirs_within_2k),)),
    # AppEEARS adds VI_Quality to every order, but the ranks only on request.
    ("modis", NDVI): Product(
        MODIS_NDVI_COUNTS, (_ranked_up_to(1), Quality("VI_Quality", _free_of_cloud_and_snow))
    ),
    ("viirs", NDVI): Product(NDVI_COUNTS, (_ranked_up_to(3), Quality("VI_Quality", _produced))),
    ("copernicus", SOIL_MOISTURE): Product(SOIL_COUNTS),
}
_FAMILIES = {"M": "modis", "V": "viirs", "S": "copernicus"}
_FIELD_IN_NAME = re.compile(r"lst_(day|night)(_\dkm)?|ndvi", re.IGNORECASE)


def product_of(code: str, layer: str) -> Product | None:
    # MOD21 is made by VIIRS's method, and has its quality bits.
    family = "viirs" if code[3:5] == "21" else _FAMILIES.get(code[:1], "")
    return _PRODUCTS.get((family, layer))


def twin_names(name: str, quality: Quality) -> list[str]:
    """What the file of a quality field may be called, next to the GeoTIFF of this name."""
    spellings = (quality.field, quality.field.lower(), quality.field.upper())
    twins = (_FIELD_IN_NAME.sub(spelling, name) for spelling in spellings)
    return [twin for twin in twins if twin != name]
