"""The Prefect server of a single command. It serves on the socket that it is handed."""

import gc
import os
import socket
import sys
import threading


def main(descriptor: int) -> None:
    gc.set_threshold(200_000)  # its start is mostly imports
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))

    def end_with_command() -> None:
        os.read(0, 1)  # returns when the command ends, even if it is killed
        server.should_exit = True

    threading.Thread(target=end_with_command, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])
    gc.freeze()


if __name__ == "__main__":
    main(int(sys.argv[1]))
