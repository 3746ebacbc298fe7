"""What this machine and the workspace's own files must offer."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from culicast.core.errors import CulicastError, some
from culicast.lifecycle import alerts, revisions
from culicast.lifecycle.doctor.checks import Caution, Check
from culicast.lifecycle.doctor.places import try_folder
from culicast.lifecycle.params import read_params
from culicast.lifecycle.programs import call
from culicast.lifecycle.workspace import Workspace

_LEAST_GB, _LOW_GB = 1, 10


def checks(workspace: Workspace) -> list[Check]:
    own = "Give the workspace to the user that runs Culicast"
    return [
        Check("git", partial(_git, workspace), own),
        Check("workspace", partial(_workspace, workspace), own),
        Check("disk", partial(_disk, workspace), "Check the disk"),
        Check("alerts", partial(_alerts, workspace), own),
    ]


def _git(workspace: Workspace) -> str:
    version = call("git", ["git", "--version"], workspace.root, {})
    revisions.is_owned(workspace)  # which fails without a repository that git trusts
    return version


def _workspace(workspace: Workspace) -> str:
    read_params(workspace)
    revisions.refuse_credentials(workspace)
    return f"{try_folder(workspace.root)}, and params.yaml is valid"


def _disk(workspace: Workspace) -> str:
    places = (workspace.root, Path(tempfile.gettempdir()))
    free_gb, place = min((shutil.disk_usage(each).free / 1e9, each) for each in places)
    told = f"{free_gb:,.1f} GB are free for {place}"
    if free_gb < _LOW_GB:
        raise (CulicastError if free_gb < _LEAST_GB else Caution)(f"Only {told}. Free some space")
    return told


def _alerts(workspace: Workspace) -> str:
    if not (names := list(alerts.channels(workspace))):
        raise Caution("Nobody is told of a failure. Set CULICAST_ALERT_URLS")
    return f"Well-formed, and not tried: {some(names)}"
