"""Against a local server whose replies are synthetic, in the service's documented shape."""

import json
import math
from datetime import date
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

from culicast.core.errors import InputError, UnreachableError
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.ingestion import add_input, read_input, stored
from culicast.lifecycle.inputs.origins import Origin
from culicast.sources import open_meteo, quota
from culicast.sources.open_meteo import fetch_weather
from helpers import web_server

SINCE, TODAY = date(2021, 1, 1), date(2023, 7, 28)


@pytest.fixture
def service(monkeypatch):
    state = SimpleNamespace(queries=[], calls=[], now=1e9, published="2100", trouble={})

    def respond(path, _):
        query = dict(parse_qsl(urlsplit(path).query))
        state.queries.append(query)
        if len(state.queries) in state.trouble:
            return state.trouble[len(state.queries)]
        days = pd.date_range(query["start_date"], query["end_date"]).strftime("%Y-%m-%d")
        answers = [
            {
                "daily": {
                    "time": list(days),
                    "temperature_2m_mean": [
                        float(lat) if day <= state.published else None for day in days
                    ],
                    "precipitation_sum": [int(day[-2:]) for day in days],
                }
            }
            for lat in query["latitude"].split(",")
        ]
        state.calls.append((state.now, len(answers) * math.ceil(len(days) / 14)))
        return 200, json.dumps(answers if len(answers) > 1 else answers[0]).encode()

    def sleep(seconds):
        state.now += seconds

    clock = SimpleNamespace(time=lambda: state.now, sleep=sleep)
    monkeypatch.setattr(quota, "time", clock)
    monkeypatch.setattr(open_meteo, "time", clock)
    with web_server(respond) as address:
        monkeypatch.setenv("CULICAST_OPEN_METEO_URL", address)
        yield state


def test_each_area_gets_its_own_daily_series(service, inputs, tmp_path):
    areas = inputs["areas"].head(12)  # one request has a single place, and so another reply shape
    table, notes = fetch_weather(areas, SINCE, TODAY, tmp_path)
    assert notes == []
    assert table.groupby("area").size().eq(len(pd.date_range(SINCE, "2023-07-23"))).all()
    latitudes = [shape.centroid.y for shape in areas.geometry]
    assert table.groupby("area")["temperature"].mean().tolist() == pytest.approx(
        latitudes, abs=0.01
    )
    assert table["precipitation"].eq(table["date"].dt.day).all()
    assert (table["reported"] - table["date"]).dt.days.eq(5).all()
    assert {query["models"] for query in service.queries} == {"era5_seamless"}


def test_a_long_fetch_keeps_within_the_quota_and_resumes(service, inputs, tmp_path):
    since, attempts = date(2009, 1, 1), []
    while not attempts or attempts[-1][1]:
        attempts.append(fetch_weather(inputs["areas"], since, TODAY, tmp_path))
        service.now += 6 * 3600
    assert "quota is used up" in attempts[0][1][0]
    assert attempts[0][0]["date"].max() == pd.Timestamp("2023-07-23")  # the newest came first
    assert len(attempts[-1][0]) == 30 * len(pd.date_range(since, "2023-07-23"))
    assert len({json.dumps(query) for query in service.queries}) == len(service.queries)
    for span, allowed in ((60, 600), (3600, 5000), (86400, 10000)):
        for start, _ in service.calls:
            assert sum(n for at, n in service.calls if start <= at < start + span) <= allowed


def test_only_new_and_unpublished_days_are_asked_for_again(service, inputs, tmp_path):
    areas, service.published = inputs["areas"].head(2), "2023-07-20"
    fetch_weather(areas, SINCE, TODAY, tmp_path)
    service.queries.clear()
    service.published = "2100"
    table, _ = fetch_weather(areas, SINCE, date(2023, 7, 30), tmp_path)
    assert [(q["start_date"], q["end_date"]) for q in service.queries] == [
        ("2023-07-21", "2023-07-25")
    ]
    assert table["temperature"].notna().all()


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((400, b'{"error": true, "reason": "Bad latitude"}'), InputError, "Bad latitude"),
        ((503, b""), UnreachableError, "503"),
        ((200, b'[{"daily": {"ti'), UnreachableError, "cannot be read"),
    ],
)
def test_a_failure_loses_nothing_fetched(service, inputs, tmp_path, reply, error, message):
    service.trouble = {2: reply}
    with pytest.raises(error, match=message):
        fetch_weather(inputs["areas"].head(2), SINCE, TODAY, tmp_path)
    fetch_weather(inputs["areas"].head(2), SINCE, TODAY, tmp_path)
    years = [query["start_date"][:4] for query in service.queries]
    assert years == ["2023", "2022", "2022", "2021"]


def test_the_services_own_refusal_ends_the_fetch(service, inputs, tmp_path):
    service.trouble = {2: (429, b"")}
    table, notes = fetch_weather(inputs["areas"].head(2), SINCE, TODAY, tmp_path)
    assert (set(table["date"].dt.year), len(notes), len(service.queries)) == ({2023}, 1, 2)


def test_a_new_region_needs_only_polygons_and_detections(service, generated, tmp_path, monkeypatch):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "very-secret")
    workspace = create(tmp_path)
    for name in ("areas", "detections"):
        add_input(workspace, name, Origin(location=str(generated[name])))
    add_input(workspace, "weather", Origin(location="open-meteo"))
    assert stored(workspace, "weather")["date"].min() == pd.Timestamp("2017-01-01")
    assert {query["apikey"] for query in service.queries} == {"very-secret"}
    asked = len(service.queries)
    again = read_input(workspace, "weather", stored(workspace, "areas"))
    assert (len(again.table), len(service.queries)) == (len(stored(workspace, "weather")), asked)
    assert not any(b"very-secret" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
