"""`culicast doctor` on a real S3 store and MLflow server."""

import json
import os

import pytest

import servers
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from helpers import culicast

pytestmark = pytest.mark.system

STORES = {"areas", "MLflow", "CULICAST_RAY_STORAGE", "DVC remote store", "publish.to"}


@pytest.fixture
def stores(tmp_path_factory):
    if missing := servers.missing_programs():
        pytest.skip(f"{missing[0]} is not installed")
    with (
        servers.seaweedfs(tmp_path_factory.mktemp("s3")) as s3,
        servers.postgresql(["mlflow"]) as databases,
        servers.mlflow_server(
            tmp_path_factory.mktemp("mlflow"), databases.uri("mlflow"), s3, login=True
        ) as mlflow,
    ):
        yield s3.variables | mlflow.variables, servers.s3_client(s3)


def test_good_keys_pass_and_leave_no_file_and_wrong_ones_fail(stores, tmp_path):
    variables, client = stores
    workspace = create(tmp_path)
    client.put_object(Bucket="store", Key="doctor/areas.csv", Body=b"area")
    record_origin(workspace, "areas", Origin(location="s3://store/doctor/areas.csv"))
    set_params(workspace, ["publish.to=s3://store/doctor/published"])
    with (workspace.root / ".dvc" / "config").open("a") as config:
        config.write("['remote \"store\"']\nurl = s3://store/doctor/dvc\n")
    variables = os.environ | variables | {"CULICAST_RAY_STORAGE": "s3://store/doctor/checkpoints"}

    def having(status, exit_status, **more):
        arguments = ("-C", workspace.root, "doctor", "--json", "--timeout", 300)
        printed = culicast(*arguments, status=exit_status, env=variables | more).stdout
        assert "wrong-secret" not in printed
        return {each["check"] for each in json.loads(printed) if each["status"] == status}

    assert having("ok", 0) >= STORES
    keys = [each["Key"] for each in client.list_objects_v2(Bucket="store")["Contents"]]
    assert not [key for key in keys if "culicast-doctor" in key]
    wrong = dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD"], "wrong-secret")
    assert having("failed", 1, **wrong) == STORES
