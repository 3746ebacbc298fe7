"""`culicast up` with its real servers, from start to stop."""

import json
import subprocess
import threading
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.runs import last_runs
from helpers import PROGRAMS, answer, culicast, web_server

pytestmark = pytest.mark.system


def until(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def living(processes, word=""):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != "zombie" and word in " ".join(process.cmdline()):
                found.append(process)
    return found


@pytest.fixture
def source(generated):
    """Areas on the web, which arrive only while the gate is open."""
    asked, gate = threading.Event(), threading.Event()

    def respond(*_):
        asked.set()
        gate.wait()
        return 200, generated["areas"].read_bytes()

    with web_server(respond) as address:
        yield f"{address}/{generated['areas'].name}", asked, gate
        gate.set()


@pytest.fixture
def served(source, tmp_path):
    workspace = create(tmp_path / "città, 100%")
    record_origin(workspace, "areas", Origin(location=source[0]))
    set_params(workspace, ["schedule.ingest=* * * * *", "schedule.timezone=Europe/Rome"])
    command = [PROGRAMS / "culicast", "-C", workspace.root, "up", "--port", "0", "--json"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        try:
            printed = up.stdout.readline()
            while printed and not printed.endswith("\n}\n"):
                printed += up.stdout.readline()
            yield workspace, up, json.loads(printed)
        finally:
            with suppress(psutil.NoSuchProcess):
                up.kill()


def test_up_serves_runs_recovers_and_stops(served, source):
    workspace, up, links = served
    _, asked, gate = source
    login = (links["login"]["user"], links["login"]["password"])

    def prefect(path, **body):
        reply = httpx.post(f"{links['prefect']}/api/{path}", json=body, auth=login, timeout=60)
        return reply.raise_for_status().json()

    def deployments():
        return {each["name"]: each for each in prefect("deployments/filter")}

    def runs(state):
        return prefect("flow_runs/filter", flow_runs={"state": {"name": {"any_": [state]}}})

    with httpx.Client(follow_redirects=True, timeout=60) as browser:
        assert browser.get(links["console"].partition("?")[0]).status_code == 401
        page = browser.get(links["console"]).raise_for_status().text
        assert links["mlflow"] in page
        assert links["prefect"] in page
        for tool, private in (
            ("prefect", "api/admin/version"),
            ("mlflow", "api/2.0/mlflow/registered-models/search"),
        ):
            assert browser.get(f"{links[tool]}/{private}").status_code == 401
            assert browser.get(f"{links[tool]}/{private}", auth=login).status_code == 200
            page = browser.get(links[tool], auth=login).raise_for_status()
            assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    sockets = [each for child in up.children(recursive=True) for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert "already runs" in culicast("-C", workspace.root, "up", status=3).stderr

    # The schedule fires, and stops firing once params.yaml says so.
    until(asked.is_set)
    assert last_runs(workspace)["ingest"]["state"] == "running"
    set_params(workspace, ["schedule.ingest="])
    killed = min(living(up.children(True), "prefect.engine"), key=psutil.Process.create_time)
    killed.kill()
    until(lambda: runs("Crashed"))

    # A server that dies comes back, and a command's run goes to it.
    (server,) = living(up.children(), "culicast_flows.server")
    server.kill()
    gate.set()
    assert answer(workspace.root, "ingest") == [{"input": "areas", "rows": 30}]
    assert any(run["deployment_id"] is None for run in runs("Completed"))
    until(lambda: not deployments()["ingest"]["schedules"])
    until(lambda: last_runs(workspace)["ingest"]["state"] == "completed")

    # A stop ends a run in progress too.
    gate.clear()
    asked.clear()
    prefect(f"deployments/{deployments()['ingest']['id']}/create_flow_run")
    until(asked.is_set)
    started = up.children(recursive=True)
    assert not living(started, login[1])
    up.terminate()
    assert up.wait(60) == 0
    assert up.stdout.read() == ""
    assert living(started) == []
    assert last_runs(workspace)["ingest"]["state"] == "crashed"
    files = (path for path in workspace.root.rglob("*") if path.is_file())
    assert [path for path in files if login[1].encode() in path.read_bytes()] == []
