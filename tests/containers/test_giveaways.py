"""The leak check refuses what the inspection found, and lets strong honest predictors through."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from culicast.containers import scorer
from culicast.containers.giveaways import screen
from culicast.containers.params import ContainerParams
from culicast.core.errors import InputError

ROWS = 1500
RANDOM = np.random.default_rng(0)
DRAW, OTHER_DRAW = RANDOM.random((2, ROWS))
DEPTH = RANDOM.normal(size=ROWS)
WET = RANDOM.random(ROWS) < 0.3
PUPAE = (WET & (DRAW < 0.7)) * RANDOM.geometric(0.2, ROWS)


def screened(pupae, **columns):
    values = pd.DataFrame(columns)
    cells = values.astype("str").add_prefix(scorer.PREFIX)
    for name in values:
        kind = "category" if values[name].dtype in ("str", bool) else "number"
        values[name] = scorer.read(values[name], {"kind": kind})[0]
    rows = cells.assign(pupae=pupae, truth=(pupae > 0) * 1, weight=1.0, fold=cells.index % 3)
    variables = pd.DataFrame({key: list(columns) for key in ("name", "column", "header")})
    return screen(values, rows, variables.assign(kind=""), ContainerParams())


@pytest.mark.parametrize(
    ("pupae", "columns"),
    [
        (expit(7 * DEPTH - 5) > DRAW, {"depth": DEPTH}),  # an AUC of 0.98
        ((DEPTH > 0.5) ^ (DRAW < 0.02), {"deep": DEPTH > 0.5}),
        (RANDOM.poisson(np.exp(2 * DEPTH - 1)), {"depth": DEPTH}),
        ((DEPTH > 1) * RANDOM.integers(2, 5, ROWS), {"shade": (DEPTH + DRAW + 1).round().clip(0)}),
        (PUPAE, {"water": WET, "ph": np.where(WET & (OTHER_DRAW < 0.9), 7 + DEPTH, np.nan)}),
        (PUPAE, {"lid": np.where(WET, "None", "full")}),
        (PUPAE, {"other_pupae": WET}),
    ],
)
def test_a_strong_honest_predictor_gets_only_a_note(pupae, columns):
    (note,) = screened(pupae, **columns)
    assert all(f"{name} (AUC 0." in note for name in columns)


def test_a_kind_is_never_refused():
    assert not screened(PUPAE, kind=np.where(PUPAE, "tyre", "can"))


@pytest.mark.parametrize(
    ("pupae", "columns", "message"),
    [
        (PUPAE, {"z": PUPAE + DEPTH / 3}, "alone it has an AUC of 0.99"),
        (PUPAE * (OTHER_DRAW < 0.02), {"z": PUPAE * (OTHER_DRAW < 0.02)}, "every row's result"),
        (PUPAE, {"z": RANDOM.binomial(PUPAE, 0.5)}, "above 0"),
        (PUPAE, {"z": np.where(OTHER_DRAW < 0.2, PUPAE, np.nan)}, "above 0"),
        (PUPAE, {"z": PUPAE + RANDOM.poisson(0.7, ROWS)}, "follows the count"),
        (PUPAE, {"PupaeSeen": (PUPAE > 0) ^ (OTHER_DRAW < 0.05)}, "named like a finding"),
        (PUPAE, {"z": (PUPAE > 0) & (OTHER_DRAW < 0.85)}, "some of its values"),
        (PUPAE, {"z": np.where(WET, DEPTH, np.nan), "x": DRAW < 0.9}, "where it is filled in"),
    ],
)
def test_what_the_inspection_found_is_refused(pupae, columns, message):
    with pytest.raises(InputError, match=message):
        screened(pupae, **columns)
