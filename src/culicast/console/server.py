"""Listening for the console's requests."""

import gc
import ipaddress
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

import uvicorn

from culicast.console.app import create_app
from culicast.console.views import templates
from culicast.core.errors import InputError
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.servers import tokens
from culicast.lifecycle.status import status
from culicast.lifecycle.workspace import Workspace


def serve(
    workspace: Workspace,
    host: str,
    port: int,
    names: Sequence[str],
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` gets the link once requests are taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"The console cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host"
        ) from error
    with listener, suppress(KeyboardInterrupt):
        # asyncio leaves this off on a socket that it is handed, which holds up each page by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        shown = "localhost" if address.is_unspecified else f"[{bound}]" if ":" in bound else bound
        # What a team's server prints ends up in logs, so only named tokens open it.
        token = tokens.generate() if address.is_loopback and not names else None
        app = create_app(workspace, token, [shown, *names])
        _warm_up(workspace)
        # An access log would hold the tokens in links.
        config = uvicorn.Config(
            app, access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
        )
        announce(f"http://{shown}:{port}/" + (f"?token={token}" if token else ""))
        try:
            uvicorn.Server(config).run([listener])
        finally:
            app.state.jobs.stop()


def _warm_up(workspace: Workspace) -> None:
    """Pay for imports and compilation now, so that the first visitor does not."""
    # By default, MLflow would keep a page waiting for minutes on a server that is down.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    if Registry(workspace).is_embedded:  # a shared one may not be up yet
        status(workspace)
    for name in templates.list_templates():
        templates.get_template(name)
    gc.freeze()  # a collection that walked all the imported modules would stall a page
