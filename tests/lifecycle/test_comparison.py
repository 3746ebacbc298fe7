"""A source that has lost stored data does not replace them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.containers.model import SURVEY
from culicast.core.areas import AREAS
from culicast.core.errors import InputError, RefusedError
from culicast.core.schema import Spelling
from culicast.core.units import UNITS
from culicast.lifecycle.inputs.comparison import losses
from culicast.lifecycle.inputs.findings import last_checks
from culicast.lifecycle.inputs.ingestion import add_input, read_input, stored
from culicast.lifecycle.inputs.origins import Origin, read_origins, record_origin
from culicast.lifecycle.inputs.rolling import gap_notes
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.storage import save_input
from culicast.wnv.inputs import DETECTIONS, WEATHER
from helpers import read_inputs


@pytest.fixture(scope="module")
def tables(generated):
    return read_inputs(generated)


def refusals(schema, old, new, **spelling):
    found = losses(schema, old, new, None, Spelling(**spelling))
    return "\n".join(loss.problem for loss in found if loss.count > loss.tolerance)


def last_weeks(rows):
    return rows["date"] > rows["date"].max() - pd.Timedelta(days=21)


def newly_positive(rows):
    """The rows of the four areas with the fewest this year."""
    year = rows[rows["date"].dt.year == 2024]
    return rows.index.isin(year.index[year["area"].isin(year["area"].value_counts().index[-4:])])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[~last_weeks(rows)], r"only to 2024-07-\d\d, and \d+ stored ones go"),
        (lambda rows: pd.concat([rows[~last_weeks(rows)], rows.tail(1)]), "in the three weeks to"),
        (lambda rows: rows[rows["date"].dt.year > 2019], r"stored rows, dated 2019-.* to 2019-"),
        (lambda rows: rows[rows["host"] != "equid"], "all rows with the host equid"),
        (lambda rows: rows[~newly_positive(rows)], "all positive rows of 2024 with the area G"),
        (lambda rows: rows.assign(count=rows["count"] * (rows.index % 2)), "stored positive rows"),
        (lambda rows: rows.drop(columns="count"), r"column count \(0 left"),
    ],
)
def test_what_has_vanished_from_detections_is_named(tables, damage, message):
    rows = tables["detections"]
    assert pd.Series([refusals(DETECTIONS, rows, damage(rows))]).str.contains(message).all()


def test_a_lost_result_column_would_turn_every_test_positive(tables):
    rows = tables["detections"]
    assert "column result" in refusals(DETECTIONS, rows.assign(result=rows.index % 3 > 0), rows)


def test_negatives_do_not_hide_the_loss_of_the_latest_positives(tables):
    rows = tables["detections"].assign(result=True)
    rows = pd.concat([rows, *[rows.tail(1).assign(result=False)] * 500], ignore_index=True)
    cut = rows[~(rows["result"] & (rows["date"] == rows["date"].max()))]
    assert "has positive rows only to" in refusals(DETECTIONS, rows, cut)
    assert not refusals(DETECTIONS, rows, rows.assign(count=1.0))


def test_a_survey_may_drop_a_column_but_not_its_labels_or_most_predictors():
    predictors = {f"x{at}": "a" for at in range(8)}
    survey = pd.DataFrame({"pupae": np.arange(100.0) % 3, "larvae": "no", **predictors})
    assert not refusals(SURVEY, survey, survey.drop(columns=["x0", "larvae"]), ignore=("larvae",))
    assert "column x2, x3" in refusals(SURVEY, survey, survey.iloc[:, :4])
    assert "column x1 (0 left" in refusals(SURVEY, survey, survey.assign(x1=None))
    houses = [f"P{at}" for at in range(100)]
    assert not refusals(SURVEY, survey.assign(premise=houses), survey.assign(group=houses))
    assert "column premise" in refusals(SURVEY, survey.assign(premise=houses), survey)
    unlabelled = survey.assign(pupae=survey["pupae"].head(30))
    assert "column pupae (30 left" in refusals(SURVEY, survey, unlabelled)


@given(st.integers(0, 10**6))
def test_growth_order_and_a_few_corrections_pass(tables, seed):
    rows, random = tables["detections"], np.random.default_rng(seed)
    withdrawn, moved, *recounted = random.choice(rows.index, 60, replace=False)
    new = rows.drop(withdrawn).sample(frac=1, random_state=seed)
    new.loc[moved, "area"] = "G01"
    new.loc[recounted, "count"] += 1
    assert refusals(DETECTIONS, rows[~last_weeks(rows)], new) == ""
    assert refusals(DETECTIONS, rows, new) == ""


def test_weather_and_areas_are_compared_too(tables):
    weather, areas = tables["weather"].assign(rain=1.0), tables["areas"]
    assert "with the area G30" in refusals(AREAS, areas, areas.head(29))
    assert "with the area G07" in refusals(WEATHER, weather, weather[weather["area"] != "G07"])
    assert "column rain" in refusals(WEATHER, weather, tables["weather"])
    assert not refusals(WEATHER, weather, tables["weather"], ignore=("Rain",))
    blank = weather.assign(
        rain=weather["rain"].mask(last_weeks(weather) & (weather["area"] == "G02"))
    )
    assert "latest rain in the area G02" in refusals(WEATHER, weather, blank)
    degrees = weather["temperature"]
    assert "another unit" in refusals(WEATHER, weather, weather.assign(temperature=degrees + 273))
    assert not refusals(WEATHER, weather, weather.assign(temperature=degrees + 0.2))
    inches = weather.copy()
    weather.attrs, inches.attrs = {UNITS: {"rain": "mm"}}, {UNITS: {"rain": "in"}}
    assert "other values of rain" in refusals(WEATHER, weather, inches)


@pytest.fixture
def feed(empty, tables, tmp_path):
    """Writes the source of detections that are already stored."""
    path = tmp_path / "feed.csv"
    for name in ("areas", "detections"):
        save_input(empty, name, tables[name])
    record_origin(empty, "detections", Origin(location=str(path)))
    return lambda rows: rows.to_csv(path, index=False) or str(path)


def test_a_cut_export_is_refused_by_the_suite_until_it_is_forced(empty, tables, feed):
    rows = tables["detections"]
    origin = Origin(location=feed(rows[~last_weeks(rows)]))
    with pytest.raises(RefusedError, match=r"(?s)only to 2024-07.*--force"):
        read_input(empty, "detections", tables["areas"])
    check = last_checks(empty)["detections"]
    assert "only to" in " ".join(check["problems"])
    assert "lost latest rows" in (data_docs(empty).parent / check["page"]).read_text()
    assert len(stored(empty, "detections")) == len(rows)

    assert "only to" in " ".join(add_input(empty, "detections", origin, force=True).warnings)
    assert len(stored(empty, "detections")) == (~last_weeks(rows)).sum()
    feed(rows.head(100))  # forcing holds for once
    with pytest.raises(RefusedError):
        read_input(empty, "detections", tables["areas"])


def test_a_rolling_export_keeps_the_history(empty, tables, feed):
    rows = tables["detections"]
    later = rows.tail(2).assign(date=pd.Timestamp("2024-08-30"), result=[True, False])
    recent = pd.concat([rows[last_weeks(rows)].assign(result=True), later])
    assert "no row between" in gap_notes(DETECTIONS, rows, later)[0]
    assert not add_input(empty, "detections", Origin(location=feed(recent), rolling=True)).notes
    whole = stored(empty, "detections")
    assert (len(whole), whole["result"].sum()) == (len(rows) + 2, len(rows) + 1)
    assert read_origins(empty)["detections"].rolling

    for export in (later, later.head(0)):
        feed(export)
        again = read_input(empty, "detections", tables["areas"]).table
        pd.testing.assert_frame_equal(again, whole)
    feed(pd.concat([rows.head(1).assign(result=True), later]))
    with pytest.raises(RefusedError, match="has lost"):
        read_input(empty, "detections", tables["areas"])
    empty.input_file("detections").unlink()
    with pytest.raises(InputError, match="dvc pull"):
        read_input(empty, "detections", tables["areas"])
