"""What counts as positive, as negative, and as unknown."""

from datetime import date

import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.core.model import in_turn
from culicast.wnv.area.backtest import train
from culicast.wnv.area.forecast import forecast_rows, outcomes
from culicast.wnv.area.prepare import prepare
from culicast.wnv.area.scorer import Scorer
from culicast.wnv.area.surveillance import Surveillance
from helpers import QUICK


def labels(inputs, params=QUICK, through=None):
    return outcomes(prepare(inputs, params, through), params).set_index(["area", "start"])["truth"]


def with_detections(inputs, *rows):
    table = pd.DataFrame(rows, columns=["date", "area", "count", "result"]).assign(host="bird")
    return inputs | {"detections": table.astype({"date": "datetime64[s]"})}


def without(inputs, start, end="2100"):
    detections = inputs["detections"]
    return inputs | {"detections": detections[~detections["date"].between(start, end)].copy()}


def test_a_label_is_any_positive_dated_in_the_step(inputs):
    found = labels(
        with_detections(
            inputs,
            ("2023-08-12", "G01", 1, True),
            ("2023-08-13", "G02", 3, True),
            ("2023-08-14", "G03", 1, False),
            ("2023-08-14", "G04", 0, True),
            ("2023-08-30", "G05", 1, True),
        )
    )
    assert found[found == 1].index.tolist() == [("G01", "2023-07-28"), ("G02", "2023-08-13")]
    # The step of the last detection has not ended, as far as the data say.
    assert found.index.get_level_values("start").max() == "2023-08-13"


def test_complete_through_makes_the_rest_negative(inputs):
    inputs = with_detections(inputs, ("2023-08-30", "G05", 1, True))
    inputs["detections"].attrs["complete_through"] = "2023-12-31"
    assert (len(labels(inputs)), labels(inputs).sum()) == (30 * 12, 1)
    assert len(labels(inputs, through=date(2023, 9, 13))) == 30 * 7


def test_the_baseline_is_area_rate_times_shape_over_overall_rate(inputs):
    past = labels(inputs).reset_index().query("start < '2023'")
    step = pd.to_datetime(past["start"]).dt.day_of_year == 225
    expected = past.groupby("area")["truth"].mean() * past["truth"][step].mean()
    rows = forecast_rows(prepare(inputs, QUICK), QUICK, date(2023, 8, 7))
    assert rows["baseline"].tolist() == pytest.approx(
        (expected / past["truth"].mean()).clip(upper=1).tolist(), abs=0.02
    )


def test_a_season_missing_from_the_file_is_unknown(inputs):
    starts = labels(without(inputs, "2021", "2022")).index.get_level_values("start")
    assert sorted(set(starts.str[:4])) == ["2019", "2020", "2022", "2023", "2024"]


def test_a_dead_feed_is_not_a_quiet_season(inputs):
    as_of, dead = date(2023, 8, 23), without(inputs, "2023")
    score = Scorer(train(prepare(dead, QUICK), QUICK, in_turn).weights)

    def forecast():
        tables = prepare(dead, QUICK, as_of)
        rows = forecast_rows(tables, QUICK, as_of)
        share = score(rows)["probability"].sum() / rows["baseline"].sum()
        return Surveillance(tables, QUICK).on(as_of).silent_since, share

    silent_since, share_of_usual = forecast()
    assert silent_since == dead["detections"]["date"].max().date()
    assert 0.8 < share_of_usual < 1.25

    dead["detections"].attrs["complete_through"] = as_of.isoformat()
    silent_since, share_when_quiet = forecast()
    assert silent_since is None
    assert share_when_quiet < 0.75 * share_of_usual


def test_a_feed_that_dies_early_in_a_season_is_noticed(inputs):
    dead = without(inputs, "2024-07-05")
    surveillance = Surveillance(prepare(dead, QUICK), QUICK)
    assert surveillance.on(date(2024, 7, 15)).silent_since is None
    assert surveillance.on(date(2024, 8, 1)).silent_since == date(2024, 7, 3)


def test_winter_and_ordinary_pauses_are_no_silence(inputs):
    surveillance = Surveillance(prepare(inputs, QUICK), QUICK)
    days = pd.date_range("2021-01-01", "2024-07-31", freq="9D").date
    assert not any(surveillance.on(day).silent_since for day in days)


def test_unsurveilled_areas_have_no_labels(inputs):
    marked = QUICK.model_copy(update={"unsurveilled": ("g01",)})
    inputs["areas"]["surveilled"] = pd.array([None, False, *[True] * 28], dtype="boolean")
    areas = set(labels(inputs, marked).index.get_level_values("area"))
    assert set(inputs["areas"]["area"]) - areas == {"G01", "G02"}
    with pytest.raises(InputError, match="unsurveilled names no area: XX"):
        labels(inputs, QUICK.model_copy(update={"unsurveilled": ("XX",)}))


def test_order_and_splitting_of_rows_do_not_matter(inputs):
    detections = inputs["detections"]
    singles = detections.loc[detections.index.repeat(detections["count"])].drop(columns="count")
    other = {name: table.sample(frac=1, random_state=0) for name, table in inputs.items()}
    theirs = prepare(other | {"detections": singles.sample(frac=1, random_state=0)}, QUICK)
    for name, table in prepare(inputs, QUICK).items():
        pd.testing.assert_frame_equal(table, theirs[name])


def test_one_season_is_too_few_to_train(inputs):
    with pytest.raises(InputError, match="at least two seasons"):
        train(prepare(inputs, QUICK, date(2019, 12, 31)), QUICK, in_turn)


def test_a_step_is_unknown_while_its_reports_are_still_arriving(inputs):
    detections = inputs["detections"]
    delays = pd.to_timedelta(detections.index % 30, "D")
    inputs["detections"] = detections.assign(reported=detections["date"] + delays)
    early, final = labels(inputs, through=date(2023, 9, 15)), labels(inputs)
    assert early.index.get_level_values("start").max() == "2023-07-28"
    assert early.equals(final[early.index])


def test_a_mistyped_year_makes_no_seasons(inputs):
    inputs["detections"].attrs["complete_through"] = "2023-12-31"
    expected = labels(inputs)
    stray = inputs["detections"].head(1).assign(date=pd.Timestamp("2002-08-02"))
    inputs["detections"] = pd.concat([inputs["detections"], stray], ignore_index=True)
    assert labels(inputs).equals(expected)
    assert "from before 2019 are left out" in train(prepare(inputs, QUICK), QUICK, in_turn).notes[0]
