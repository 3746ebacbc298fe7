"""Rows ready to be learned from, with each variable's levels or knots taken from them alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from culicast.containers import scorer
from culicast.containers.mifs import MifsU
from culicast.core.metrics import Floats

Coding = dict[str, list[Any]]

_KNOTS = 64
_MOST_LEVELS = 1000


def coding_of(values: pd.Series, knots: int = _KNOTS) -> Coding:
    if isinstance(values.dtype, pd.CategoricalDtype):
        counts = values.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        return {"levels": counts[counts > 0].index[:_MOST_LEVELS].tolist() or [""]}
    known = values.dropna() if values.notna().any() else [0.0]
    quantiles = np.quantile(known, np.linspace(0, 1, knots), method="inverted_cdf")
    return {"knots": np.unique(quantiles).tolist()}


def size_of(coding: Coding) -> int:
    (listed,) = coding.values()
    return len(listed)


@dataclass(frozen=True)
class Coded:
    codings: dict[str, Coding]
    places: dict[str, Floats]
    truth: Floats
    weight: Floats

    @classmethod
    def of(cls, values: pd.DataFrame, truth: pd.Series, weight: pd.Series) -> Self:
        codings = {str(name): coding_of(column) for name, column in values.items()}
        places = {name: scorer.positions(values[name], each) for name, each in codings.items()}
        return cls(codings, places, truth.to_numpy(float), weight.to_numpy(float))

    @property
    def prevalence(self) -> float:
        """Never 0 or 1."""
        return float((self.truth @ self.weight + 0.5) / (self.weight.sum() + 1))

    def ranking(self, most: int) -> dict[str, float]:
        """The best variables by MIFS-U, in order, each with the criterion when it was picked."""
        names = list(self.codings)
        columns = [
            np.where(self.places[name] > size_of(coding), np.nan, self.places[name])
            for name, coding in self.codings.items()
        ]
        discrete = np.array(["levels" in coding for coding in self.codings.values()])
        selector = MifsU(min(most, len(names)), discrete_features=discrete)
        selector.fit(np.column_stack(columns), self.truth, sample_weight=self.weight)
        picks = zip(selector.order_[:most], selector.scores_, strict=False)
        return {names[column]: float(score) for column, score in picks}

    def only(self, names: Sequence[str]) -> "Coded":
        """These variables, with rows that are then equal merged."""
        keys = [*(self.places[name] for name in names), self.truth]
        merged = pd.Series(self.weight).groupby(keys).sum()
        *places, truth = merged.index.to_frame().to_numpy(float).T
        codings = {name: self.codings[name] for name in names}
        return Coded(codings, dict(zip(names, places, strict=True)), truth, merged.to_numpy())

    def balanced(self) -> "Coded":
        """The commoner class is weighed down, as repeats of the rarer would pass for evidence."""
        classes = self.truth.astype(int)
        totals = np.bincount(classes, self.weight)
        return replace(self, weight=self.weight * (totals.min() / totals)[classes])

    def totals(self, name: str, weight: Floats) -> Floats:
        """The weight at each line of a variable's table."""
        lines = np.rint(self.places[name]).astype(int)
        return np.bincount(lines, weight, size_of(self.codings[name]) + 2).astype(float)
