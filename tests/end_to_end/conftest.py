"""Real servers on loopback. Tests that need them skip where their programs are not installed."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import boto3
import httpx
import pytest


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@contextmanager
def serving(command, health, variables):
    server = subprocess.Popen(
        command,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        for _ in range(600):
            assert server.poll() is None, f"{command[0]} ended"
            try:
                httpx.get(health).raise_for_status()
                break
            except httpx.HTTPError:
                time.sleep(0.2)
        yield
    finally:
        os.killpg(server.pid, 9)  # SeaweedFS takes half a minute to stop politely
        server.wait()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The variables that reach a SeaweedFS with the bucket `store`."""
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    variables = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }
    command = [
        program("weed"),
        "server",
        f"-dir={tmp_path_factory.mktemp('s3')}",
        *"-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0".split(),
        *"-master.volumeSizeLimitMB=64 -volume.max=100".split(),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    growth = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with serving(command, f"{variables['AWS_ENDPOINT_URL']}/healthz", variables | growth):
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=variables["AWS_ENDPOINT_URL"],
            aws_access_key_id="test",
            aws_secret_access_key="test-secret",
        )
        client.create_bucket(Bucket="store")
        yield variables, client


@pytest.fixture(scope="session")
def postgresql():
    initdb, control = program("initdb"), program("pg_ctl")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(
                [*command, "-D", Path(folder, "db")],
                user=user,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run(initdb, "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(control, "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql+psycopg://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run(control, "stop", "-m", "fast")


@pytest.fixture(scope="session")
def mlflow_server(postgresql, s3):
    (port,) = free_ports(1)
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)),
        *("--workers", "1", "--backend-store-uri", postgresql),
        *("--artifacts-destination", "s3://store/mlflow"),
    ]
    variables = s3[0] | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(command, f"http://127.0.0.1:{port}/health", variables):
        yield f"http://127.0.0.1:{port}"
