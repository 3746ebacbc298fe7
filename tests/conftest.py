import gc
import os
import sys
from datetime import date
from pathlib import Path

import pytest
from hypothesis import settings

import culicast.lifecycle  # noqa: F401  (turns the tools' telemetry off)

# As in the command line: without cached bytecode, each import of a tool is several times slower.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
gc.set_threshold(200_000)

# Tests must never reach a developer's own servers or accounts.
_ACCOUNTS = tuple("AWS_ OPEN_METEO_ EARTHDATA_ CDSE_ MAPILLARY_ KARTAVIEW_ GOOGLE_MAPS_".split())
for name in list(os.environ):
    if name.startswith(_ACCOUNTS) or name.endswith(
        ("TRACKING_URI", "REGISTRY_URI", "PREFECT_API_URL", "PREFECT_HOME", "RAY_ADDRESS")
    ):
        del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("CULICAST_REFERENCE_DATA")
    if not folder:
        pytest.skip("CULICAST_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def italy(reference_data):
    return reference_data / "italy"


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A small region's files: seasons 2019 to 2023, and 2024 to the end of July."""
    from culicast.wnv.area.generate import generate

    return generate(tmp_path_factory.mktemp("generated"), areas=30, seasons=range(2019, 2025))


@pytest.fixture
def inputs(generated):
    from helpers import read_inputs

    return read_inputs(generated)


@pytest.fixture(scope="session")
def landscape(tmp_path_factory):
    """A small island with imagery for the seasons 2022 to 2024."""
    import numpy as np

    from culicast.lifecycle.creation import create
    from culicast.wnv.area.generate import island
    from culicast.wnv.scene import Scene
    from helpers import add_rasters

    folder = tmp_path_factory.mktemp("landscape")
    areas = island(12, np.random.default_rng(1), centre=(18.3, 35.8), size=0.36)
    scene = Scene(areas, 2022, date(2024, 12, 31), seed=1)
    scene.write_rasters(folder / "rasters", date(2021, 10, 1), ndvi_per_km=1)
    rasters, _ = add_rasters(create(folder / "workspace"), folder / "rasters", areas)
    return scene, {"areas": areas, "detections": scene.detections(), "rasters": rasters}


@pytest.fixture
def scene(landscape):
    return landscape[0]


@pytest.fixture
def map_inputs(landscape):
    return {name: table.copy() for name, table in landscape[1].items()}
