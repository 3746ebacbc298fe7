"""The team deployment, with every server real and behind its login."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from html import unescape
from pathlib import Path
from urllib.parse import urljoin

import httpx
import psycopg
import pytest

import servers
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from helpers import MODEL, PROGRAMS, answer
from processes import Service, free_ports
from ray_nodes import ray_cluster

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(bool(servers.missing_programs()), reason="needs PostgreSQL and SeaweedFS"),
]
POOL = "team"
TIMELINE = "import json, ray; ray.init(log_to_driver=False); print(json.dumps(ray.timeline()))"


class Team:
    """The servers, and a workspace that is set up to use them. Ray's nodes cannot see it."""

    def __init__(self, stack, folder):
        self.stack, self.folder, enter = stack, folder, stack.enter_context
        self.root = folder / "workspace"
        self.databases = enter(servers.postgresql())
        s3 = enter(servers.seaweedfs(folder / "s3"))
        self.s3 = servers.s3_client(s3)
        self.mlflow = enter(
            servers.mlflow_server(folder / "mlflow", self.databases.uri("mlflow"), s3, login=True)
        )
        database = self.databases.uri("prefect", "postgresql+asyncpg")
        self.prefect = enter(servers.prefect_server(folder / "prefect", database))
        # A worker reports its tasks once a second by default, and may be gone before that.
        prompt = {"RAY_task_events_report_interval_ms": "50"}
        self.ray = enter(ray_cluster(2, hidden=[folder], variables=s3.variables | prompt))
        self.variables = os.environ | {
            "CULICAST_RAY_STORAGE": "s3://store/checkpoints",
            "PREFECT_HOME": str(folder / "prefect-client"),
        }
        for server in (s3, self.mlflow, self.prefect, self.ray):
            self.variables |= server.variables

    def run(self, *command, cwd=None, **variables):
        env = self.variables | variables
        done = subprocess.run(command, cwd=cwd or self.root, env=env, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        with (self.folder / "commands.log").open("ab") as log:
            log.write(done.stderr)
        return done.stdout

    def culicast(self, *arguments, **options):
        said = self.run(PROGRAMS / "culicast", *arguments, "--json", **options)
        with (self.folder / "commands.log").open("ab") as log:
            log.write(said)
        return json.loads(said)

    def start(self, name, command, ready):
        log = self.folder / name / f"{name}.log"
        return self.stack.enter_context(Service(command, self.variables, log, ready).running())

    def ask_prefect(self, path, **body):
        login = tuple(self.variables["PREFECT_API_AUTH_STRING"].split(":"))
        reply = httpx.post(f"{self.prefect.url}/{path}", json=body, auth=login, timeout=60)
        return reply.raise_for_status().json()

    def s3_keys(self):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket="store")
        return [each["Key"] for page in pages for each in page["Contents"]]


def test_a_schedule_trains_on_both_nodes_and_a_fresh_clone_reproduces_it(
    isolation, generated, tmp_path
):
    with ExitStack() as stack:
        team = Team(stack, tmp_path)
        set_up_workspace(team, generated)
        team.culicast("schedule", "--pool", POOL)
        command = team.ray.as_driver(["prefect", "worker", "start", "--pool", POOL])
        worker = team.start("worker", command, "started!")
        check_logins(team)
        check_doctor(team)

        run = scheduled_run(team)
        assert run["state_type"] == "COMPLETED", worker.log.read_text()
        assert run["auto_scheduled"]
        began = team.culicast("status")["last_runs"][f"retrain {MODEL}"]["started"]
        assert began[:19] >= run["expected_start_time"][:19]
        assert nodes_that_fitted(team) == {"127.0.0.2", "127.0.0.3"}
        for node in team.ray.nodes:
            assert not list(Path(f"/proc/{node.process.pid}/root{tmp_path}").iterdir())

        (version,) = team.culicast("models", "list", MODEL)
        assert version["aliases"] == ["champion"]
        assert not (team.root / ".culicast" / "mlflow.db").exists()
        assert {key.partition("/")[0] for key in team.s3_keys()} >= {"dvc", "mlflow"}
        check_fresh_clone(team, version)
        check_no_secret_is_kept(team)


def set_up_workspace(team, generated):
    workspace = create(team.root)
    every_minute = ["schedule.retrain=* * * * *", "schedule.ingest="]
    set_params(workspace, every_minute)  # the whole search, which one node cannot finish at once
    for name, path in generated.items():
        team.s3.upload_file(str(path), "store", f"inputs/{path.name}")
        record_origin(workspace, name, Origin(location=f"s3://store/inputs/{path.name}"))
    team.run(PROGRAMS / "dvc", "remote", "add", "--default", "store", "s3://store/dvc")
    team.run("git", "init", "--bare", "--initial-branch=main", team.folder / "origin")
    team.run("git", "remote", "add", "origin", team.folder / "origin")
    team.run(*"git -c user.name=test -c user.email=test@localhost commit -am Share".split())
    team.run("git", "push", "origin", "main")


def check_logins(team):
    assert httpx.post(f"{team.prefect.url}/deployments/filter").status_code == 401
    assert httpx.get(f"{team.mlflow.url}/api/2.0/mlflow/experiments/search").status_code == 401
    assert httpx.get(f"{team.variables['AWS_ENDPOINT_URL']}/store").status_code == 403
    join = "from culicast.lifecycle.compute.shared_ray import shared_ray; shared_ray().__enter__()"
    with pytest.raises(AssertionError, match=r"InputError: Ray at \S+ needs its token"):
        team.run(sys.executable, "-c", join, RAY_AUTH_TOKEN="0" * 64)


def scheduled_run(team):
    """The first retraining that the worker takes up. Once it has, no other is scheduled."""
    only = {"name": {"any_": [f"retrain-{MODEL}"]}}
    (deployment,) = team.ask_prefect("deployments/filter", deployments=only)
    paused, deadline = False, time.monotonic() + 900
    while time.monotonic() < deadline:
        runs = team.ask_prefect(
            "flow_runs/filter", deployments=only, sort="EXPECTED_START_TIME_ASC"
        )
        begun = [run for run in runs if run["state_type"] != "SCHEDULED"]
        if begun and not paused:
            team.ask_prefect(f"deployments/{deployment['id']}/pause_deployment")
            paused = True
        if begun and begun[0]["state_type"] not in ("PENDING", "RUNNING"):
            return begun[0]
        time.sleep(1)
    pytest.fail("No scheduled run ended")


def nodes_that_fitted(team):
    """By the records of Ray's head. A node's address is the `pid` of its events."""
    events = json.loads(team.run(sys.executable, "-c", TIMELINE))
    return {event["pid"] for event in events if event.get("cat") == "task::fit_and_predict"}


def check_doctor(team):
    findings = team.culicast("doctor", "--timeout=600")
    sound = {each["check"] for each in findings if each["status"] == "ok"}
    shared = {"MLflow", "Prefect", "Ray", "CULICAST_RAY_STORAGE", "DVC remote store"}
    assert shared <= sound, findings


def check_fresh_clone(team, version):
    clone = team.folder / "clone"
    team.run("git", "clone", team.folder / "origin", clone)
    again = team.culicast("models", "reproduce", MODEL, "1", cwd=clone)
    assert (again["reproduced"], again["same_code"]) == (True, True)
    assert again["metrics"] == version["metrics"]
    history = team.culicast("models", "history", MODEL, cwd=clone)
    assert "the first version to pass the gate" in json.dumps(history)

    team.run("git", "checkout", version["data"], cwd=clone)
    team.run(PROGRAMS / "dvc", "pull", cwd=clone, DVC_SITE_CACHE_DIR=str(team.folder / "dvc"))
    for path in ("data/detections.parquet", f"results/{MODEL}/predictions.csv"):
        assert (clone / path).read_bytes() == (team.root / path).read_bytes()


def check_no_secret_is_kept(team):
    team.culicast("status")
    token = answer(team.root, "tokens", "add", "Ada")["token"]
    secrets = {
        "the console's token": token,
        "PostgreSQL's password": team.databases.password,
        "Prefect's password": team.variables["PREFECT_API_AUTH_STRING"].partition(":")[2],
    }
    for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD", "RAY_AUTH_TOKEN"):
        secrets[name] = team.variables[name]

    objects = ("git", "cat-file", "--batch-all-objects", "--batch")
    places = {
        "the console": console_pages(team, token),
        "git": {
            name: team.run(*objects, cwd=team.folder / name) for name in ("workspace", "origin")
        },
        "MLflow's database": rows(team.databases.uri("mlflow", "postgresql")),
        "Prefect's database": rows(team.databases.uri("prefect", "postgresql")),
        "S3": {k: team.s3.get_object(Bucket="store", Key=k)["Body"].read() for k in team.s3_keys()},
        "the workspaces and logs": files(team.folder),
        "Ray's logs": files(team.ray.folder),
    }
    for place, contents in places.items():
        known = b"127.0.0.3" if place == "Ray's logs" else b"wnv"
        assert any(known in content for content in contents.values()), f"{place} went unread"
        found = [
            (where, name)
            for where, content in contents.items()
            for name, secret in secrets.items()
            if secret.encode() in content
        ]
        assert not found, place


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows(uri):
    """Every table as text."""
    with psycopg.connect(uri) as db:
        tables = db.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        ).fetchall()
        return {
            table: str(db.execute(f'SELECT t::text FROM "{table}" t').fetchall()).encode()
            for (table,) in tables
        }


def console_pages(team, token):
    """All that its links lead to."""
    (port,) = free_ports(1)
    home = f"http://127.0.0.1:{port}/"
    command = ["culicast", "-C", team.root, "console", f"--port={port}", "--allow-host=team.test"]
    team.start("console", command, home)
    pages, waiting = {}, {home}
    with httpx.Client(follow_redirects=True, timeout=120) as browser:
        browser.get(home, params={"token": token}).raise_for_status()
        while waiting:
            page = browser.get(address := waiting.pop())
            assert page.status_code < 500, address
            pages[address] = page.content
            links = re.findall(r'(?:href|src)="([^"#]+)', page.text)
            found = {urljoin(address, unescape(link)) for link in links}
            waiting |= {link for link in found if link.startswith(home)} - pages.keys()
    assert f"{home}models/{MODEL}/versions/1" in pages
    return pages
