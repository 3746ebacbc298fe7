"""Layers that do not change, from tiles of any size to one mosaic in degrees."""

import filecmp
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.warp import reproject, transform_bounds
from rasterio.windows import Window

from culicast.core.errors import InputError, some
from culicast.core.rasters import MAX_PIXELS, Bounds, Grid, Image, Raster
from culicast.sources.granule import BUILT_UP, ELEVATION, LAND_COVER, Granule
from culicast.wnv.granules import legends
from culicast.wnv.granules.containers import opened_band
from culicast.wnv.granules.damage import isolated, naming
from culicast.wnv.granules.fields import Field, admit, check_size, place
from culicast.wnv.granules.gdal import has_mask, unit_of
from culicast.wnv.granules.names import CORINE, IMPERVIOUSNESS, WORLDCOVER, spelled
from culicast.wnv.granules.products import Encoding
from culicast.wnv.granules.units import USUAL_FILLS, check_fills, decode

DEGREES = "EPSG:4326"
FINEST = 1 / 480
_METRES_PER_DEGREE = 111_320
_PIECE = 2048  # the side of what is read at once, in the file's pixels
_SAMPLES = 6  # an overview will do if it has this many pixels along each side of ours
_CACHE_BYTES = 64 << 20
_PIXELS_PER_BYTE = 2_000  # a tile of open sea packs to about 1,000
_FEET, _METRES_PER_FOOT = r"(us_)?(survey_)?(ft|foot|feet)(_us)?|piedi|pies|p_?e?s", 0.3048
_FIELDS = {
    ELEVATION: "elevation|dem|height|z",
    BUILT_UP: "built_?up|impervious.*",
    LAND_COVER: "land_?cover|map",
}
_IMPERVIOUSNESS_FLAGS = (254, 255)


def read_static(files: Sequence[tuple[Granule, Path]], layer: str, bounds: Bounds) -> Raster:
    """Mean metres, the mean share built up or the commonest class; NaN where no file covers."""
    extents = []
    # The first file to cover a pixel keeps it, and a map of sealing beats a class of land cover.
    for granule, path in sorted(files, key=lambda file: file[0].product == WORLDCOVER):
        extents.append((granule, path, *isolated(granule.name, _placed, path, layer)))
    touching = [extent for extent in extents if _overlap(extent[3], bounds)]
    if not touching:
        lying = some((f"{file.name} covers {_told(box)}" for file, *_, box in extents), 3)
        raise InputError(
            f"No file of {layer} touches the areas, which cover {_told(bounds)}: {lying}. "
            "Check its CRS, or add the tiles of this region"
        )
    firsts: dict[tuple[str, Grid], tuple[Granule, Path]] = {}
    for granule, path, grid, _ in touching:
        first, its_path = firsts.setdefault((granule.product, grid), (granule, path))
        if first is not granule and not filecmp.cmp(path, its_path, shallow=False):
            raise InputError(
                f"{first.name} and {granule.name} both give {layer} for the same place; move one "
                "out of the folder"
            )
    target = _mosaic_grid(min((grid for _, _, grid, _ in touching), key=_degrees), bounds)
    mosaic = np.full(target.shape, np.nan, np.float32)
    for granule, path, grid, extent in touching:
        window = _window(target.transform, target.shape, extent)
        part = mosaic[window.toslices()]
        under = Raster(part, target.part(window.row_off, window.col_off, *part.shape))
        part[:] = isolated(granule.name, _painted, path, layer, granule.product, grid, under)
    return Raster(mosaic, target)


def _placed(path: Path, layer: str) -> tuple[Grid, Bounds]:
    with opened_band(path, _FIELDS[layer]) as (dataset, _):
        grid = place(dataset.crs, dataset.transform, *dataset.shape)
    return grid, transform_bounds(grid.crs, DEGREES, *grid.bounds)


def _painted(path: Path, layer: str, product: str, grid: Grid, under: Raster) -> Image:
    """A part of the mosaic, with this file's values where it had none."""
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        opened_band(path, _FIELDS[layer]) as (dataset, band),
    ):
        _Tile(path, dataset, band, grid, under.grid).paint(under.values, product, layer)
    return under.values


class _Tile:
    """An open file, read a piece at a time."""

    def __init__(
        self, path: Path, dataset: DatasetReader, band: int, grid: Grid, target: Grid
    ) -> None:
        self.path, self.dataset, self.band = path, dataset, band
        self.grid, self.target = grid, target

    def paint(self, mosaic: Image, product: str, layer: str) -> None:
        target = self.target
        convert = self._converter(product, layer)
        finer = _degrees(target) / _degrees(self.grid)
        overviews = self.dataset.overviews(self.band)
        step = max((factor for factor in overviews if factor * _SAMPLES <= finer), default=1)
        side = min(max(int(_PIECE * step / finer), 1), _PIECE)
        for piece in _pieces(Window(0, 0, target.width, target.height), side):
            painted = mosaic[piece.toslices()]
            at = target.transform @ Affine.translation(piece.col_off, piece.row_off)
            window = self._under(Grid(DEGREES, at, *painted.shape), step)
            if not (window.width and window.height and np.isnan(painted).any()):
                continue
            values = convert(self._read(window, step))
            stretch = Affine.scale(window.width / values.shape[1], window.height / len(values))
            corner = Affine.translation(window.col_off, window.row_off)
            warped = np.full(painted.shape, np.nan, np.float32)
            reproject(
                *(values, warped),
                src_transform=self.dataset.transform @ corner @ stretch,
                src_crs=self.grid.crs,
                src_nodata=np.nan,
                dst_transform=at,
                dst_crs=DEGREES,
                dst_nodata=np.nan,
                resampling=Resampling.mode if layer == LAND_COVER else Resampling.average,
            )
            np.copyto(painted, warped, where=np.isnan(painted))

    def _under(self, part: Grid, step: int = 1) -> Window:
        box = transform_bounds(DEGREES, self.grid.crs, *part.bounds)
        return _window(self.dataset.transform, self.grid.shape, box, step)

    def _read(self, window: Window, step: int = 1) -> Image:
        dataset, band = self.dataset, self.band
        admit(self.path, dataset.height * dataset.width, _PIXELS_PER_BYTE)
        shape = math.ceil(window.height / step), math.ceil(window.width / step)
        part = {"window": window, "out_shape": shape}
        masked = dataset.read_masks(band, **part) == 0 if has_mask(dataset, band) else None
        stored, nodata = dataset.read(band, **part), dataset.nodatavals[band - 1]
        field = Field(stored, self.grid, (dataset.crs, dataset.transform), nodata, masked)
        scale, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
        encoding = Encoding("", scale, offset, fills=(*USUAL_FILLS, -999))
        values = decode(field, encoding)
        check_fills(field, values, encoding)
        return values

    def _all_values(self) -> Iterator[Image]:
        """Of a continent's file, only those around the areas."""
        height, width = self.grid.shape
        whole = Window(0, 0, width, height)
        for piece in _pieces(
            whole if height * width <= MAX_PIXELS else self._under(self.target), _PIECE
        ):
            values = self._read(piece)
            yield values[~np.isnan(values)]

    def _converter(self, product: str, layer: str) -> Callable[[Image], Image]:
        if layer == ELEVATION:
            in_feet = re.fullmatch(_FEET, spelled(unit_of(self.dataset, self.band)))
            return lambda heights: heights * np.float32(_METRES_PER_FOOT if in_feet else 1)
        if product == WORLDCOVER and layer == BUILT_UP:
            codes = legends.WORLDCOVER_CODES
            return _recoder({code: code == legends.WORLDCOVER_BUILT_UP for code in codes})
        if layer == BUILT_UP:
            full = 100 if product == IMPERVIOUSNESS else self._fully_built_up()
            return lambda built: np.where(built <= 100, built / full, np.nan)
        if product == WORLDCOVER:
            return _recoder(legends.WORLDCOVER_CODES)
        if product == CORINE:
            return _recoder(legends.CORINE_CODES | legends.CORINE_INDICES)
        seen: set[float] = set()
        for values in self._all_values():
            seen.update(np.unique(values)[:1000].tolist())
            if len(seen) >= 1000:  # no legend is that long
                break
        return _recoder(legends.legend_of(seen))

    def _fully_built_up(self) -> int:
        """100 for a file in per cent, and 1 for one of shares."""
        most = 0.0
        for values in self._all_values():
            values = values[~np.isin(values, _IMPERVIOUSNESS_FLAGS)]
            if (wrong := values[(values < 0) | (values > 100)]).size:
                raise InputError(
                    f"{wrong[0]:g} is neither a share nor a per cent; "
                    "save it as one of these, with its no-data value declared"
                )
            most = max(most, values.max(initial=0))
        return 100 if most > 1.001 else 1


def _recoder(legend: legends.Legend) -> Callable[[Image], Image]:
    table = np.full(max(legend) + 2, np.nan, np.float32)  # unknown codes land on its two ends
    table[list(legend)] = list(legend.values())
    return lambda codes: table[np.fmin(np.fmax(codes, 0), len(table) - 1).astype(np.int16)]


def _degrees(grid: Grid) -> float:
    """About a pixel's height."""
    in_degrees = rasterio.CRS.from_user_input(grid.crs).is_geographic
    return -grid.transform.e / (1 if in_degrees else _METRES_PER_DEGREE)


def _mosaic_grid(finest: Grid, bounds: Bounds) -> Grid:
    size = max(_degrees(finest), FINEST)
    # A file that is coarse enough already keeps its pixels, and so its values.
    keeps = finest.crs == DEGREES and min(finest.transform.a, _degrees(finest)) >= FINEST
    lattice = finest.transform if keeps else Affine.scale(size, -size)
    left, top, right, bottom = _pixel_box(lattice, bounds)
    height, width = max(bottom - top, 1), max(right - left, 1)
    with naming("The mosaic over the areas"):
        check_size(height, width)
    return Grid(DEGREES, lattice @ Affine.translation(left, top), height, width)


def _pixel_box(transform: Affine, bounds: Bounds) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the whole pixels that cover the bounds."""
    corners = np.round([~transform @ bounds[:2], ~transform @ bounds[2:]], 6)
    (left, top), (right, bottom) = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
    return int(left), int(top), int(right), int(bottom)


def _window(transform: Affine, shape: tuple[int, int], bounds: Bounds, step: int = 1) -> Window:
    """The part of an image under the bounds, widened to whole pixels of an overview."""
    box = np.array(_pixel_box(transform @ Affine.scale(step), bounds)) * step
    left, top, right, bottom = box.clip(0, shape[::-1] * 2).tolist()
    return Window(left, top, right - left, bottom - top)


def _pieces(window: Window, side: int) -> Iterator[Window]:
    (top, bottom), (left, right) = window.toranges()
    for row in range(top, bottom, side):
        for column in range(left, right, side):
            yield Window(column, row, min(side, right - column), min(side, bottom - row))


def _overlap(one: Bounds, other: Bounds) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _told(bounds: Bounds) -> str:
    return "{0:.2f} to {2:.2f} E, {1:.2f} to {3:.2f} N".format(*bounds)
