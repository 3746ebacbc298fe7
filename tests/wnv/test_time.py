"""Nothing from a forecast's future may reach it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from culicast.core.model import in_turn
from culicast.core.steps import Issue
from culicast.wnv.area.backtest import train
from culicast.wnv.area.features import Features
from culicast.wnv.area.forecast import forecast_rows
from culicast.wnv.area.prepare import prepare
from culicast.wnv.area.scorer import Scorer
from helpers import QUICK, read_inputs


@pytest.fixture(scope="module")
def delayed(generated):
    """Inputs whose rows are reported up to 40 days late, and a few of them a year late."""
    inputs, random = read_inputs(generated), np.random.default_rng(1)
    for name, longest in (("detections", 40), ("weather", 14)):
        table = inputs[name]
        days = random.integers(0, longest, len(table)) + 330 * (random.random(len(table)) < 0.05)
        inputs[name] = table.assign(reported=table["date"] + pd.to_timedelta(days, "D"))
    return inputs


@pytest.fixture(scope="module")
def trained(delayed):
    return train(prepare(delayed, QUICK), QUICK, in_turn)


def with_another_future(inputs, day):
    """Scramble all that was reported after `day`, and add a variable that starts then."""
    random = np.random.default_rng(2)
    detections, weather = inputs["detections"].copy(), inputs["weather"].copy()
    later = detections["reported"] > pd.Timestamp(day)
    detections.loc[later, "area"] = random.choice(inputs["areas"]["area"], later.sum())
    detections.loc[later, "count"] += 50
    later = weather["reported"] > pd.Timestamp(day)
    weather.loc[later, "temperature"] += 30
    weather.loc[later, "rain"] = 1.0
    return inputs | {"detections": detections, "weather": weather}


@settings(max_examples=8)
@given(year=st.integers(2021, 2024), into_season=st.integers(0, 180))
def test_later_data_cannot_change_a_forecast(delayed, trained, year, into_season):
    as_of = (pd.Timestamp(year, 5, 10) + pd.Timedelta(days=into_season)).date()
    honest = forecast_rows(prepare(delayed, QUICK, as_of), QUICK, as_of)
    # Uncut, as a backtest sees the tables.
    tempted = forecast_rows(prepare(with_another_future(delayed, as_of), QUICK), QUICK, as_of)
    pd.testing.assert_frame_equal(tempted[honest.columns], honest, check_exact=True)
    score = Scorer(trained.weights)
    pd.testing.assert_frame_equal(score(tempted), score(honest), check_exact=True)


def test_the_model_sees_nothing_of_the_step_in_which_it_is_run(inputs):
    as_of = date(2023, 8, 25)
    seen = pd.Timestamp(Issue(as_of).last_seen.end)
    cut = inputs | {n: inputs[n][inputs[n]["date"] <= seen] for n in ("detections", "weather")}
    assert inputs["detections"]["date"].between(seen, pd.Timestamp(as_of), "right").any()
    pd.testing.assert_frame_equal(
        forecast_rows(prepare(inputs, QUICK, as_of), QUICK, as_of),
        forecast_rows(prepare(cut, QUICK, as_of), QUICK, as_of),
    )


def test_later_data_cannot_change_a_backtest(delayed, trained):
    day = date(2022, 8, 23)  # the issue day of the step that starts on 29 August
    other = train(prepare(with_another_future(delayed, day), QUICK), QUICK, in_turn)
    columns = ["area", "start", "prediction", "baseline"]
    ours, theirs = (t.predictions[columns].query("start <= '2022-08-29'") for t in (trained, other))
    assert ours["start"].max() == "2022-08-29"
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not trained.predictions[columns].equals(other.predictions[columns])


def test_a_cut_off_hides_everything_later(delayed):
    day = date(2022, 12, 31)
    ours = prepare(delayed, QUICK, day)
    theirs = prepare(with_another_future(delayed, day), QUICK, day)
    for name, table in ours.items():
        pd.testing.assert_frame_equal(table, theirs[name])


def test_a_backtest_is_the_forecast_that_would_have_been_issued(delayed, trained):
    then = train(prepare(delayed, QUICK, date(2023, 5, 19)), QUICK, in_turn)
    as_of = date(2023, 8, 7)
    rows = forecast_rows(prepare(delayed, QUICK, as_of), QUICK, as_of)
    backtest = trained.predictions.query("start == '2023-08-13'")
    assert Scorer(then.weights)(rows)["probability"].tolist() == pytest.approx(
        backtest["prediction"].tolist(), abs=1e-9
    )
    assert rows["baseline"].tolist() == backtest["baseline"].tolist()


def test_a_training_rows_history_does_not_hold_its_own_label(inputs):
    def history(detections):
        features = Features(prepare(inputs | {"detections": detections}, QUICK), QUICK)
        rows = features.training_rows(date(2023, 12, 31)).query("fold == 2021")
        return rows[["baseline", "past_rate", "seasons_positive"]]

    moved = inputs["detections"].copy()
    moved.loc[moved["date"].dt.year == 2021, "area"] = "G01"
    pd.testing.assert_frame_equal(history(inputs["detections"]), history(moved))
