"""The Prefect server of one command, or with `--page` of `up`, on the socket that it is handed."""

import gc
import os
import socket
import sys
import threading

from culicast.lifecycle.servers.serving import PAGE_POLICY


def main(descriptor: int, with_page: bool) -> None:
    gc.set_threshold(200_000)  # its start is mostly imports
    import uvicorn
    from prefect.server.api import collections
    from prefect.server.api.server import create_app

    # Without these addresses on GitHub, it answers from the copies that it ships.
    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))
    app = create_app(ephemeral=not with_page, final=True)
    config = uvicorn.Config(
        app, log_level="error", timeout_graceful_shutdown=3, headers=[PAGE_POLICY]
    )
    server = uvicorn.Server(config)

    def end_with_command() -> None:
        os.read(0, 1)  # returns when the command ends, even if it is killed
        server.should_exit = True

    threading.Thread(target=end_with_command, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])
    gc.freeze()


if __name__ == "__main__":
    main(int(sys.argv[1]), "--page" in sys.argv)
