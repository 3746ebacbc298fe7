"""Images, and the grids that place them."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from numpy.typing import NDArray

Image = NDArray[np.float32]  # NaN where there is no value
Bounds = tuple[float, float, float, float]  # west, south, east, north
MAX_PIXELS = 400_000_000  # Italy at 250 m has 20 million
# Up to this size, an image may be nearly empty. A day of Europe's soil moisture has 28 million.
SPARSE_PIXELS = 32_000_000


@dataclass(frozen=True)
class Grid:
    """North up, with no rotation."""

    crs: str  # anything that PROJ reads
    transform: Affine  # from the column and row of a pixel's top left corner
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def bounds(self) -> Bounds:
        t = self.transform
        return t.c, t.f + t.e * self.height, t.c + t.a * self.width, t.f

    def centres(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The x and the y of every pixel."""
        t, columns, rows = self.transform, np.arange(self.width), np.arange(self.height)
        x, y = np.meshgrid(t.c + t.a * (columns + 0.5), t.f + t.e * (rows + 0.5))
        return x, y

    def part(self, row: int, column: int, height: int, width: int) -> "Grid":
        """On the same lattice. It may reach beyond this grid."""
        return Grid(self.crs, self.transform @ Affine.translation(column, row), height, width)


@dataclass(frozen=True)
class Raster:
    values: Image
    grid: Grid
