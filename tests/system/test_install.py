"""The wheel, in a clean environment outside the checkout, and the manual's commands."""

import json
import os
import re
import shutil
import zipfile

import pandas as pd
import pytest

import manual
from helpers import output
from manual import CHECKOUT

pytestmark = pytest.mark.system

PAGE = manual.PAGES["adding-a-model"].read_text("utf-8")
# They share the demo's workspace, so each page finds what those before it have left.
IN_ORDER = """README wnv-map rasters wnv-area facade facade-maps facade-evaluation street-imagery
container-indices containers schedules runbook operating console data""".split()
LEFT_OUT = (
    "open-meteo|modis|planetary-computer|mapillary",  # somebody's service
    "^culicast (demo|up|console|schedule|alerts)",  # these have tests of their own
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("user")


@pytest.fixture(scope="module")
def shell(environment, folder):
    """Runs a script in the user's folder, with the clean environment active."""
    ours = ("PYTHONPATH", "CULICAST_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    start = f"source {environment}/bin/activate\n"
    return lambda script, **more: output(
        "bash", "-ec", start + script, cwd=folder, env=variables | more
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


@pytest.fixture(scope="module")
def office(demo, folder):
    """The demo's workspace, with its data also under the names that the manual gives them."""
    root = shutil.copytree(demo[1]["workspace"], folder / "demo")
    given = root / "generated"
    links = {"provinces.geojson": "areas.geojson", "detections.csv": "detections.csv"}
    links |= dict.fromkeys(("blocks.geojson", "tracts.geojson"), "blocks.geojson")
    links |= dict.fromkeys(("photos", "new-photos"), "facades")
    for name, target in links.items():
        (root / name).symlink_to(given / target)
    (folder / "granules").symlink_to(given / "rasters")
    (root / "IN").mkdir()
    for image in sorted((given / "rasters").glob("ndvi_*"))[:3]:
        shutil.copy(image, root / "IN")
    photos = pd.read_csv(given / "facades" / "photos.csv")
    photos.assign(image="generated/facades/" + photos["image"]).to_csv(
        root / "grades.csv", index=False
    )
    shutil.copytree(given / "facades", root / "survey")
    photos.rename(columns={"group": "block"}).to_csv(root / "survey" / "grades.csv", index=False)
    graded = {"inspector": photos["grade"], "prediction": photos["grade"].clip(2, 4)}
    pd.DataFrame(graded).to_csv(root / "graded.csv", index=False)
    survey = pd.read_csv(given / "containers.csv")
    for name in ("survey.csv", "new.csv"):
        survey.to_csv(root / name, index=False)
    survey[["premise", "stratum"]].drop_duplicates().to_csv(root / "premises.csv", index=False)
    (root / "pools.csv").write_text("area,week,pool_size,result\nA,30,50,1\nA,30,40,0\n")
    return root, survey


@pytest.mark.parametrize("page", IN_ORDER)
def test_the_manuals_commands_run(shell, office, folder, page):
    root, survey = office
    if page == "containers":
        theirs = {"pupae": "Pupas", "premise": "Quadra", "kind": "Tipo"}
        survey.rename(columns=theirs).to_csv(root / "survey.csv", index=False)
    lines = [line for line in manual.commands(page) if not re.search("|".join(LEFT_OUT), line)]
    assert lines
    for line in lines:
        # Today is either out of season, or long after the demo's data.
        allowed = " || [ $? = 2 ]" if line == "culicast forecast" else ""
        assert shell(f"cd '{root}'\n{line}{allowed}", HOME=str(folder)) or allowed


def test_no_page_is_overlooked():
    rest = manual.PAGES.keys() - {*IN_ORDER, "adding-a-model", "bulletins", "deploying"}
    assert [line for page in rest for line in manual.commands(page)] == []


def test_the_manuals_model_becomes_a_champion_and_follows_its_code(shell, folder):
    *files, commands, loading = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.M | re.S)
    names = re.findall(r"^`(\S+\.(?:py|toml))`[,:]", PAGE, re.M)
    package = folder / "ovitraps"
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
