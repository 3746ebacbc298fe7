"""The wheel, in a clean environment outside the checkout, and a user's own model beside it."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs" / "adding-a-model.md").read_text("utf-8")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output("uv", "build", "--wheel", "--out-dir", folder, CHECKOUT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    """The wheel says what to install; the lock file, only which versions."""
    folder = tmp_path_factory.mktemp("environment")
    locked = output("uv", "export", "--frozen", "--no-emit-project", "--no-hashes", cwd=CHECKOUT)
    output("uv", "venv", folder)
    output("uv", "pip", "install", "--python", folder, "--constraints", "-", wheel, input=locked)
    return folder


@pytest.fixture
def shell(environment, tmp_path):
    """Runs a script in an empty folder, with the clean environment active."""
    ours = ("PYTHONPATH", "CULICAST_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    start = f"source {environment}/bin/activate\n"
    return lambda script, **more: output(
        "bash", "-ec", start + script, cwd=tmp_path, env=variables | more
    )


def test_the_wheel_has_every_file_of_the_packages_and_the_licence(wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    sources = {
        str(path.relative_to(root))
        for root in (CHECKOUT / "src", CHECKOUT / "flows")
        for path in root.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"culicast/py.typed", "culicast_flows/py.typed"} <= sources <= packed
    assert any(name.endswith("licenses/LICENSE") for name in packed)


def test_the_demo_runs(shell):
    done = json.loads(shell("culicast demo --json"))
    champions = {run["model"] for run in done["runs"] if run["aliases"] == ["champion"]}
    assert champions >= {"wnv-area", "wnv-map", "facade", "containers"}
    assert all(Path(done["forecast"][role]).stat().st_size for role in ("bulletin", "map"))


def test_the_manuals_model_becomes_a_champion_and_follows_its_code(shell, tmp_path):
    *files, commands, loading = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.M | re.S)
    names = re.findall(r"^`(\S+\.(?:py|toml))`[,:]", PAGE, re.M)
    package = tmp_path / "ovitraps"
    (package / "ovitraps").mkdir(parents=True)
    for name, content in zip(names, files, strict=True):
        (package / name).write_text(content)
    assert "ovitraps version 1 passed the gate and is the champion" in shell(commands)

    registry = json.loads(shell("culicast -C traps status --json"))["tracking_uri"]
    scored = shell('python -c "$CODE"', CODE=loading, MLFLOW_TRACKING_URI=registry)
    cold, warm = json.loads(scored)["probability"].values()
    assert 0 < cold < 0.3 < 0.7 < warm < 1

    record = package / "ovitraps" / "model.py"
    record.write_text(record.read_text().replace("Regression()", "Regression(C=0.1)"))
    shell("uv pip install ./ovitraps")
    (second,) = json.loads(shell("culicast -C traps run --json"))
    assert (second["version"], second["aliases"]) == (2, ["challenger"])
