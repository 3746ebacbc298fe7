import json
import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.special import logit

from culicast.core.drift import measure_drift
from culicast.core.language import Message
from culicast.core.model import Outlook, in_turn
from culicast.wnv.area import bulletin, report
from culicast.wnv.area.backtest import train
from culicast.wnv.area.forecast import forecast_rows
from culicast.wnv.area.prepare import prepare
from culicast.wnv.area.scorer import Scorer
from helpers import QUICK, read_inputs

AS_OF = date(2023, 8, 7)
PARAMS = QUICK.model_copy(update={"weather_shares": (0.5,)})


@pytest.fixture(scope="module")
def trained(generated):
    return train(prepare(read_inputs(generated), PARAMS, date(2022, 12, 31)), PARAMS, in_turn)


@pytest.fixture
def publish(trained, tmp_path):
    def publish(inputs, params=PARAMS, **changes):
        tables = prepare(inputs, params, AS_OF)
        rows = forecast_rows(tables, params, AS_OF)
        rows = rows.join(Scorer(trained.weights)(rows))
        drift = measure_drift(trained.training, rows, trained.features)
        metrics = report.evaluate(trained.predictions, trained.details).metrics
        unused = dict.fromkeys(("details", "weights", "score", "cache", "spread"))
        known = AS_OF, rows, drift, [], 7, trained.data_through, metrics, []
        outlook = Outlook(*known, companions={}, **unused)
        products = bulletin.publish(tables, params, replace(outlook, **changes), tmp_path)
        table = pd.read_csv(products.files["bulletin"], index_col="area")
        return table, products.files["report"].read_text(), " ".join(products.notes)

    return publish


def test_the_page_says_what_a_reader_needs_and_fetches_nothing(publish, inputs):
    table, page, notes = publish(inputs)
    assert table["probability"].is_monotonic_decreasing
    assert table["weather_used"].all()
    assert "detections alone" not in notes
    for fact in ("13 August 2023 to 28 August 2023", "version 7", "(5 days old)", "Brier score"):
        assert fact in page
    assert page.count("<path ") == 30
    assert not re.search(r"https?://|<script|<link", page)


def test_an_area_that_has_just_turned_is_shown_and_leaves_the_watch_list(publish, inputs):
    before, *_ = publish(inputs)
    first = before.query("status == 'not yet positive'").index[0]
    news = pd.DataFrame({"date": [pd.Timestamp("2023-08-05")], "host": "equid", "count": 2})
    inputs["detections"] = pd.concat([inputs["detections"], news.assign(area=first)])
    after, page, _ = publish(inputs)
    assert after.loc[first, ["status", "reported_since"]].tolist() == ["newly positive", 2]
    assert after["probability"].equals(before["probability"])
    watch_list, since = page.split("Past skill")[0].split("Reported since")
    assert f">{after['name'][first]}</td>" not in watch_list
    assert f"<b>{after['name'][first]}</b>: equid 2" in since


def test_an_unsurveilled_area_is_unknown_never_low(publish, inputs, tmp_path):
    table, page, _ = publish(inputs, PARAMS.model_copy(update={"unsurveilled": ("G03",)}))
    assert table.loc["G03", ["probability", "baseline"]].isna().all()
    assert 'fill="url(#unknown)"><title>Generated 3: unknown' in page
    last = json.loads((tmp_path / "bulletin.geojson").read_text())["features"][-1]["properties"]
    assert (last["area"], last["probability"], last["status"]) == ("G03", None, "unsurveilled")


def test_stale_weather_is_as_good_as_none(publish, inputs):
    weather = inputs.pop("weather")
    none, _, notes = publish(inputs)
    assert "no weather data, so this forecast comes from detections alone" in notes
    stale, _, notes = publish(inputs | {"weather": weather[weather["date"] < "2023-07-01"]})
    assert "stale (temperature ends on 28 June 2023)" in notes
    assert stale["probability"].equals(none["probability"])
    renamed = weather.rename(columns={"temperature": "t2m"})
    assert "lack temperature" in publish(inputs | {"weather": renamed})[2]
    partly, _, notes = publish(inputs | {"weather": weather[weather["area"] != "G05"]})
    assert "stale for Generated 5, so" in notes
    assert (partly["probability"] == none["probability"][partly.index]).sum() == 1


def test_silence_and_drift_are_announced(publish, inputs):
    detections, weather = inputs["detections"], inputs["weather"].copy()
    dead = inputs | {"detections": detections[detections["date"] < "2023"]}
    assert "Reports have stopped" in publish(dead)[2]
    weather.loc[weather["date"] > "2023", "temperature"] *= 1.8  # as if in other units
    assert re.search(r"unlike.*\(.*weather", publish(inputs | {"weather": weather})[2])


def pages_in(folder):
    texts = ((folder / f"bulletin{each}.html").read_text() for each in ("", ".it", ".pt"))
    return [BeautifulSoup(text, "html.parser") for text in texts]


def test_names_stay_text(publish, inputs, tmp_path):
    odd = "<script>{day} 1.5%s & weather</script>"
    inputs["areas"].loc[[1, 2], "name"] = [odd, "=1+1"]
    table, *_ = publish(inputs, untrained_groups=["G01"])
    for page in pages_in(tmp_path):
        assert not page.script
        assert odd in page.select_one(".notes").text
        assert odd in page.select("table")[-1].text
    assert table["name"]["G02"] == "'=1+1"


def test_translations_say_the_same_and_that_a_model_made_them(publish, inputs, tmp_path):
    notice = Message("There is nothing from {model}, which failed.", model="wnv-map")
    table, *_ = publish(inputs, notes=[notice])
    english, italian, portuguese = pages = pages_in(tmp_path)
    assert [page.html["lang"] for page in pages] == ["en-GB", "it", "pt-BR"]
    assert italian.h1.text.endswith("previsione dal 13 agosto 2023 al 28 agosto 2023")
    assert "Não há resultados de wnv-map" in portuguese.text
    assert not english.select("#translated")
    assert "modello linguistico" in italian.select_one("#translated").text
    assert "modelo de linguagem" in portuguese.select_one("#translated").text
    for page in pages:
        assert page.select("td.number") == english.select("td.number")
        assert len({link["href"] for link in page.select("nav a")}) == 2
        assert all((tmp_path / link["href"]).exists() for link in page.select("a"))
        assert not page.select(".banner")
    for page in (italian, portuguese):
        assert not re.search(r"\b(the|of|season|August|weather)\b", page.body.text)
    assert "not yet positive" in set(table["status"])  # programs read these


@pytest.mark.parametrize(
    ("kind", "marks"),
    [("late", "LATE,IN RITARDO,COM ATRASO"), ("replay", "REPLAY,SIMULAZIONE,SIMULAÇÃO")],
)
def test_a_late_forecast_and_a_replay_open_with_a_banner(publish, inputs, tmp_path, kind, marks):
    publish(inputs, **{kind: True})
    for page, mark in zip(pages_in(tmp_path), marks.split(","), strict=True):
        assert page.h1.find_previous(class_="banner").b.text == mark
        assert f'content: "{mark}"' in page.style.text  # at the top of each printed sheet
        assert page.title.text.startswith(mark) == (kind == "replay")


def test_chances_are_by_name_and_no_name_hides_another(publish, inputs, tmp_path):
    inputs["areas"].loc[[1, 2, 4], "name"] = ["Twin", "Twin", "=1+1"]
    table, *_ = publish(inputs, PARAMS.model_copy(update={"unsurveilled": ("G03",)}))
    chances = bulletin.chances(tmp_path)
    assert len(chances) == 29
    for name, area in {"Twin (G01)": "G01", "Twin (G02)": "G02", "=1+1": "G04"}.items():
        assert chances[name] == pytest.approx(table["probability"][area])


def test_drivers_add_up_to_the_chance(trained):
    scored = Scorer(trained.weights)(trained.training)
    rest = logit(scored["probability"]) - scored.filter(like="driver_").sum(axis=1)
    assert np.ptp(rest) < 1e-4


def test_the_report_says_when_a_model_only_ties(trained):
    tied = trained.predictions.assign(prediction=trained.predictions["baseline"])
    assert "The model only ties its baseline" in report.evaluate(tied, trained.details).page
