"""Trying each connection and credential that a workspace is set up to use."""

from functools import partial
from typing import NoReturn

from culicast.lifecycle.doctor import local, places, servers, sources
from culicast.lifecycle.doctor.checks import Check, Finding, run_all
from culicast.lifecycle.workspace import Workspace

__all__ = ["Finding", "examine"]

# Each lists its checks from the file or tool that it is named after.
_GROUPS = {
    "workspace": local.checks,
    "sources.yaml": sources.checks,
    "servers": servers.checks,
    ".dvc/config": places.dvc_remotes,
    "git remotes": places.git_remotes,
    "publish.to": places.publishing,
}


def examine(workspace: Workspace, timeout_s: float) -> list[Finding]:
    checks: list[Check] = []
    for name, group in _GROUPS.items():
        try:
            checks += group(workspace)
        except Exception as error:  # one broken file must not hide the other faults
            checks.append(Check(name, partial(_raise, error), "Correct it"))
    return run_all(checks, timeout_s)


def _raise(error: Exception) -> NoReturn:
    raise error
