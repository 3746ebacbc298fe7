"""Commands that operators have started from the console. They end when it does."""

import os
import subprocess
import threading
from dataclasses import dataclass, field

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.clock import now
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.workspace import Workspace


@dataclass
class Job:
    process: subprocess.Popen[str]
    who: str
    started: str = field(default_factory=now)
    state: str = "running"
    said: str = ""

    def follow(self) -> None:
        results, messages = self.process.communicate()
        # Only the command's own words: a fault's could hold an address with a password.
        is_refusal = self.process.returncode in (InputError.exit_status, RefusedError.exit_status)
        self.said = (f"\n{messages}".rpartition("\nError: ")[2] if is_refusal else results).strip()
        self.state = "failed" if self.process.returncode else "completed"


class Jobs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._variables = with_own_programs()  # before the console changes any for itself
        self.by_command: dict[str, Job] = {}

    def start(self, command: str, who: str) -> bool:
        """False if the last one has not ended."""
        with self._lock:
            if command in self.by_command and self.by_command[command].state == "running":
                return False
            process = subprocess.Popen(
                ["culicast", "-C", os.fspath(self._workspace.root), command],
                env=self._variables | {"CULICAST_USER": who},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
            job = Job(process, who)
            self.by_command = self.by_command | {command: job}
        threading.Thread(target=job.follow, daemon=True).start()
        return True

    def stop(self) -> None:
        for job in self.by_command.values():
            job.process.terminate()
