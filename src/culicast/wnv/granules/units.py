"""From stored numbers to physical values, also for files that do not say what they hold."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from culicast.core.errors import InputError
from culicast.core.rasters import Image
from culicast.sources.granule import NDVI, SOIL_MOISTURE
from culicast.wnv.granules.fields import Field
from culicast.wnv.granules.names import spelled
from culicast.wnv.granules.products import (
    LST_COUNTS,
    NDVI_COUNTS,
    SOIL_COUNTS,
    SOIL_FLAGS,
    ZERO_KELVIN,
    Encoding,
    Product,
)

# Tools write these for "no value" without always declaring it, and no layer can hold them.
USUAL_FILLS = (-9999, -32767, -32768, 32767, 65535)
_HUGE = 1e30
_SAMPLE = 2_000

_NDVI_FILLS = (-3000, -13000, -15000)
CELSIUS = Encoding("degrees Celsius", fills=(*USUAL_FILLS, -999, ZERO_KELVIN))
_FAHRENHEIT = Encoding("degrees Fahrenheit", 5 / 9, -160 / 9, fills=(*USUAL_FILLS, -999))
KELVIN = Encoding("kelvin", offset=ZERO_KELVIN, fills=(*USUAL_FILLS, -999, 0))
_NDVI = Encoding("NDVI", fills=(*USUAL_FILLS, -999, *_NDVI_FILLS))
_NDVI_COUNTS = replace(NDVI_COUNTS, fills=(-9999, *_NDVI_FILLS))
_PER_CENT = Encoding("per cent", fills=(*USUAL_FILLS, -999, *SOIL_FLAGS))
# For each encoding, where the third quartile of the stored magnitudes lies. Ranges that other
# habits would also give (NDVI in a byte, soil moisture by volume) are left out.
_Choices = dict[Encoding, tuple[float, float]]
_TEMPERATURES: _Choices = {
    CELSIUS: (0, 90),
    KELVIN: (150, 400),
    replace(LST_COUNTS, fills=(0, *USUAL_FILLS)): (7500, 20000),
}
_CHOICES: dict[str, _Choices] = {
    NDVI: {_NDVI: (0, 2), _NDVI_COUNTS: (255, 10000)},
    SOIL_MOISTURE: {_PER_CENT: (1, 100)},
}
# As `spelled` gives them, which drops the sign for degrees.
_DEGREES = r"((deg(rees?)?|gr(ad[io]s?|aus?))_?)?"
_STATED = {
    CELSIUS: _DEGREES + "(c|celsius|cent(i|_)gra[a-z]*)",
    _FAHRENHEIT: _DEGREES + "(f|fahrenheit)",
    KELVIN: _DEGREES + "(k|kelvins?)",
}
# Stored values that may be real or stand for "no value", and how far real ones would scatter.
_DOUBTFUL: dict[str, dict[float, float]] = {
    CELSIUS.name: {0: 10},
    _FAHRENHEIT.name: {0: 18, -99: 18, -99.9: 18, -100: 18},
    _NDVI.name: {0: 0.05, -1: 0.05},
    _NDVI_COUNTS.name: {0: 500, -99: 50, -99.9: 50, -999: 50, -999.9: 50},
    _PER_CENT.name: {0: 5},
}
_DOUBTFUL_IN_ANY_UNIT = {v: abs(v) / 4 for v in (-9999.9, -999.9, -999, -100, -99.9, -99, 9999.9)}
_FEWEST_FILLS = 10


def decode(field: Field, encoding: Encoding) -> Image:
    stored = field.stored
    with np.errstate(over="ignore"):
        values = stored.astype(np.float32)
    if encoding.scale != 1 or encoding.offset:
        # In double precision, so that 5000 gives 0.5; and by rows, to spare memory.
        for start in range(0, len(values), 256):
            rows = slice(start, start + 256)
            values[rows] = values[rows].astype(np.float64) * encoding.scale + encoding.offset
    if stored.dtype.kind == "f":
        values[~(np.abs(values) < _HUGE * min(abs(encoding.scale), 1))] = np.nan
    if encoding.valid:
        values[stored < encoding.valid[0]] = np.nan
        values[stored > encoding.valid[1]] = np.nan
    for fill in (*encoding.fills, field.nodata):
        if fill is not None:
            values[_equal(stored, fill)] = np.nan
    if field.masked is not None:
        values[field.masked] = np.nan
    return values


def check_fills(field: Field, values: Image, encoding: Encoding) -> None:
    """Refuse a file that marks no gap, but is full of one round number that stands alone."""
    if field.nodata is not None or np.isnan(values).any():
        return
    scale = abs(as_tagged(field).scale) if encoding.name != _NDVI_COUNTS.name else 1
    for fill, scatter in _DOUBTFUL.get(encoding.name, _DOUBTFUL_IN_ANY_UNIT).items():
        count = np.count_nonzero(_equal(field.stored, fill))
        if count < _FEWEST_FILLS:
            continue
        near = (field.stored > fill - scatter / scale) & (field.stored < fill + scatter / scale)
        if np.count_nonzero(near) < 1.1 * count:
            raise InputError(
                f"{count:,} pixels are exactly {fill:g}, unlike the rest, which may mean no value; "
                f"declare its no-data value, as gdal_edit -a_nodata {fill:g} does"
            )


def as_tagged(field: Field, fills: tuple[float, ...] = USUAL_FILLS) -> Encoding:
    """The file's own units. MODIS's scale of 10000 is a divisor."""
    scale = 1e-4 if field.scale == 10000 else field.scale or 1.0
    return Encoding("its own units", scale, field.offset, fills=fills)


def settle(field: Field, layer: str, product: Product | None) -> Encoding:
    """The one encoding that fits the file's type, tags and values."""
    choices = _CHOICES.get(layer, _TEMPERATURES)
    physical = next(iter(choices))
    counts = {NDVI: _NDVI_COUNTS, SOIL_MOISTURE: SOIL_COUNTS}.get(layer, LST_COUNTS)
    counts = product.encoding if product else counts
    tags = as_tagged(field, physical.fills)
    whole = field.stored.dtype.kind in "iu"
    tagged_as_counts = bool(np.isclose(tags.scale, counts.scale)) and not tags.offset
    if product and field.filled:
        return physical
    stated = _stated(field) if choices is _TEMPERATURES else None
    if stated in (CELSIUS, _FAHRENHEIT):  # but tools copy a product's "K" to what they convert
        choices = {stated: (0, 90 if stated is CELSIUS else 190)}
    if tagged_as_counts and (whole or layer == SOIL_MOISTURE):
        return counts
    if tagged_as_counts:  # tools copy the tag to files that they have already scaled
        tags = replace(tags, scale=1.0)
    scaled = tags.scale != 1 or bool(tags.offset)
    if product and not scaled and layer in _CHOICES:
        if field.stored.dtype == (np.int16 if layer == NDVI else np.uint8):
            return replace(counts, guessed=True)
        if layer == SOIL_MOISTURE:
            return _soil_in_floats(field)

    # Zero is a value in some encodings and the fill in others, so it is no evidence.
    seen = np.abs(_sample(field, (*physical.fills, 0)) * tags.scale + tags.offset)
    if not seen.size:
        return (stated or KELVIN) if physical is CELSIUS else replace(tags, name=physical.name)
    typical = np.sort(seen)[seen.size * 3 // 4]
    if layer == SOIL_MOISTURE and whole and np.mean(seen > 100) > 0.05:
        typical = seen.max()  # Copernicus counts, under a name that does not say so
    if layer == NDVI and whole and not scaled and typical <= 255 and _is_snow(field):
        typical = 256
    for encoding, (low, high) in choices.items():
        if not low < typical <= high or (encoding is _NDVI and whole and not scaled):
            continue
        if not encoding.valid:
            # Counts with an offset to Celsius still have the fill of counts.
            fills = (*encoding.fills, 0) if tags.offset < -270 else encoding.fills
            scale, offset = tags.scale * encoding.scale, tags.offset * encoding.scale
            guessed = encoding is not stated
            return Encoding(encoding.name, scale, offset + encoding.offset, None, fills, guessed)
        if not scaled:
            return replace(counts, fills=encoding.fills, guessed=True)
    raise InputError(
        f"values such as {typical:.4g} are not clearly {' or '.join(c.name for c in choices)}; "
        f"save it in {physical.name}, with its no-data value declared"
    )


def _is_snow(field: Field) -> bool:
    """Its counts are as small as a byte's, but they scatter to either side of 0."""
    seen = _sample(field, _NDVI.fills)
    return len(np.unique(seen[seen < 0])) > 10


def _stated(field: Field) -> Encoding | None:
    unit = spelled(field.unit)
    return next((each for each, words in _STATED.items() if re.fullmatch(words, unit)), None)


def _soil_in_floats(field: Field) -> Encoding:
    seen = _sample(field, USUAL_FILLS)
    if not seen.size or ((seen > 100) & (seen <= 200)).any():
        return SOIL_COUNTS
    if (seen % 1).any() or field.unit == "%":
        return _PER_CENT
    raise InputError(
        "its values may be per cent or Copernicus's counts of half a per cent; use the file as "
        "published, or save it in per cent under a name such as ssm_2020-01-31.tif"
    )


def _sample(field: Field, fills: tuple[float, ...]) -> NDArray[np.float64]:
    """Stored values that are not fills: spread over the image, or all where they are rare."""
    for step in (max(int((field.stored.size / _SAMPLE) ** 0.5), 1), 1):
        masked = None if field.masked is None else field.masked[::step, ::step]
        thinned = replace(field, stored=field.stored[::step, ::step], masked=masked)
        values = decode(thinned, Encoding("", fills=fills))
        values = values[~np.isnan(values)]
        if values.size >= 100 or step == 1:
            break
    return values.astype(np.float64)


def _equal(stored: NDArray[Any], fill: float) -> NDArray[np.bool_]:
    # As an integer where it is one: NumPy would compare whole numbers with a float in doubles.
    with np.errstate(over="ignore"):
        return stored == (int(fill) if abs(fill) < 2**31 and fill == int(fill) else fill)
