"""What surrounds the work of every flow: its record, its time limit and its alerts."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.utilities.timeout import timeout

from culicast.core.errors import CulicastError
from culicast.lifecycle.alerts import close_ended, send_new
from culicast.lifecycle.params import read_params
from culicast.lifecycle.runs import Report, last_runs, recorded
from culicast.lifecycle.workspace import Workspace


class _Overtime(TimeoutError):
    """Not any other timeout, such as a socket's."""


@contextmanager
def running(workspace: Workspace, flow: str, name: str | None = None) -> Iterator[Report]:
    """Enter it after any queue, whose time is not the run's. `name` is its key in `last_runs`."""
    name = name or flow
    if last_runs(workspace).get(name, {}).get("state") == "crashed":
        send_new(workspace)  # a killed run could not, and this one replaces its record
    close_ended(workspace)
    try:
        with recorded(workspace, name) as report, _limited(workspace, flow):
            yield report
    finally:
        send_new(workspace)


@contextmanager
def _limited(workspace: Workspace, flow: str) -> Iterator[None]:
    key = "forecast" if flow == "replay" else flow
    hours = getattr(read_params(workspace).schedule.hours, key)
    try:
        # It interrupts as Ctrl-C does: no step catches it, and a stage ends with its caller.
        with timeout(hours * 3600, _Overtime):
            yield
    except _Overtime as error:
        raise CulicastError(
            f"The run was stopped at its limit of {hours:g} hours. If it needs longer, raise "
            f"schedule.hours.{key} in params.yaml"
        ) from error
