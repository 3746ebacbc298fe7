"""`culicast doctor` on a real Prefect server and Ray cluster."""

import json
import os

import pytest

import servers
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.origins import Origin, record_origin
from helpers import culicast
from processes import Service
from ray_nodes import ray_cluster

pytestmark = pytest.mark.system


def finding(workspace, check, variables, status, prefix=()):
    arguments = ("-C", workspace.root, "doctor", "--json", "--timeout", 300)
    printed = culicast(*arguments, status=status, env=os.environ | variables, prefix=prefix).stdout
    assert "wrong-secret" not in printed
    (found,) = (each for each in json.loads(printed) if each["check"] == check)
    return f"{found['status']}: {found['detail']}"


def test_prefect_needs_its_login_the_schedules_and_a_worker(isolation, tmp_path):
    workspace = create(tmp_path / "workspace")
    with servers.prefect_server(tmp_path / "prefect") as server:
        good = server.variables | {"PREFECT_HOME": str(tmp_path / "client")}
        bad = good | {"PREFECT_API_AUTH_STRING": "culicast:wrong-secret"}
        assert "refused the login" in finding(workspace, "Prefect", bad, 1)
        assert "nothing is scheduled" in finding(workspace, "Prefect", good, 0)
        culicast("-C", workspace.root, "schedule", "--pool", "team", env=os.environ | good)
        assert "prefect worker start --pool team" in finding(workspace, "Prefect", good, 1)
        command = "prefect worker start --pool team".split()
        with Service(command, good, tmp_path / "worker.log", "started").running():
            assert finding(workspace, "Prefect", good, 0).startswith("ok: The pool team")
            record_origin(workspace, "containers", Origin(location=str(workspace.params_file)))
            assert "Not scheduled: retrain-containers" in finding(workspace, "Prefect", good, 1)


def test_ray_needs_its_token_and_storage_that_every_node_can_write(isolation, tmp_path):
    workspace, private = create(tmp_path / "workspace"), tmp_path / "private"
    private.mkdir()
    with ray_cluster(nodes=1, hidden=[private]) as cluster:
        joined = cluster.as_driver([])
        shared = cluster.variables | {"CULICAST_RAY_STORAGE": str(tmp_path / "shared")}
        told = finding(workspace, "Ray", shared, 0, joined)
        assert told == "ok: 2 nodes with 1 CPUs and 0 GPUs"
        told = finding(workspace, "Ray", shared | {"CULICAST_RAY_STORAGE": str(private)}, 1, joined)
        assert "The node node0 cannot use CULICAST_RAY_STORAGE" in told
        wrong = shared | {"RAY_AUTH_TOKEN": "wrong-secret"}
        assert "needs its token" in finding(workspace, "Ray", wrong, 1)
