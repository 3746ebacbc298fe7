"""Models from installed packages. `system/test_install.py` takes one through the lifecycle."""

import runpy
import sys

import pytest

from culicast.core.errors import CulicastError
from culicast.lifecycle import catalog

RECORD = """
from dataclasses import replace
from culicast.containers.model import MODEL, SURVEY
MODEL = replace(MODEL, name="traps", inputs=({schema},))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Shows the catalog a package with this record and entry point."""

    def install(record, name="traps"):
        for path, text in {
            "traps/model.py": record,
            "traps-1.dist-info/METADATA": "Name: traps\n",
            "traps-1.dist-info/entry_points.txt": f"[culicast.models]\n{name}=traps.model:MODEL",
        }.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(catalog, "MODELS", runpy.run_path(catalog.__file__)["MODELS"])

    yield install
    for module in ("traps", "traps.model"):
        sys.modules.pop(module, None)


def test_an_installed_model_is_listed_without_being_loaded(install, tmp_path):
    install(RECORD.format(schema="SURVEY"))
    assert catalog.check_name("traps") == "traps"
    assert "traps" not in sys.modules
    assert catalog.models()[-1].inputs == (catalog.inputs()["containers"],)
    own = [path for path in catalog.code_files("traps") if "core" not in path.parts]
    assert own == [tmp_path / "traps" / "model.py"]


@pytest.mark.parametrize(
    ("record", "name", "message"),
    [
        ("import absent", "traps", "traps does not load from traps.model:MODEL .* 'absent'"),
        (RECORD.format(schema="SURVEY"), "other", "is named traps"),
        (RECORD.format(schema="SURVEY"), "facade", "both claim the name facade"),
        (RECORD.format(schema="replace(SURVEY, columns=())"), "traps", "input containers anew"),
    ],
    ids=["broken", "misnamed", "a taken name", "a taken input"],
)
def test_a_faulty_package_is_named(install, record, name, message):
    with pytest.raises(CulicastError, match=message):  # noqa: PT012  (either step may find it)
        install(record, name)
        catalog.inputs()
