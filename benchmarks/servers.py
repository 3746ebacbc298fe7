"""A team's real servers on loopback, each with fresh secrets, for the tests and the fault drill.

Each keeps its state and its log in the folder that it is given. `variables` is what a client needs.
"""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
import httpx

from processes import Service, free_ports

BUCKET = "store"
_MLFLOW_AUTH = """\
[mlflow]
default_permission = NO_PERMISSIONS
database_uri = sqlite:///users.db
admin_username = admin
# Otherwise every request pays for hashing the password.
auth_cache_ttl_seconds = 60
"""


def missing_programs() -> list[str]:
    return [name for name in ("weed", "initdb", "pg_ctl") if not shutil.which(name)]


@dataclass
class Server:
    url: str
    variables: dict[str, str]
    service: Service

    @contextmanager
    def down(self) -> Iterator[None]:
        """Killed, and afterwards started again on the same folder and ports."""
        self.service.kill()
        try:
            yield
        finally:
            self.service.start()


def _answers(url: str) -> Callable[[], bool]:
    def ready() -> bool:
        try:
            return httpx.get(url, verify=False).is_success  # loading certificates is slow
        except httpx.HTTPError:
            return False

    return ready


def s3_client(server: Server) -> Any:
    return boto3.client(
        "s3",
        server.variables["AWS_DEFAULT_REGION"],
        endpoint_url=server.url,
        aws_access_key_id=server.variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=server.variables["AWS_SECRET_ACCESS_KEY"],
    )


@contextmanager
def seaweedfs(folder: Path) -> Iterator[Server]:
    """S3, with the bucket `store`."""
    parts = ("s3", "master", "volume", "filer")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    url = f"http://127.0.0.1:{ports['s3.port']}"
    variables = {
        "AWS_ACCESS_KEY_ID": "culicast",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": url,
    }
    command = [
        *"weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false".split(),
        *"-s3 -s3.port.iceberg=0 -master.volumeSizeLimitMB=64 -volume.max=100".split(),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    own = variables | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with Service(command, own, folder / "s3.log", _answers(f"{url}/healthz")).running() as service:
        server = Server(url, variables, service)
        s3_client(server).create_bucket(Bucket=BUCKET)
        yield server


@dataclass
class Databases:
    port: int
    password: str

    def uri(self, name: str, scheme: str = "postgresql+psycopg") -> str:
        return f"{scheme}://culicast:{self.password}@127.0.0.1:{self.port}/{name}"


@contextmanager
def postgresql(names: Sequence[str] = ("mlflow", "prefect")) -> Iterator[Databases]:
    """It refuses to run as root, so it has a temporary folder that `nobody` can reach."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None
    databases = Databases(*free_ports(1), secrets.token_hex(16))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(databases.password)
        if user:
            shutil.chown(folder, user)

        def run(*command: str) -> None:
            command += ("-D", "db")
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(*"initdb -U culicast -A scram-sha-256 --pwfile password -E UTF8 --no-sync".split())
        run(*"pg_ctl start -w -l log -o".split(), f"-h 127.0.0.1 -p {databases.port} -k '' -F")
        try:
            with psycopg.connect(databases.uri("postgres", "postgresql"), autocommit=True) as db:
                for name in names:
                    db.execute(f"CREATE DATABASE {name}")
            yield databases
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def mlflow_server(folder: Path, database: str, s3: Server, login: bool = False) -> Iterator[Server]:
    """It keeps artifacts in `s3://store/mlflow`, and passes them on itself."""
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = f"mlflow server --host 127.0.0.1 --port {port} --workers 1".split()
    variables = {"MLFLOW_TRACKING_URI": url}
    own = s3.variables | {
        "MLFLOW_BACKEND_STORE_URI": database,
        "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{BUCKET}/mlflow",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if login:
        password = secrets.token_hex(16)
        command += ["--app-name", "basic-auth"]
        variables |= {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": password}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "auth.ini").write_text(_MLFLOW_AUTH)
        own["MLFLOW_AUTH_CONFIG_PATH"] = "auth.ini"
        own["MLFLOW_AUTH_ADMIN_PASSWORD"] = password
        own["MLFLOW_FLASK_SERVER_SECRET_KEY"] = secrets.token_hex(16)
    service = Service(command, own, folder / "mlflow.log", _answers(f"{url}/health"))
    with service.running():
        yield Server(url, variables, service)


@contextmanager
def prefect_server(folder: Path, database: str | None = None) -> Iterator[Server]:
    """With a login. `database` is a `postgresql+asyncpg` address; without one it uses SQLite."""
    (port,) = free_ports(1)
    url, login = f"http://127.0.0.1:{port}/api", f"culicast:{secrets.token_hex(16)}"
    command = f"prefect server start --host 127.0.0.1 --port {port} --no-ui".split()
    own = {"PREFECT_HOME": str(folder), "PREFECT_SERVER_API_AUTH_STRING": login}
    if database:
        own["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = database
    service = Service(command, own, folder / "prefect.log", _answers(f"{url}/health"))
    with service.running():
        yield Server(url, {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": login}, service)
