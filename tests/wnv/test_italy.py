"""Skill on the real Italian seasons."""

import pandas as pd
import pytest

from culicast.core.model import in_turn
from culicast.wnv.area.backtest import train
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.prepare import prepare
from culicast.wnv.area.report import evaluate
from culicast.wnv.area.surveillance import Surveillance
from helpers import read_inputs

PARAMS = AreaParams()


@pytest.fixture
def inputs(italy):
    return read_inputs({path.stem: path for path in italy.iterdir()})


@pytest.mark.parametrize("weather", [True, False])
def test_2020_to_2023_beat_the_baseline(inputs, weather):
    if not weather:
        del inputs["weather"]
    trained = train(prepare(inputs, PARAMS), PARAMS, in_turn)
    metrics = evaluate(trained.predictions, trained.details).metrics
    assert list(metrics["seasons"]) == ["2020", "2021", "2022", "2023"]
    assert metrics["baseline_brier"] == pytest.approx(0.0689, abs=0.0003)
    assert metrics["brier"] <= 0.88 * metrics["baseline_brier"]
    assert metrics["average_precision_not_yet_positive"] >= 0.5


def test_the_real_feed_is_never_taken_for_dead(inputs):
    surveillance = Surveillance(prepare(inputs, PARAMS), PARAMS)
    days = pd.date_range("2018-01-01", "2023-12-31").date
    assert not any(surveillance.on(day).silent_since for day in days)
