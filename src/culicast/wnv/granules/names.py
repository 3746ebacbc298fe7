"""What a file's name, and the names of the folders around it, say that it holds."""

import re
from collections.abc import Sequence

from culicast.sources.granule import (
    BUILT_UP,
    ELEVATION,
    LAND_COVER,
    LST_DAY,
    LST_NIGHT,
    NDVI,
    PRODUCTS,
    SENSORS,
    SOIL_MOISTURE,
)
from culicast.wnv.granules.dates import without_dates

LST = "lst"  # by day or by night: the name does not say
WORLDCOVER, CORINE, IMPERVIOUSNESS = "WorldCover", "CORINE", "IMD"
GEOTIFF, NETCDF = (".tif", ".tiff", ".gtiff", ".geotiff"), (".nc", ".nc4")


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_PRODUCT = re.compile(rf"(?<![a-z])({'|'.join(SENSORS).lower()})(\d\d[a-z]\d)")
_TILE = _word(r"h\d\dv\d\d|aid\d{4}")  # AppEEARS numbers the areas of a request
_PERIOD = re.compile(r"(?<!\d)(8|16)_?days?")
_TEMPERATURE = _word("lst(d|n|day|night)?|(land_?)?surface_temp(erature)?")
_HALVES = {
    LST_DAY: _word("lst_?d|(lst)?day(time)?"),
    LST_NIGHT: _word("lst_?n|(lst)?night(time)?"),
}
_LAYERS = {NDVI: _word("ndvi"), SOIL_MOISTURE: _word("ssm|soil_?moisture")}
_QUALITY = _word("qc|qa|(input)?quality|reliability|rely")
_OTHER_FIELD = _word(
    "evi|reflectance|red|nir|mir|blue|angle?|view|emis|doy|day_of_the_year"
    "|clear_(sky|day|night)|percent_land|wbm|edm|flm|hem|aspect|slope|hillshade"
)
_ANOMALY = _word("anomal(y|i[ae]s?)")
_DERIVED = _word("noise|std|stddev|mask|maschera|mascara")
_SENSOR_WORDS = {
    _word(word): set(sensors.split())
    for word, sensors in {
        "modis": "terra aqua",
        "(?<!da_)(?<!della_)terra": "terra",  # not the land, in Portuguese or Italian
        "aqua": "aqua",
        "viirs": "suomi-npp noaa-20 noaa-21",
        "s?npp": "suomi-npp",
        "noaa_?20": "noaa-20",
        "noaa_?21": "noaa-21",
    }.items()
}
_STATIC = (
    (_word("worldcover"), WORLDCOVER, (LAND_COVER, BUILT_UP)),
    (_word(r"corine[a-z]*|clc"), CORINE, (LAND_COVER,)),
    (_word("imd"), IMPERVIOUSNESS, (BUILT_UP,)),
    (_word("(built_?up|impervious)[a-z]*"), "", (BUILT_UP,)),
    (_word("land_?cover[a-z]*"), "", (LAND_COVER,)),
    (_word("elevation[a-z]*|dem|copernicus_dsm"), "", (ELEVATION,)),
)


def spelled(name: str) -> str:
    """In lower case, with one underscore between words."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def words_of(name: str) -> str:
    """Without dates, and without the 'day' of '8-day'."""
    return _PERIOD.sub("", spelled(without_dates(name.lower())))


# Each `words` below holds the file's words and then its folders', nearest first.


def product_in(words: Sequence[str]) -> str:
    found = _PRODUCT.search("/".join(words))
    return found[0].upper() if found else ""


def sensors_in(words: str) -> frozenset[str]:
    """Those that a name with no product code may mean; none if it does not tell."""
    meant = [sensors for word, sensors in _SENSOR_WORDS.items() if word.search(words)]
    return frozenset(set.intersection(*meant) if meant else ())


def tile_in(words: Sequence[str]) -> str:
    found = _TILE.search("/".join(words))
    return found[0] if found else ""


def is_quality(own: str) -> bool:
    return bool(_QUALITY.search(own))


def is_other_field(words: Sequence[str]) -> bool:
    """Other than our layers, whatever the product or the folder suggests."""
    own, *below_top, _ = words
    if any(map(_ANOMALY.search, (own, *below_top))):
        return True
    ours = any(pattern.search(own) for pattern in (_TEMPERATURE, *_LAYERS.values()))
    return bool(_DERIVED.search(own) or (_OTHER_FIELD.search(own) and not ours))


def static_in(words: Sequence[str]) -> tuple[str, tuple[str, ...]] | None:
    """The product and layers of a file that does not change with time."""
    for text in words:
        # The first word decides: built_up_worldcover.tif was made from WorldCover, but is not it.
        hits = [
            (found.start(), product, layers)
            for pattern, product, layers in _STATIC
            if (found := pattern.search(text))
        ]
        if hits:
            return min(hits)[1:]
    return None


def layer_in(words: Sequence[str]) -> str | None:
    """The nearest name that tells decides, though 'lst' and 'day' may come from two."""
    temperature = False
    halves: list[str] = []
    for text in words:
        of_product = PRODUCTS.get(product_in([text])[3:], ((), 0))[0]
        temperature = temperature or LST_DAY in of_product or bool(_TEMPERATURE.search(text))
        others = [name for name, word in _LAYERS.items() if word.search(text) or name in of_product]
        halves = halves or [half for half, word in _HALVES.items() if word.search(text)]
        if others and text is words[0] and temperature:
            return None
        if others and not temperature:
            return others[0] if len(others) == 1 else None
    if not temperature:
        return None
    return halves[0] if len(halves) == 1 else LST
