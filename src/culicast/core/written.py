"""A grid's cells as arrays, so that a question about them all costs by cells, not by columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from culicast.core.cells import NO_VALUE


@dataclass(frozen=True)
class Written:
    texts: pd.Series  # each distinct text once, without outer spaces
    codes: np.ndarray  # (row, column) -> its place in `texts`

    @classmethod
    def of(cls, grid: pd.DataFrame) -> Self:
        """Parquet's typed columns hold no labels, so each of their values stands as a 0."""
        columns = [
            cells.astype("str")
            if pd.api.types.is_string_dtype(cells.dtype)
            else pd.Series(_GAP_OR_ZERO.take(cells.notna().to_numpy(int)))
            for _, cells in grid.items()
        ]
        codes, texts = pd.factorize(pd.concat(columns, ignore_index=True), use_na_sentinel=False)
        return cls(pd.Series(texts).fillna("").str.strip(), codes.reshape(grid.shape, order="F"))

    def rows(self, which: Any) -> Self:
        return replace(self, codes=self.codes[which])

    def row(self, at: int) -> list[str]:
        return list(self.texts.array.take(self.codes[at]))

    def where(self, is_so: pd.Series) -> np.ndarray:
        """From an answer for each of `texts`, one for each cell."""
        return np.asarray(is_so.to_numpy(bool)[self.codes])

    @cached_property
    def filled(self) -> np.ndarray:
        return self.where(self.texts != "")

    @cached_property
    def valued(self) -> np.ndarray:
        """Filled, and not with a dash or the like."""
        return self.where(~self.texts.str.lower().isin(NO_VALUE))

    @cached_property
    def numeric(self) -> np.ndarray:
        return self.where(self.texts.str.match(r"\W*\d"))


_GAP_OR_ZERO = pd.array(["", "0"], dtype="str")
