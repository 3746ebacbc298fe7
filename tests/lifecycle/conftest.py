import shutil
from datetime import date

import pytest

from culicast.lifecycle.creation import create
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import embedded
from culicast.lifecycle.workspace import Workspace
from helpers import QUICK_SETTINGS, read_inputs, train_version


def _copy(workspace, folder):
    return Workspace.at(shutil.copytree(workspace.root, folder / "copy of it, è 100%"))


@pytest.fixture(scope="session")
def _empty(tmp_path_factory):
    workspace = create(tmp_path_factory.mktemp("empty"))
    set_params(workspace, QUICK_SETTINGS)
    embedded.create(workspace)
    return workspace


@pytest.fixture(scope="session")
def _with_champion(_empty, generated, tmp_path_factory):
    workspace = _copy(_empty, tmp_path_factory.mktemp("champion"))
    train_version(workspace, read_inputs(generated), date(2022, 12, 31))
    return workspace


@pytest.fixture(scope="session")
def _with_challenger(_with_champion, generated, tmp_path_factory):
    workspace = _copy(_with_champion, tmp_path_factory.mktemp("challenger"))
    train_version(workspace, read_inputs(generated), date(2023, 12, 31))
    return workspace


@pytest.fixture
def empty(_empty, tmp_path):
    return _copy(_empty, tmp_path)


@pytest.fixture
def with_champion(_with_champion, tmp_path):
    """Version 1, trained through 2022."""
    return _copy(_with_champion, tmp_path)


@pytest.fixture
def with_challenger(_with_challenger, tmp_path):
    """Version 2, trained through 2023, waits beside the champion."""
    return _copy(_with_challenger, tmp_path)
