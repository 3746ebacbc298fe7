"""Programs in the background, and the namespaces that keep them apart."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from culicast.lifecycle.environment import with_own_programs

Command = Sequence[str | Path]
Ready = Callable[[], bool] | str  # a test, or words that the program prints

# When the first process of this namespace ends, the kernel ends all the others.
OWN_PROCESSES = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
_LOOPBACK_UP = ("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$0" "$@"')
_START_S = 300


def only_loopback() -> bool:
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def can_isolate() -> bool:
    """It takes root, `unshare` and `ip`."""
    probe = [*OWN_PROCESSES, *_LOOPBACK_UP, "true"]
    return bool(shutil.which("unshare")) and not subprocess.call(probe, stderr=subprocess.DEVNULL)


def isolated(command: Command = (), **options) -> subprocess.CompletedProcess:
    """Run a command, or this program again, with only loopback. Nothing of it outlives it."""
    command = command or [sys.executable, *sys.orig_argv[1:]]
    # The shell stays, to collect the orphans.
    first = ["sh", "-c", '"$0" "$@"; exit $?']
    return subprocess.run([*OWN_PROCESSES, *_LOOPBACK_UP, *first, *command], check=False, **options)


def hiding(folders: Sequence[Path]) -> list[str]:
    """The prefix for a command to which these folders are empty and cannot be written."""
    mounts = [f"mount -t tmpfs -o ro none {shlex.quote(str(folder))}" for folder in folders]
    return ["unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$0" "$@"'])]


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Service:
    """A program that can be killed and started again. It runs in the folder of its log."""

    def __init__(
        self, command: Command, variables: Mapping[str, str], log: Path, ready: Ready
    ) -> None:
        self.command, self.variables, self.log, self.ready = command, variables, log, ready
        self.process: psutil.Popen | None = None

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            earlier = log.tell()
            self.process = psutil.Popen(
                self.command,
                cwd=self.log.parent,
                env=with_own_programs() | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + _START_S
        while not self._is_ready(earlier):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"No start. {self.log} ends:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.2)

    def _is_ready(self, earlier: int) -> bool:
        if isinstance(self.ready, str):
            return self.ready.encode() in self.log.read_bytes()[earlier:]
        return self.ready()

    def kill(self) -> None:
        """As a power cut would. SeaweedFS takes half a minute to stop politely."""
        if self.process is None:
            return
        with suppress(psutil.NoSuchProcess):
            for child in self.process.children(recursive=True):  # some leave the group
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, 9)
        self.process.wait()
        self.process = None

    @contextmanager
    def running(self) -> Iterator["Service"]:
        try:
            self.start()
            yield self
        finally:
            self.kill()
