import json
import os
import shutil
import subprocess
import time
from urllib.parse import quote

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.lifecycle.creation import create
from culicast.lifecycle.doctor import examine
from culicast.lifecycle.doctor.checks import Check, run_all
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.masking import masked
from culicast.lifecycle.params import set_params
from culicast.sources.imagery import SERVICES
from helpers import culicast, web_server


@pytest.fixture
def empty(tmp_path):
    return create(tmp_path / "workspace")


def findings(workspace):
    return {each.check: f"{each.status}: {each.detail}" for each in examine(workspace, 120)}


def test_a_new_workspace_passes_and_a_fault_gives_status_1(empty):
    first = json.loads(culicast("-C", empty.root, "doctor", "--json").stdout)
    assert [each["check"] for each in first] == ["git", "workspace", "disk", "alerts", "MLflow"]
    empty.params_file.write_text("promotoin: auto")
    (empty.root / "sources.yaml").write_text("areas: {}")
    table = culicast("-C", empty.root, "doctor", status=1).stdout
    assert "did you mean promotion?" in table
    assert "sources.yaml: areas.location: Field required" in table


def test_sources_are_tried_without_showing_their_secrets(empty, monkeypatch):
    asked = []

    def respond(path, _):
        asked.append(path)
        return {"/good.csv?key=opensesame": 200, "/cmr": 400, "/meteo": 503}.get(path, 403), b""

    with web_server(respond) as url:
        monkeypatch.setenv("CULICAST_CMR_URL", f"{url}/cmr")
        monkeypatch.setenv("CULICAST_OPEN_METEO_URL", f"{url}/meteo")
        monkeypatch.setenv("EARTHDATA_TOKEN", "earthdata-secret")
        origins = {
            "areas": Origin(location=f"{url}/good.csv?key=opensesame"),
            "detections": Origin(location=f"{url}/bad.csv?key=opensesame"),
            "weather": Origin(location="open-meteo"),
            "rasters": Origin(location="", services=("modis", "copernicus")),
            "containers": Origin(location=str(empty.root / "gone.csv")),
        }
        for name, origin in origins.items():
            record_origin(empty, name, origin)
        found = findings(empty)
    assert found["areas"] == f"ok: {url} can be read"
    assert found["detections"].startswith(f"failed: {url} answered 403")
    assert found["weather from open-meteo"].startswith(f"failed: {url}/meteo answered 503")
    assert found["rasters from modis"].startswith("ok")
    assert found["rasters from copernicus"].endswith("set CDSE_USERNAME and CDSE_PASSWORD")
    assert "gone.csv does not exist" in found["containers"]
    assert "opensesame" not in str(found)
    assert len(asked) == 4


def test_every_imagery_service_has_an_address():
    for service in SERVICES.values():
        assert service.module.SEARCHED
        assert all(map(str.isupper, service.module.LOGIN))


def test_remotes_and_folders_are_left_as_they_were(empty, tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=empty.root, check=True, capture_output=True)

    git("init", "--bare", tmp_path / "origin")
    git("remote", "add", "origin", tmp_path / "origin")
    set_params(empty, ["publish.to=../site/forecasts"])
    (tmp_path / "file").touch()
    with (empty.root / ".dvc" / "config").open("a") as config:
        config.write(f"['remote \"disk\"']\nurl = {tmp_path}/store\n")
    monkeypatch.setenv("CULICAST_RAY_STORAGE", str(tmp_path / "file" / "checkpoints"))
    with web_server(lambda *_: (403, b"")) as url:
        git("remote", "add", "closed", url.replace("://", "://me:hunter22@"))
        monkeypatch.setenv("CULICAST_ALERT_URLS", url.replace("http://", "json://me:hunter22@"))
        before = set(tmp_path.rglob("*"))
        found = findings(empty)
    assert set(tmp_path.rglob("*")) == before
    failed = {name for name, told in found.items() if told.startswith("failed")}
    assert failed == {"git remote closed", "CULICAST_RAY_STORAGE"}
    assert {"git remote origin", "DVC remote disk", "publish.to"} <= found.keys()
    assert found["alerts"].startswith("ok: Well-formed, and not tried: json-")
    assert "hunter22" not in str(found)


def test_local_faults_name_their_remedy(empty, monkeypatch):
    with (empty.root / ".dvc" / "config").open("a") as config:
        config.write("['remote \"a\"']\nurl = ../a\n['remote \"b\"']\nsecret_access_key = hunter22")
    monkeypatch.setenv("CULICAST_ALERT_URLS", "nothing://hunter22")
    full = shutil.disk_usage("/")._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    found = findings(empty)
    assert "dvc remote modify --local" in found["workspace"]
    assert found["alerts"].startswith("failed: CULICAST_ALERT_URLS")
    assert found["disk"].startswith("failed: Only 0.1 GB")
    assert "hunter22" not in str(found)


def test_checks_that_hang_or_crash_share_one_deadline_and_leave_no_process(tmp_path):
    def hang():
        (tmp_path / str(subprocess.Popen(["sleep", "600"]).pid)).touch()
        time.sleep(600)

    checks = [Check("hang", hang, "Look")] * 2 + [Check("crash", lambda: os._exit(9), "Look")]
    told = [each.detail for each in run_all([*checks, Check("sound", lambda: "fine", "")], 2)]
    assert told == ["No answer in 2 s. Look"] * 2 + ["Its client crashed. Look", "fine"]
    left = [p for p in psutil.process_iter(["status"]) if (tmp_path / str(p.pid)).exists()]
    assert all(each.status() == "zombie" for each in psutil.wait_procs(left, 1)[1])


@given(st.text("abcXYZ019@:/%+=-", min_size=8, max_size=30))
def test_secrets_are_masked_wherever_they_stand(secret):
    assert masked(f"at https://me:{secret}@host/a") == "at https://***@host/a"
    assert masked(f"http://host/a?sig={quote(secret)}&b=1") == "http://host/a?sig=***&b=***"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOME_PASSWORD", secret)
        assert masked(f"'{secret}' or {quote(secret)}") == "'***' or ***"
