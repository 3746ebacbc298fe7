"""What a kill or a full disk leaves behind, planted by hand. The drill causes the real thing."""

import os
import shutil
import subprocess
import sys
from datetime import date

import pytest

from culicast.core.errors import InputError, UnreachableError
from culicast.core.files import scratch
from culicast.lifecycle import pipeline, retraining, revisions
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.inputs.validation import Candidate, validate
from culicast.lifecycle.programs import DVC
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.storage import save_input
from culicast.wnv.inputs import DETECTIONS, WEATHER
from helpers import MODEL, culicast, web_server


def git(workspace, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=workspace.root, text=True)


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def leave_unfinished(workspace, name):
    with pytest.raises(KeyboardInterrupt), workspace.mended(name, lambda *_: None):
        raise KeyboardInterrupt


def test_half_written_dvc_records_are_made_again(empty, inputs):
    names = ["detections", "weather"]
    for name in names:
        save_input(empty, name, inputs[name])
    pipeline.track(empty, names)
    pointers = [pipeline.pointer(empty.input_file(name)) for name in names]
    whole = [path.read_text() for path in pointers]

    leave_unfinished(empty, "pipeline")
    cut(pointers[0], 0.95)  # still valid, and with the right hash
    (empty.root / "dvc.lock").write_text("schema: '2.0'\nstages:\n  prepare@wnv-area:\n    cm")
    drafts = [empty.root / "data" / ".0f.draft", empty.root / ".dvc/cache/files/md5/.0f.tmp"]
    for path in drafts:
        path.touch()
    with pipeline.exclusive(empty):
        assert pointers[1].exists()
        pipeline.track(empty, names)
    assert [path.read_text() for path in pointers] == whole
    assert not any(path.exists() for path in (*drafts, empty.root / "dvc.lock"))


def test_a_whole_dvc_lock_is_kept(empty):
    leave_unfinished(empty, "pipeline")
    (empty.root / "dvc.lock").write_text("schema: '2.0'\nstages: {}\n")
    with pipeline.exclusive(empty):
        assert (empty.root / "dvc.lock").exists()


def test_dvc_ends_with_its_caller(empty):
    stage = f"stages:\n  slow:\n    cmd: {sys.executable} -c 'import time; time.sleep(3)'\n"
    (empty.root / "dvc.yaml").write_text(stage)
    variables = os.environ | {"DVC_SITE_CACHE_DIR": str(pipeline.site_cache(empty))}
    done = subprocess.run([*DVC, "repro"], cwd=empty.root, env=variables, input=b"", check=False)
    assert done.returncode == 1
    assert not (empty.root / "dvc.lock").exists()


def test_the_locks_of_a_killed_commit_are_removed_but_not_the_users(empty):
    leave_unfinished(empty, "git")
    for name in ("index.lock", "HEAD.lock", "refs/heads/main.lock", "config.lock"):
        (empty.root / ".git" / name).touch()
    os.utime(empty.root / ".git" / "config.lock", (1, 1))
    assert revisions.tag(empty, MODEL) == git(empty, "rev-parse", "HEAD").strip()
    assert [path.name for path in empty.root.glob(".git/**/*.lock")] == ["config.lock"]


def test_validation_survives_its_own_half_written_files(empty, inputs):
    validate(empty, WEATHER, Candidate("weather", inputs["weather"]), None)
    earlier = set((empty.state / "gx").rglob("*.json"))
    leave_unfinished(empty, "spare")  # a mark from before the second validation
    validate(empty, DETECTIONS, Candidate("detections", inputs["detections"]), None)
    (empty.state / "locks/spare.unfinished").rename(empty.state / "locks/validation.unfinished")
    written = set((empty.state / "gx").rglob("*.json")) - earlier
    for path in (*written, empty.state / "gx" / "great_expectations.yml"):
        cut(path)

    validate(empty, DETECTIONS, Candidate("detections", inputs["detections"].iloc[1:]), None)
    assert all(name in data_docs(empty).read_text() for name in ("weather", "detections"))
    validate(empty, WEATHER, Candidate("weather", inputs["weather"].iloc[1:]), None)


def test_a_run_left_open_is_marked_killed(with_champion):
    registry = Registry(with_champion)
    client, experiment = registry.client, registry.experiment(MODEL)
    left, users = (client.create_run(experiment, tags=t) for t in ({"fingerprint": "0f"}, {}))
    retraining.register(with_champion, MODEL, "0f")
    states = [client.get_run(run.info.run_id).info.status for run in (left, users)]
    assert states == ["KILLED", "RUNNING"]


def test_only_a_dead_process_loses_its_scratch_folder(tmp_path):
    die = (
        "import os, sys\nfrom culicast.core.files import scratch\n"
        "with scratch(sys.argv[1]): os.kill(os.getpid(), 9)"
    )
    (tmp_path / "culicast-mine").mkdir()
    with scratch(tmp_path) as living:
        subprocess.run([sys.executable, "-c", die, tmp_path], check=False)
        assert len(list(tmp_path.iterdir())) == 3
        with scratch(tmp_path) as new:
            assert set(tmp_path.iterdir()) == {living, new, tmp_path / "culicast-mine"}


def test_a_log_that_cannot_be_written_hides_neither_results_nor_errors(empty):
    (empty.state / "logs").mkdir()
    (empty.state / "logs" / f"{date.today()}.log").symlink_to("/dev/full")
    assert "is not a key" in culicast("-C", empty.root, "set", "none=1", status=2).stderr
    assert "auto" in culicast("-C", empty.root, "set", "promotion=auto").stdout


def test_a_raster_on_a_full_disk_is_an_error(tmp_path):
    if not shutil.which("unshare") or subprocess.call(["unshare", "-rm", "true"]):
        pytest.skip("a mount namespace cannot be made")
    write = f"""
import os, pathlib, affine, numpy
from culicast.core.rasters import Grid
from culicast.wnv.cube.images import write_codes
from culicast.wnv.cube.layers import DRY_HEIGHTS
codes = numpy.random.default_rng(0).integers(0, 60000, (100, 100), "uint16")
grid = Grid("EPSG:32633", affine.Affine.scale(250, -250), 100, 100)
try:
    write_codes(pathlib.Path({str(tmp_path)!r}, "a.tif"), codes, grid, DRY_HEIGHTS)
except OSError as error:
    print(error.strerror, os.listdir({str(tmp_path)!r}))
"""
    mount = 'mount -t tmpfs -o size=8k tmpfs "$0" && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, tmp_path, sys.executable, "-c", write]
    assert subprocess.check_output(command, text=True) == "No space left on device []\n"


@pytest.mark.parametrize(
    "line",
    [
        "secret_access_key = hush",
        "# password=hush",
        "sas_token = hush",
        "url = https://hush@example.invalid/dvc",
        "url = ssh://me:hush@example.invalid/dvc",
    ],
)
def test_a_dvc_credential_never_reaches_git(empty, line):
    with (empty.root / ".dvc" / "config").open("a") as config:
        config.write(f"['remote \"store\"']\n    {line}\n")
    for act in (revisions.tag, retraining.runnable):
        with pytest.raises(InputError, match="--local") as refusal:
            act(empty, MODEL)
        assert "hush" not in str(refusal.value)
    assert "hush" not in git(empty, "log", "--all", "--patch")


def test_other_dvc_options_are_committed(empty):
    options = [
        "url = ssh://me@example.invalid:22/dvc",
        "endpointurl = https://example.invalid:8333/a@b",
        "ask_password = true",
        "keyfile = /home/me/key",
        "credentialpath = secrets",
        "sse_kms_key_id = alias/store",
    ]
    (empty.root / ".dvc" / "config").write_text("\n".join(options))
    assert git(empty, "show", f"{revisions.tag(empty, MODEL)}:.dvc/config").split("\n") == options


def test_a_git_remotes_login_reaches_no_log_or_error(empty, caplog, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level("INFO", "tools")
    with web_server(lambda *_: (401, b"")) as address:
        git(empty, "remote", "add", "origin", address.replace("//", "//hush@"))
        with pytest.raises(UnreachableError, match=r"127\.0\.0\.1") as refusal:
            revisions.push_tag(empty, MODEL, revisions.tag(empty, MODEL))
    assert "127.0.0.1" in caplog.text
    assert "hush" not in f"{refusal.value} {caplog.text}"
