"""The short form of the fault drill: one of each kind of fault."""

import subprocess
import sys

import pytest

import drill
from processes import can_isolate
from servers import missing_programs

pytestmark = pytest.mark.system


def test_every_kind_of_fault_is_survived():
    if missing_programs() or not can_isolate():
        pytest.skip("it needs root, unshare, ip, SeaweedFS and PostgreSQL")
    # This seed's moments all come after start-up.
    command = [
        sys.executable,
        drill.__file__,
        "--kills=3",
        "--fills=1",
        "--callers=6",
        "--seed=135",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    for fault in ("3 of 3 kills", "full disk", "S3 down", "lost Ray node", "MLflow server"):
        assert fault in done.stdout
