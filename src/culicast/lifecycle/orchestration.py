"""Starting flows by their entry-point names, on `PREFECT_API_URL` or on a temporary server."""

import atexit
import os
import pkgutil
import secrets
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any

from culicast.core.errors import CulicastError
from culicast.lifecycle.workspace import Workspace

_START_S = 300
_STOP_S = 15


def load_flow(workspace: Workspace, name: str, preload: Sequence[str] = ()) -> Callable[..., Any]:
    """Call it before Prefect is imported. The `preload` modules load while the server starts."""

    def load() -> Callable[..., Any]:
        flow: Callable[..., Any] = entry_points(group="culicast.flows")[name].load()
        return flow

    os.environ.setdefault("PREFECT_HOME", str(workspace.state / "prefect"))
    if os.environ.get("PREFECT_API_URL"):
        return load()
    # Two servers must not build the database's schema at once.
    with workspace.locked("Prefect start-up", wait_s=-1):
        api = _start_server()
        flow = load()
        for module in preload:
            pkgutil.resolve_name(module)
        try:
            urllib.request.urlopen(f"{api}/health", timeout=_START_S).close()
        except OSError as error:
            raise CulicastError(f"Prefect's server did not start: {error}") from error
    return flow


def _start_server() -> str:
    """Prefect's own temporary server would start only after all imports, and outlive a kill."""
    # It is on loopback, but other users of this machine could still reach it.
    login = f"culicast:{secrets.token_hex(16)}"
    unproxied = [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1"]
    os.environ.update(
        PREFECT_SERVER_API_AUTH_STRING=login,
        PREFECT_API_AUTH_STRING=login,
        PREFECT_SERVER_UI_ENABLED="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        no_proxy=",".join(filter(None, unproxied)),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "culicast_flows.server", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # after Ctrl-C, the flow still has to report its end
        )
        api = os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
    # Registered before Prefect's own handlers, so it runs after they have sent their last events.
    atexit.register(_stop, server)
    return api


def _stop(server: subprocess.Popen[bytes]) -> None:
    try:
        server.communicate(timeout=_STOP_S)
    except subprocess.TimeoutExpired:
        server.kill()
