"""`kill -9` at random moments."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice

import psutil

from faults.site import MODEL, Command, Outcome, Site, expect

OPERATIONS = ("retraining", "promotion", "forecast")
_EARLIER = (1, 0.85, 0.6, 0.3, 0.1)
_POLL_S = 0.002
_ORPHANS_S = 60


def kills(site: Site, count: int) -> Iterator[Outcome]:
    order = list(islice(cycle(OPERATIONS), count))
    moments = {name: site.moments(order.count(name)) for name in OPERATIONS}
    seconds = {"retraining": site.seconds("retraining"), "forecast": site.seconds("forecast")}
    seconds["promotion"] = _seconds_locked(site)
    for number, operation in enumerate(order):
        yield _kill(site, operation, moments[operation].pop(0), seconds[operation], number % 2 == 0)


def _kill(site: Site, operation: str, share: float, seconds: float, whole_tree: bool) -> Outcome:
    # An operation may end sooner than it did when it was timed. Another then takes its place.
    for earlier in _EARLIER:
        job = site.job(operation)
        command = job.start()
        if landed := _is_busy_after(command, operation, earlier * share * seconds):
            break
        command.succeed()
    started = command.kill(whole_tree) if landed else []
    name = f"kill {'tree' if whole_tree else 'process'}: {operation} at {earlier * share:.0%}"
    doing = "Holding the alias lock" if operation == "promotion" else command.said() or "Starting"
    outcome = Outcome(name, doing.splitlines()[-1].split(" from ")[0], landed)
    site.inspect(outcome)
    site.recover(outcome, job)
    with outcome.check("other"):
        expect(landed, "it always ended before the kill")
        _, left = psutil.wait_procs(started, _ORPHANS_S)
        expect(not left, f"still running: {left}")
    return outcome


def _is_busy_after(command: Command, operation: str, delay: float) -> bool:
    if operation != "promotion":
        return command.lasts(delay)
    _await_lock(command)
    time.sleep(delay)
    return _holds_lock(command)


def _seconds_locked(site: Site) -> float:
    """A promotion only starts up and reads until it has the lock, so that is when it is killed."""
    command = site.promotion().start()
    _await_lock(command)
    began = time.monotonic()
    while _holds_lock(command):
        time.sleep(_POLL_S)
    seconds = time.monotonic() - began
    command.succeed()
    return seconds


def _await_lock(command: Command) -> None:
    while not _holds_lock(command) and command.process.poll() is None:
        time.sleep(_POLL_S)


def _holds_lock(command: Command) -> bool:
    with suppress(psutil.Error):
        return any(file.path.endswith(f"{MODEL}-aliases") for file in command.process.open_files())
    return False
