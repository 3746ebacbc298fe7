"""Alerts, through Apprise, to a local web hook."""

import json
import threading
from contextlib import suppress
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.lifecycle import alerts
from culicast.lifecycle.alerts.addresses import add_channel, remove_channel
from culicast.lifecycle.alerts.sending import check
from culicast.lifecycle.forecasts import forecasting, ledger
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.inputs import ingestion
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.runs import recorded
from helpers import MODEL

WINTER = datetime(2024, 1, 15, 12, tzinfo=UTC)


@pytest.fixture
def hook():
    state = SimpleNamespace(status=200, taken=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.taken += [message] * (state.status == 200)
            self.send_response(state.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        state.url = f"json://user:hunter2@127.0.0.1:{server.server_port}/hook"
        yield state
        server.shutdown()


def fail_a_run(workspace):
    with suppress(InputError), recorded(workspace, "ingest"):
        raise InputError("detections.csv is empty")


def holding(workspace, day, kind):
    now = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)
    return [alert for alert in check(workspace, now) if alert["kind"] == kind]


def test_an_alert_is_sent_once_and_outlasts_a_channel_that_is_down(empty, hook, caplog):
    add_channel(empty, hook.url)
    fail_a_run(empty)
    hook.status = 500
    assert [alert["delivered"] for alert in check(empty, WINTER)] == [False]
    with recorded(empty, "ingest"):
        hook.status = 200
    assert check(empty, WINTER) == check(empty, WINTER) == []
    (message,) = hook.taken
    assert message["title"].endswith("The run of ingest failed")
    assert "detections.csv is empty" in message["message"]
    assert [alert["delivered"] for alert in alerts.recent(empty)] == [True]
    assert "hunter2" not in caplog.text + (empty.state / "alerts.json").read_text()


def test_a_broken_params_file_or_registry_does_not_silence_a_failed_run(empty, hook, monkeypatch):
    monkeypatch.setenv("CULICAST_ALERT_URLS", hook.url)
    empty.params_file.write_text("promotion: maybe")
    for _ in range(2):
        fail_a_run(empty)
        alerts.send_new(empty)
    assert len(hook.taken) == 1


def test_addresses_are_checked_and_kept_private(empty, hook):
    with pytest.raises(InputError, match="not an address that Apprise knows") as refusal:
        add_channel(empty, "nothing://hunter2")
    name = add_channel(empty, hook.url)
    assert "hunter2" not in str(refusal.value) + name
    assert list(alerts.channels(empty)) == [name]
    assert (empty.state / "secrets" / "alerts").stat().st_mode & 0o077 == 0
    remove_channel(empty, name)
    assert alerts.channels(empty) == {}


def test_failed_validation(empty, tmp_path):
    path = tmp_path / "detections.csv"
    path.write_text("date,area,host,count\n2023-08-01,A,bird,-2\n")
    record_origin(empty, "detections", Origin(location=str(path)))
    with pytest.raises(InputError):
        ingestion.read_input(empty, "detections", None)
    (alert,) = holding(empty, "2024-01-15", "failed validation")
    assert "count must be at least 0" in alert["body"]


def test_a_waiting_challenger_and_a_missed_issue_day(with_challenger, inputs):
    assert [alert["title"] for alert in check(with_challenger, WINTER)] == [
        "wnv-area version 2 waits for promotion"
    ]
    assert holding(with_challenger, "2024-07-05", "missed issue day") == []
    assert len(holding(with_challenger, "2024-07-06", "missed issue day")) == 1
    forecasting.issue(with_challenger, Occasion(MODEL, 1, date(2024, 7, 6), late=True), inputs)
    assert holding(with_challenger, "2024-07-07", "missed issue day") == []
    (missed,) = (each for each in alerts.recent(with_challenger) if "missed" in each["kind"])
    assert "went out at" in missed["body"]


@pytest.mark.parametrize(
    ("day", "stale"),
    [
        ("2024-08-05", []),
        ("2024-09-15", ["detections", "weather"]),
        ("2025-01-15", []),  # no forecast is near
        ("2025-05-10", ["weather"]),  # nothing is ever detected so early
    ],
)
def test_stale_inputs(with_champion, day, stale):
    found = holding(with_champion, day, "stale input")
    assert [alert["title"] for alert in found] == [f"The {name} data are stale" for name in stale]


def test_only_areas_that_were_not_at_high_risk_before_are_named(with_champion, inputs, monkeypatch):
    monkeypatch.setattr(ledger, "now", lambda: "2024-07-21T07:00:00+00:00")
    set_params(with_champion, ["alerts.high_risk=0.3"])
    high = []
    for day in (date(2024, 7, 5), date(2024, 7, 21)):
        issued = forecasting.issue(with_champion, Occasion(MODEL, 1, day), inputs)
        high.append(
            set(pd.read_csv(issued["files"]["bulletin"]).query("probability >= 0.3")["name"])
        )
    bodies = [alert["body"] for alert in holding(with_champion, "2024-07-21", "high risk")]
    assert high[0] & high[1]
    named = [{name for name in high[0] | high[1] if f"{name} (" in body} for body in bodies]
    assert named == [high[0], high[1] - high[0]]
    assert holding(with_champion, "2024-10-01", "high risk") == []


def test_drift(with_champion, inputs):
    everywhere = inputs["areas"][["area"]].assign(date=pd.Timestamp("2024-06-15"), host="bird")
    detections = pd.concat([inputs["detections"], everywhere.assign(count=50)], ignore_index=True)
    flooded = inputs | {"detections": detections.astype({"date": "datetime64[s]"})}
    forecasting.issue(with_champion, Occasion(MODEL, 1, date(2024, 7, 5)), flooded)
    (alert,) = holding(with_champion, "2024-07-05", "drift")
    assert "activity" in alert["body"]


@pytest.mark.parametrize(
    ("changes", "alerted"),
    [
        ({}, True),
        ({"score": 0.1}, False),
        ({"replay": True}, False),
        ({"issued": "2024-12-01T07:00:00+00:00"}, False),
        ({"score": [0.2, 0.2, None]}, False),
    ],
)
def test_live_skill_counts_only_forecasts_that_went_out_in_time(empty, changes, alerted):
    starts = ["2024-06-09", "2024-06-25", "2024-07-11"]
    lines = {"start": starts, "end": starts, "issued": "2024-06-01T07:00:00+00:00", "rows": 30}
    lines |= {"score": 0.2, "baseline": 0.1, "replay": False, "version": 1}
    write_csv(empty.forecasts(MODEL) / "scorecard.csv", pd.DataFrame(lines | changes))
    assert bool(holding(empty, "2024-08-15", "live skill")) == alerted
