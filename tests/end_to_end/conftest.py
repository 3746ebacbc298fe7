"""Real servers on loopback. Tests that need them skip where their programs are not installed."""

import pytest

import servers


@pytest.fixture(scope="session")
def installed():
    if missing := servers.missing_programs():
        pytest.skip(f"{missing[0]} is not installed")


@pytest.fixture(scope="session")
def seaweedfs(installed, tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(seaweedfs):
    """The variables that reach a SeaweedFS with the bucket `store`, and a client."""
    return seaweedfs.variables, servers.s3_client(seaweedfs)


@pytest.fixture(scope="session")
def postgresql(installed):
    with servers.postgresql(["mlflow"]) as databases:
        yield databases.uri("mlflow")


@pytest.fixture(scope="session")
def mlflow_server(postgresql, seaweedfs, tmp_path_factory):
    with servers.mlflow_server(tmp_path_factory.mktemp("mlflow"), postgresql, seaweedfs) as server:
        yield server.url
