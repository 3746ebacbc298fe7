"""Commands that operators have started from the console. They end when it does."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.clock import now
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.runs import OUT_OF_SEASON, last_runs
from culicast.lifecycle.workspace import Workspace

_FLOWS = {"run": "retrain", "forecast": "forecast"}


@dataclass
class Job:
    process: subprocess.Popen[str]
    who: str
    started: str = field(default_factory=now)
    ended: str | None = None
    state: str = "running"
    outcome: str = "running"  # as a run's
    said: str = ""

    def follow(self, workspace: Workspace, flow: str) -> None:
        results, messages = self.process.communicate()
        # Only the command's own words: a fault's could hold an address with a password.
        is_refusal = self.process.returncode in (InputError.exit_status, RefusedError.exit_status)
        self.said = (f"\n{messages}".rpartition("\nError: ")[2] if is_refusal else results).strip()
        run = last_runs(workspace).get(flow)
        recorded = (
            run["outcome"] if run and run["ended"] and run["started"] >= self.started else None
        )
        # Out of season the exit status is 2, though nothing has failed.
        failed = self.process.returncode != 0 and recorded != OUT_OF_SEASON
        self.ended, self.outcome = now(), "failed" if failed else recorded or "completed"
        self.state = "failed" if failed else "completed"


class Jobs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._variables = with_own_programs()  # before the console changes any for itself
        self.by_command: dict[str, Job] = {}

    def start(self, command: str, options: Sequence[str], who: str) -> bool:
        """False if the last one has not ended."""
        with self._lock:
            if command in self.by_command and self.by_command[command].state == "running":
                return False
            process = subprocess.Popen(
                ["culicast", "-C", os.fspath(self._workspace.root), command, *options],
                env=self._variables | {"CULICAST_USER": who},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
            job = Job(process, who)
            self.by_command = self.by_command | {command: job}
        threading.Thread(
            target=job.follow, args=(self._workspace, _FLOWS[command]), daemon=True
        ).start()
        return True

    def current(self, runs: Mapping[str, Any]) -> dict[str, Job]:
        """Without those that a later run of their flow has outdated."""
        return {
            command: job
            for command, job in self.by_command.items()
            if job.ended is None or runs.get(_FLOWS[command], {}).get("started", "") <= job.ended
        }

    def stop(self) -> None:
        for job in self.by_command.values():
            job.process.terminate()
