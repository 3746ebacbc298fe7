"""Forecasts copied to a folder, and to a real S3 store."""

import json
import shutil
import socket
import stat
import uuid
from pathlib import Path

import boto3
import pytest

from culicast.core.errors import InputError, UnreachableError
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.publishing import publish_forecasts
from culicast.lifecycle.params import set_params
from culicast.lifecycle.workspace import TEMPLATE, Workspace
from culicast.sources.destinations import destination

MODEL, JULY, AUGUST = "wnv-area", "2023-07-28", "2023-08-13"
FILES = {"bulletin": "bulletin.csv", "report": "bulletin.html", "report_it": "bulletin.it.html"}


class Folder:
    def __init__(self, path):
        self.path, self.address = path, str(path)

    def files(self):
        found = (path for path in (self.path / MODEL).rglob("*") if path.is_file())
        return {str(path.relative_to(self.path / MODEL)): path.read_text() for path in found}

    def remove(self, key):
        (self.path / MODEL / key).unlink()


class Bucket:
    def __init__(self, client):
        self.client, self.prefix = client, f"{uuid.uuid4().hex}/è 100%"
        self.address = f"s3://store/{self.prefix}"

    def get(self, key):
        return self.client.get_object(Bucket="store", Key=f"{self.prefix}/{MODEL}/{key}")

    def files(self):
        listed = self.client.list_objects_v2(Bucket="store", Prefix=self.prefix).get("Contents", ())
        keys = (each["Key"].removeprefix(f"{self.prefix}/{MODEL}/") for each in listed)
        return {key: self.get(key)["Body"].read().decode() for key in keys}

    def remove(self, key):
        self.client.delete_object(Bucket="store", Key=f"{self.prefix}/{MODEL}/{key}")


@pytest.fixture
def bucket(s3, monkeypatch):
    for name, value in s3[0].items():
        monkeypatch.setenv(name, value)
    session = boto3.Session()  # loading S3's description for each copy is most of a test's time
    monkeypatch.setattr(boto3, "Session", lambda: session)
    return Bucket(s3[1])


@pytest.fixture(params=["folder", "bucket"])
def place(request, tmp_path):
    in_s3 = request.param == "bucket"
    return request.getfixturevalue("bucket") if in_s3 else Folder(tmp_path / "site")


def workspace_for(address, root):
    root.mkdir()
    shutil.copy(TEMPLATE / "params.yaml", root)
    set_params(Workspace(root), [f"publish.to={address}"] if address else [])
    return Workspace(root)


def issue(workspace, start, text, replay=False):
    with ledger.drafting(workspace, MODEL, replay) as draft:
        for name in (*FILES.values(), "rows.parquet"):
            (draft / name).write_text(text)
        return ledger.publish(draft, {"model": MODEL, "start": start, "files": FILES})


def test_it_copies_what_is_lacking_and_leads_to_the_latest(place, tmp_path):
    workspace = workspace_for(place.address, tmp_path / "w")
    assert publish_forecasts(workspace) == []
    issue(workspace, AUGUST, "first"), issue(workspace, AUGUST, "corrected")
    issue(workspace, "2024-08-12", "replayed", replay=True)
    assert publish_forecasts(workspace) == [
        f"{place.address}/{MODEL}/{AUGUST}/r{n}" for n in (1, 2)
    ]
    issue(workspace, JULY, "caught up")
    assert publish_forecasts(workspace) == [f"{place.address}/{MODEL}/{JULY}/r1"]

    files = place.files()
    assert {key for key in files if "/" in key} == {
        f"{folder}/{name}"
        for folder in (f"{JULY}/r1", f"{AUGUST}/r1", f"{AUGUST}/r2")
        for name in (*FILES.values(), "forecast.json")
    }
    assert (files[f"{AUGUST}/r1/bulletin.csv"], files["latest.csv"]) == ("first", "corrected")
    assert json.loads(files["latest.json"])["folder"] == f"{AUGUST}/r2"
    assert f'url={AUGUST}/r2/bulletin.it.html"' in files["latest.it.html"]
    assert f'url={AUGUST}/r2/bulletin.html"' in files["latest.pt.html"]  # it has no such page

    assert publish_forecasts(workspace) == []
    place.remove(f"{JULY}/r1/bulletin.html"), place.remove("latest.html")
    assert publish_forecasts(workspace) == [f"{place.address}/{MODEL}/{JULY}/r1"]
    assert place.files() == files


def test_a_restored_backup_overwrites_nothing_and_its_forecasts_still_go_out(place, tmp_path):
    lost = workspace_for(place.address, tmp_path / "lost")
    issue(lost, JULY, "July")
    restored = Workspace(shutil.copytree(lost.root, tmp_path / "restored"))
    issue(lost, AUGUST, "before")
    publish_forecasts(lost)
    before = place.files()
    assert publish_forecasts(restored) == []
    assert place.files() == before  # the latest has not gone back to July

    issue(restored, AUGUST, "after")
    (address,) = publish_forecasts(restored)
    assert address.startswith(f"{place.address}/{MODEL}/{AUGUST}/r1-")
    after = place.files()
    assert all(after[key] == text for key, text in before.items() if "/" in key)
    assert after["latest.csv"] == "after"
    assert publish_forecasts(restored) == []


def test_a_copy_that_is_cut_short_shows_no_forecast_and_is_finished_later(
    place, tmp_path, monkeypatch
):
    workspace = workspace_for(place.address, tmp_path / "w")
    page = issue(workspace, AUGUST, "text") / "bulletin.it.html"
    page.rename(kept := tmp_path / "kept")
    page.mkdir()  # which cannot be read
    with pytest.raises(UnreachableError):
        publish_forecasts(workspace)
    assert not any("forecast.json" in key or "latest" in key for key in place.files())
    assert isinstance(place, Bucket) or not (place.path / MODEL / AUGUST / "r1").exists()
    page.rmdir(), kept.rename(page)
    assert publish_forecasts(workspace) == [f"{place.address}/{MODEL}/{AUGUST}/r1"]


def test_a_writer_that_loses_a_race_changes_nothing(bucket, tmp_path):
    file = tmp_path / "bulletin.csv"
    with destination(bucket.address, MODEL, tmp_path) as slow:
        assert not slow.has("r1/bulletin.csv")
        with destination(bucket.address, MODEL, tmp_path) as quick:
            file.write_text("quick")
            assert quick.add("r1", [file])
        file.write_text("slow")
        assert not slow.add("r1", [file])
    assert bucket.files() == {"r1/bulletin.csv": "quick"}


def test_objects_have_their_types_and_nothing_new_costs_two_requests(bucket, tmp_path):
    workspace = workspace_for(bucket.address + "/", tmp_path / "w")
    issue(workspace, JULY, "July"), issue(workspace, AUGUST, "August")
    publish_forecasts(workspace)
    assert bucket.get(f"{JULY}/r1/bulletin.it.html")["ContentType"] == "text/html; charset=utf-8"
    assert bucket.get("latest.csv")["ContentType"] == "text/csv; charset=utf-8"
    assert bucket.get("latest.html")["CacheControl"] == "no-cache"
    asked = []
    boto3.Session().events.register("before-call.s3", lambda model, **_: asked.append(model.name))
    publish_forecasts(workspace)
    assert asked == ["ListObjectsV2", "GetObject"]


def test_a_store_that_is_down_is_tried_again_but_a_refusal_is_not(bucket, tmp_path, monkeypatch):
    workspace = workspace_for("s3://no-such-bucket/x", tmp_path / "w")
    issue(workspace, JULY, "July")
    with pytest.raises(InputError, match=r"s3://no-such-bucket/x.*Check the address"):
        publish_forecasts(workspace)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnreachableError, match="Could not publish to s3://no-such-bucket/x"):
            publish_forecasts(workspace)


def test_a_folder_is_relative_to_the_workspace_and_others_can_read_it(tmp_path):
    workspace = workspace_for("", tmp_path / "w")
    revision = issue(workspace, JULY, "July")
    assert publish_forecasts(workspace) == []
    set_params(workspace, ["publish.to=site"])
    (address,) = publish_forecasts(workspace)
    assert Path(address) == workspace.root / "site" / MODEL / JULY / "r1"
    assert stat.S_IMODE(Path(address).stat().st_mode) == stat.S_IMODE(revision.stat().st_mode)


@pytest.mark.parametrize("location", ["https://user:secret@127.0.0.1/x", "s3://", "s3:///x"])
def test_other_addresses_are_refused_and_not_repeated(location, tmp_path):
    with pytest.raises(InputError, match=r"^The place .* a folder, or S3.* variables$"):
        destination(location, MODEL, tmp_path).__enter__()
