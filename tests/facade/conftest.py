import shutil

import pytest

from culicast.facade.generate import generate


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """The table of 180 generated facades, in 30 blocks."""
    return generate(tmp_path_factory.mktemp("drawn"))["facades"]


@pytest.fixture
def table(drawn, tmp_path):
    return shutil.copytree(drawn.parent, tmp_path / "photos") / drawn.name
