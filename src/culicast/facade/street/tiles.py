"""A grid of nearly square tiles, so that each search and each comparison stays local."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from culicast.sources.street.ground import METRES_PER_DEGREE, Box, LonLat, lon_metres

Cell = tuple[int, int]  # row, column


@dataclass(frozen=True)
class Tiles:
    side_m: float

    @property
    def _height(self) -> float:
        return self.side_m / METRES_PER_DEGREE

    def _width(self, row: int) -> float:
        return self.side_m / lon_metres(row * self._height)

    def cell(self, place: LonLat) -> Cell:
        row = math.floor(place[1] / self._height)
        return row, math.floor(place[0] / self._width(row))

    def box(self, cell: Cell) -> Box:
        row, column = cell
        width, height = self._width(row), self._height
        return Box(column * width, row * height, (column + 1) * width, (row + 1) * height)

    def over(self, box: Box) -> Iterator[Cell]:
        for row in _span(box.south, box.north, self._height):
            for column in _span(box.west, box.east, self._width(row)):
                yield row, column

    def around(self, place: LonLat, metres: float) -> Iterator[Cell]:
        return self.over(Box(*place, *place).widened(metres))


def _span(low: float, high: float, step: float) -> range:
    return range(math.floor(low / step), math.floor(high / step) + 1)
