"""One array as a file stores it, and the checks on where the file puts it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from culicast.core.errors import InputError
from culicast.core.rasters import MAX_PIXELS, SPARSE_PIXELS, Grid
from culicast.sources.granule import SINUSOIDAL
from culicast.wnv.granules.damage import allow
from culicast.wnv.granules.names import spelled

MODIS_RADIUS = 6371007.181
MODIS_TILE = MODIS_RADIUS * np.pi / 18
_SAME_PLACE = 1e-3  # of a pixel
_PIXELS_PER_BYTE = 100  # measured values take about a byte each, however they are packed


@dataclass(frozen=True)
class Field:
    stored: NDArray[Any]  # north up
    grid: Grid
    written_as: tuple[CRS | str, Affine]  # the file's own CRS and transform, to the last digit
    nodata: float | None = None
    masked: NDArray[np.bool_] | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    bands: int = 1  # in its file
    filled: bool = False  # written by `culicast wnv gapfill`


def matching(names: Iterable[str | None], pattern: str) -> list[str]:
    return [name for name in names if name and re.fullmatch(pattern, spelled(name))]


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{height:,} x {width:,} pixels are more than the limit of {MAX_PIXELS:,}; "
            "crop it to the region, or make it coarser"
        )


def admit(path: Path, pixels: int, per_byte: int = _PIXELS_PER_BYTE) -> None:
    """Make room to read a file, unless it is far too small for the grid that it declares."""
    size = path.stat().st_size
    if pixels > max(SPARSE_PIXELS, per_byte * size):
        raise InputError(
            f"it declares {pixels:,} pixels in {size:,} bytes, so it is corrupt or all but empty; "
            "crop it to the region, or remove it"
        )
    allow(min(pixels, MAX_PIXELS))


def north_up(values: NDArray[Any], transform: Affine) -> NDArray[Any]:
    """Its own inverse."""
    return values[:: 1 if transform.e < 0 else -1, :: 1 if transform.a > 0 else -1]


def place(crs: CRS | str | None, transform: Affine, height: int, width: int) -> Grid:
    """The north-up grid of a file, the same for all files that differ only by rounding."""
    t = transform
    if t.is_identity or t.is_degenerate or not np.isfinite(t[:6]).all():
        raise InputError("it has no georeferencing; export it as a GeoTIFF with its corners inside")
    if max(abs(t.b * height / t.a), abs(t.d * width / t.e)) > _SAME_PLACE if t.a and t.e else True:
        raise InputError("its grid is rotated; make it north up, as gdalwarp does")
    name, kind = _identify(crs if isinstance(crs, str) else crs.to_wkt() if crs else "")
    across, down = abs(t.a), abs(t.e)
    west, north = min(t.c, t.c + t.a * width), max(t.f, t.f + t.e * height)
    centres = west + across / 2, west + across * (width - 0.5)
    like_degrees = (
        centres[0] >= -180.001
        and centres[1] <= 360.001
        and north - down / 2 <= 90.001
        and north - down * (height - 0.5) >= -90.001
    )
    if like_degrees != (kind == "degrees") and (kind == "degrees" or across < 1):
        said, seen = ("degrees", "metres") if kind == "degrees" else ("metres", "degrees")
        raise InputError(
            f"its CRS is in {said}, but its corner ({west:.8g}, {north:.8g}) looks like {seen}; "
            "assign the right CRS, as gdal_translate -a_srs does"
        )
    # Earth Engine labels MODIS's sphere as an ellipsoid, which would move Italy by 20 km.
    if kind == "sinusoidal" and np.isclose(MODIS_TILE / across, (1200, 2400, 4800)).any():
        name = SINUSOIDAL
    if span := MODIS_TILE if name == SINUSOIDAL else 1.0 if kind == "degrees" else None:
        across, west = _snapped(across, west, width, span)
        down, north = _snapped(down, north, height, span)
    return Grid(name, Affine(across, 0, west, 0, -down, north), height, width)


@lru_cache(maxsize=64)
def _identify(text: str) -> tuple[str, str]:
    """A CRS's usual name, and its kind. Looking up a code takes longer than reading an image."""
    crs = CRS.from_user_input(text) if text else None
    if not crs or not (crs.is_geographic or crs.is_projected):
        raise InputError("it has no CRS; assign one, as gdal_translate -a_srs EPSG:4326 does")
    terms = crs.to_dict()
    if terms.get("proj") == "sinu" and not any(terms.get(key) for key in ("lon_0", "x_0", "y_0")):
        on_sphere = abs(terms.get("R", 0) - MODIS_RADIUS) < 1
        return SINUSOIDAL if on_sphere else text, "sinusoidal"
    code = crs.to_epsg(confidence_threshold=90)
    return f"EPSG:{code}" if code else text, "degrees" if crs.is_geographic else "metres"


def _snapped(size: float, edge: float, pixels: int, span: float) -> tuple[float, float]:
    """Undo the rounding of pixels that divide `span`, and of an edge on their lattice."""
    per_span = max(round(span / size), 1)
    exact = span / per_span
    if abs(exact - size) * pixels > _SAME_PLACE * size:
        return size, edge
    nearest = round(2 * edge / exact) * span / (2 * per_span)
    return exact, nearest if abs(nearest - edge) < _SAME_PLACE * size else edge
