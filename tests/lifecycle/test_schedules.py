"""The calendar, the record of runs, taking turns, time limits, and keeping servers running."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from culicast.core.errors import CulicastError, InputError, RefusedError
from culicast.core.steps import Issue
from culicast.lifecycle import programs
from culicast.lifecycle.failures import Failures
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.runs import last_runs, recorded
from culicast.lifecycle.servers import orchestration, schedules, serving, stack
from culicast.lifecycle.servers.supervision import Service
from culicast.lifecycle.servers.turns import turn
from culicast.wnv.area.params import AreaParams

ZONES = st.sampled_from(["UTC", "Europe/Rome", "America/Santiago", "Pacific/Auckland"])
MOMENTS = st.datetimes(datetime(2023, 1, 1), datetime(2033, 1, 1), timezones=st.just(UTC))


@pytest.fixture(autouse=True, scope="module")
def _prefect_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


def prefects_dates(when, zone, start, count):
    """As its server would schedule them."""
    from prefect.server.schemas import schedules as server

    from culicast_flows.deploying import on_clock

    sent = on_clock(when, zone)
    read = getattr(server, type(sent).__name__)(**sent.model_dump())
    return [each.timestamp() for each in asyncio.run(read.get_dates(count, start))]


def add_inputs(workspace):
    for name in ("areas", "detections"):
        record_origin(workspace, name, Origin(location="./unread.csv"))


def states(workspace):
    return {name: run["state"] for name, run in last_runs(workspace).items()}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@given(st.integers(1, 23), st.integers(1, 23), st.integers(1, 13), st.times(), ZONES, MOMENTS)
@example(1, 23, 13, datetime.min.time(), "Pacific/Auckland", datetime(2028, 12, 1, tzinfo=UTC))
@example(
    7, 20, 10, datetime(1, 1, 1, 2, 30).time(), "Europe/Rome", datetime(2024, 1, 1, tzinfo=UTC)
)
def test_prefect_fires_on_the_models_issue_days(one, other, day, at, zone, start):
    params = AreaParams(first_step=min(one, other), last_step=max(one, other), issue_day=day)
    at, start = at.replace(second=0, microsecond=0, fold=0), start.astimezone(ZoneInfo(zone))
    steps = [Issue.scheduled(step, day).as_of for step in params.steps(2001)]
    when = schedules.IssueDays(tuple(sorted(each.timetuple().tm_yday for each in steps)), at)
    expected, today = [], start.date()
    while today.year < start.year + 3:
        today = params.next_issue(today)
        if (moment := datetime.combine(today, at, start.tzinfo)) > start:
            expected.append(moment.timestamp())
        today += timedelta(1)
    assert prefects_dates(when, zone, start + timedelta(microseconds=1), len(expected)) == expected
    assert when.after(start).timestamp() == expected[0]


@given(st.sampled_from(["0 4 * * *", "0 5 * * 1", "0 6 13 * fri", "0 7 */2 * 1"]), ZONES, MOMENTS)
def test_the_next_run_that_is_shown_is_prefects(line, zone, start):
    when, start = schedules.Cron(line), start.astimezone(ZoneInfo(zone)).replace(second=30)
    assert [when.after(start).timestamp()] == prefects_dates(when, zone, start, 1)


@pytest.mark.parametrize("line", ["0 0 4 * * *", "0 4 LW * *", "61 4 * * *", "daily"])
def test_a_cron_line_that_prefect_would_misread_is_refused(empty, line):
    with pytest.raises(InputError, match=r"schedule\.ingest"):
        set_params(empty, [f"schedule.ingest={line}"])


def test_deployments_follow_the_inputs_and_settings(empty):
    assert [each["deployment"] for each in schedules.next_runs(empty)] == ["ingest"]
    add_inputs(empty)
    settings = ["timezone=Asia/Kolkata", "ingest=", "forecast=23:10"]
    set_params(empty, [f"schedule.{each}" for each in settings])
    assert {each["deployment"]: each["when"][11:] for each in schedules.next_runs(empty)} == {
        "retrain-wnv-area": "05:00:00+05:30",
        "forecast": "23:10:00+05:30",
        "catch-up": "01:10:00+05:30",
    }


def test_the_champions_issue_days_hold_until_it_is_replaced(with_champion):
    add_inputs(with_champion)
    set_params(with_champion, ["wnv-area.issue_day=1"])
    (forecast,) = (each for each in schedules.deployments(with_champion) if each.name == "forecast")
    assert forecast.when.days == tuple(range(8 * 16 + 11, 20 * 16, 16))


def test_links_hold_no_secret_and_a_live_up_comes_first(empty, monkeypatch):
    assert serving.links(empty) == {"mlflow": None, "prefect": None}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:secret@127.0.0.1/mlflow")
    monkeypatch.setenv("PREFECT_API_URL", "http://me:secret@127.0.0.1:4200/api/")
    assert serving.links(empty) == {"mlflow": None, "prefect": "http://127.0.0.1:4200"}
    monkeypatch.setenv("CULICAST_MLFLOW_PAGE", "https://localhost/mlflow?key=secret")
    with serving.announced(empty, {"CULICAST_MLFLOW_PAGE": "http://127.0.0.1:1"}):
        assert serving.links(empty)["mlflow"] == "http://127.0.0.1:1"
        (note,) = (empty.state / "secrets").iterdir()
        assert note.stat().st_mode & 0o777 == 0o600
        left = note.read_bytes()
    note.write_bytes(left)  # as after a kill
    assert serving.links(empty)["mlflow"] == "https://localhost/mlflow"


def test_a_killed_run_is_told_from_a_live_one(empty):
    script = (
        "import sys; from culicast.lifecycle import runs, workspace\n"
        "with runs.recorded(workspace.Workspace.at(sys.argv[1]), 'forecast'): input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, empty.root], stdin=subprocess.PIPE) as run:
        until(lambda: states(empty) == {"forecast": "running"})
        run.kill()
    assert states(empty) == {"forecast": "crashed"}
    with recorded(empty, "forecast"):
        with recorded(empty, "forecast"):
            pass
        assert states(empty) == {"forecast": "running"}
    assert states(empty) == {"forecast": "completed"}


def test_of_a_pile_of_late_runs_one_does_the_work(empty):
    due = datetime.now(UTC) - timedelta(days=1)

    def run(_=None):
        with turn(empty, "ingest", due) as needed:
            return needed

    with suppress(OSError), turn(empty, "ingest", due):
        raise OSError  # a failed run has done nobody's work
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(run, range(6))) == 1
    due = datetime.now(UTC)
    assert run()


def test_one_run_waits_behind_a_long_one_and_the_others_leave(empty):
    def run():
        with turn(empty, "retrain", datetime.now(UTC)) as needed:
            return needed

    with ThreadPoolExecutor(3) as pool:
        with turn(empty, "retrain", datetime.now(UTC)):
            later = [pool.submit(run) for _ in range(3)]
            until(lambda: sum(each.done() for each in later) == 2)
        assert sorted(each.result() for each in later) == [False, False, True]


def test_a_run_past_its_limit_is_stopped_with_its_program_and_told_of(empty):
    from culicast_flows.running import running

    set_params(empty, ["schedule.hours.retrain=0.0001"])
    with (
        pytest.raises(CulicastError, match=r"limit of 0.0001 hours.*schedule.hours.retrain"),
        running(empty, "retrain", "retrain wnv-map"),
        Failures().of("wnv-map"),  # it must not go on to the next model
    ):
        programs.call("sleep", ["sleep", "60"], empty.root, {})
    assert "sleep" not in [child.name() for child in psutil.Process().children()]
    with running(empty, "retrain", "retrain wnv-area"):
        pass
    assert states(empty) == {"retrain wnv-area": "completed", "retrain wnv-map": "failed"}
    assert "limit of 0.0001 hours" in (empty.state / "alerts.json").read_text()


SERVER = ["sh", "-c", 'sleep 60 & echo "{\\"pids\\": [$$, $!]}"; wait']


def are_gone(pids):
    with suppress(psutil.NoSuchProcess):
        return all(
            not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie" for pid in pids
        )
    return False


def test_a_server_that_dies_is_started_again_without_its_orphans():
    service = Service("A server", SERVER)
    service.start()
    try:
        first = service.ready()["pids"]
        assert service.revive() is None
        os.kill(first[0], signal.SIGKILL)
        until(service.has_ended)
        second = service.revive()["pids"]
        assert are_gone(first)
        os.kill(second[0], signal.SIGKILL)
        until(service.has_ended)
        assert service.revive() is None  # it pauses before another try
    finally:
        service.stop()
    assert are_gone(second)


def test_a_killed_supervisor_takes_its_servers_with_it():
    script = (
        "import sys; from culicast.lifecycle.servers.supervision import Service\n"
        "service = Service('A server', sys.argv[1:]); service.start()\n"
        "print(service.ready()['pids'], flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", script, *SERVER], **pipes) as supervisor:
        pids = json.loads(supervisor.stdout.readline())
        pids += [child.pid for child in supervisor.children()]
        supervisor.kill()
    until(lambda: are_gone(pids))


def test_up_and_schedule_refuse_before_they_start_anything(empty, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is taken"):
            stack.up(empty, port, print)
        with empty.locked("up", 0), pytest.raises(RefusedError, match="already runs"):
            stack.up(empty, port, print)
        with pytest.raises(InputError, match="Set PREFECT_API_URL"):
            orchestration.deploy(empty, "team")
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        with pytest.raises(InputError, match="--pool 'a/b'"):
            orchestration.deploy(empty, "a/b")
