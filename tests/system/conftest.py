import subprocess
import sys

import pytest

import processes


@pytest.fixture
def isolation():
    """The test runs again by itself, in a namespace with only loopback.

    Its other fixtures are made on both sides, so it must start its servers itself.
    """
    if not processes.can_isolate():
        pytest.skip("needs root, unshare and ip")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "isolation" not in pyfuncitem.fixturenames or processes.only_loopback():
        return None
    done = processes.isolated(
        [sys.executable, "-m", "pytest", "-n0", "-q", "-m", "system", pyfuncitem.nodeid],
        cwd=pyfuncitem.config.rootpath,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout, pytrace=False)
    return True
