import json
import shutil
import subprocess
from base64 import b64encode
from datetime import date

import pytest

from culicast.core.errors import InputError, UnreachableError
from culicast.lifecycle import revisions
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs.ingestion import add_input, read_input, remove_input, store, stored
from culicast.lifecycle.inputs.origins import Origin, read_origins, whole_location
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.workspace import Workspace
from helpers import MODEL, web_server

HEAD = "date,area,host,count,reported\n2023-08-01,G01,bird,1,\n"


@pytest.fixture(scope="module")
def workspace(generated, tmp_path_factory):
    workspace = create(tmp_path_factory.mktemp("ingestion"))
    for name, path in generated.items():
        add_input(workspace, name, Origin(location=str(path)))
    return workspace


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("detections", "date,area,host\n", "bad.csv has no rows"),
        ("detections", HEAD + "2023-08-02,XX,bird,1,", r"row 3 \('XX'\): area is not among"),
        ("detections", HEAD + "\n2023-08-02,G01,cat,1,", r"row 4 \('cat'\): host must be one of"),
        ("detections", HEAD + "2023-08-02,G01,bird,-3,", "row 3 .* count must be at least 0"),
        ("detections", HEAD + "2203-08-02,G01,bird,1,", "row 3 .* date must be at least"),
        ("detections", HEAD + "2023-08-02,G01,bird,1,2023-08-01", "row 3: reported is before"),
        ("detections", HEAD + "2023-08-02,G0", "row 3: host is empty"),
        ("detections", HEAD + ",G01,bird,1,\n" * 8, "rows 3, 4, 5, 6, 7 and 3 more: date is empty"),
        ("detections", HEAD + "2023-08-02,G01,bird,9999,", "row 3 .* count looks like a stand-in"),
        ("weather", "area,date\nG01,2023-08-01", "has no variable column"),
        ("weather", "area,date,t\nG01,2023-08-01,1\ng01,2023-08-01,2", "rows 2, 3: the same area"),
        ("weather", "area,date,t\nG01,2023-08-01,-9999", "row 2 .* t looks like a stand-in"),
    ],
)
def test_a_failure_names_its_rows_and_keeps_the_last_good_data(
    workspace, tmp_path, name, text, message
):
    (tmp_path / "bad.csv").write_text(text)
    before = workspace.input_file(name).read_bytes(), read_origins(workspace)
    with pytest.raises(InputError, match=message):
        add_input(workspace, name, Origin(location=str(tmp_path / "bad.csv")))
    assert (workspace.input_file(name).read_bytes(), read_origins(workspace)) == before
    assert json.loads((workspace.state / "validation" / f"{name}.json").read_text())["problems"]


def test_inputs_are_versioned_and_have_data_docs(workspace):
    assert "md5" in (workspace.root / "data" / "weather.parquet.dvc").read_text()
    assert "weather" in data_docs(workspace).read_text()


def test_points_get_areas_and_other_columns_are_not_kept(workspace, tmp_path):
    point = stored(workspace, "areas").geometry[4].representative_point()
    path = tmp_path / "points.csv"
    path.write_text(f"date,host,lon,lat,patient\n2023-08-01,Humans,{point.x},{point.y},Someone\n")
    origin = Origin(location=str(path), complete_through=date(2023, 9, 1))
    add_input(workspace, "detections", origin, force=True)
    table = stored(workspace, "detections")
    assert table[["area", "host"]].to_numpy().tolist() == [["G05", "human"]]
    assert "patient" not in table
    assert table[["lon", "lat"]].isna().all(axis=None)
    assert table.attrs["complete_through"] == "2023-09-01"


def test_a_url_is_read_anew_and_its_secrets_stay_out_of_git(workspace):
    replies = [(200, HEAD), (200, HEAD + "2023-08-02,G02,bird,1,\n"), (404, ""), (503, "")]
    requests = []

    def respond(path, headers):
        requests.append((path, headers["Authorization"]))
        status, text = replies[len(requests) - 1]
        return status, text.encode()

    with web_server(respond) as address:
        url = address.replace("//", "//me:hunter2@") + "/s/hunter2/feed.hunter2?token=hunter2"
        add_input(workspace, "detections", Origin(location=url), force=True)
        assert len(read_input(workspace, "detections", None).table) == 2
        with pytest.raises(InputError, match=f"^{address} answered 404"):
            read_input(workspace, "detections", None)
        with pytest.raises(UnreachableError, match=f"^{address} could not be downloaded: .* 503"):
            read_input(workspace, "detections", None)
    login = f"Basic {b64encode(b'me:hunter2').decode()}"
    assert set(requests) == {("/s/hunter2/feed.hunter2?token=hunter2", login)}
    holders = [p for p in workspace.root.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]
    assert [(p.parent.name, p.stat().st_mode & 0o777) for p in holders] == [("secrets", 0o600)]


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://me:pass@host:8443/s/a@b/c#d", "https://host:8443"),
        ("https://me:pa/ss@host/x", "https://"),
        ("s3://KEY:SEC/RET@bucket/key", "s3://"),
        ("s3://bucket/a/key.csv?signature=1", "s3://bucket/a/key.csv"),
    ],
)
def test_what_is_shown_of_an_address(location, shown):
    assert Origin(location=location).shown == shown


def test_a_url_that_stands_whole_in_the_sources_moves_to_the_secrets(empty):
    url = "https://example.invalid/s/hunter2/download"
    (empty.root / "sources.yaml").write_text(f"weather:\n  location: {url}\n")
    assert read_origins(empty)["weather"].shown == "https://example.invalid"
    store(empty, {})
    assert "hunter2" not in (empty.root / "sources.yaml").read_text()
    assert whole_location(empty, read_origins(empty)["weather"]) == url


def test_a_users_file_in_the_data_folder_is_never_overwritten(empty, inputs):
    theirs = empty.input_file("detections")
    theirs.parent.mkdir()
    inputs["detections"].assign(lab="north").to_parquet(theirs)
    before = theirs.read_bytes()
    with pytest.raises(InputError, match="Move that file elsewhere"):
        add_input(empty, "detections", Origin(location=str(theirs)))
    assert theirs.read_bytes() == before


def test_columns_without_a_role_are_listed(workspace, tmp_path):
    (tmp_path / "d.csv").write_text("date,area,host,lab\n2023-08-01,G01,bird,north\n")
    reading = add_input(workspace, "detections", Origin(location=str(tmp_path / "d.csv")), True)
    assert reading.unread == ["lab"]


def test_a_removed_input_leaves_the_stages_and_the_next_revision(workspace, generated, tmp_path):
    copy = Workspace.at(shutil.copytree(workspace.root, tmp_path / "copy"))
    revisions.tag(copy, MODEL)
    remove_input(copy, "weather")
    assert (stored(copy, "weather"), list(read_origins(copy))) == (None, ["areas", "detections"])
    command = ["git", "ls-tree", "--name-only", f"{revisions.tag(copy, MODEL)}:data"]
    assert b"weather" not in subprocess.check_output(command, cwd=copy.root)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=copy.root) == b""
    assert generated["weather"].exists()


def test_a_validation_renders_only_its_own_page(workspace, tmp_path):
    def pages_after(count):
        (tmp_path / "feed.csv").write_text(f"{HEAD}2023-08-02,G02,bird,{count},\n")
        add_input(workspace, "detections", Origin(location=str(tmp_path / "feed.csv")))
        found = data_docs(workspace).parent.glob("validations/**/*.html")
        return {path: path.stat().st_mtime_ns for path in found}

    before, after = pages_after(7), pages_after(8)
    (new,) = after.keys() - before
    assert before.items() < after.items()
    assert new.parent.name in data_docs(workspace).read_text()
