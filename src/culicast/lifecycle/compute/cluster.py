"""Ray: a private local one, or the cluster at `RAY_ADDRESS`."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from culicast.core.errors import CulicastError, InputError
from culicast.core.files import scratch
from culicast.core.model import Result, Spread, in_turn
from culicast.core.settings import Resources
from culicast.lifecycle.compute.shared_ray import shared_ray

_LONGEST_TEMP_PATH = 24  # Ray adds about 80 bytes to it, and a socket's path may have 107
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, so a second start needs the same
_GPU_SHARE = 0.25  # one fit of trees leaves most of a GPU idle
_PATIENCE_S = 120  # for a lost node to come back
POLL_S = 5

Nodes = Sequence[Mapping[str, float]]  # the resources of each


@contextmanager
def ray_tasks(
    model: str, resources: Resources, autoscaling: bool
) -> Iterator[tuple[Spread, Resources]]:
    """Yield a `Spread` over Ray, and what each task gets.

    It changes the environment, so give it a process of its own.
    """
    shared = bool(os.environ.get("RAY_ADDRESS"))
    with shared_ray() if shared else _local_ray():
        nodes = live_nodes()
        granted = settle_gpus(resources, nodes)
        grows = shared and autoscaling
        if not grows:
            _check_fits(model, granted, nodes)
        yield partial(_spread, granted, grows), granted


def on_this_machine(work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> list[Result]:
    """The `Spread` for jobs that read the workspace's files. One job is not worth starting Ray."""
    if len(jobs) < 2:
        return in_turn(work, jobs)
    with _local_ray():
        return _spread(Resources(), False, work, jobs)


def _spread(
    resources: Resources, grows: bool, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]
) -> list[Result]:
    import ray

    task = ray.remote(num_cpus=resources.cpus, num_gpus=float(resources.gpus))(work)
    # Jobs share their tables, which are sent once.
    parts = {id(part): part for job in jobs for part in job}
    sent = {key: ray.put(part) for key, part in parts.items()}
    tasks = [task.remote(*(sent[id(part)] for part in job)) for job in jobs]
    watch = RoomWatch(lambda nodes: grows or _fits(resources, nodes))
    while True:
        try:
            return list(results_of(tasks, POLL_S))
        except ray.exceptions.GetTimeoutError:
            watch.check()


class RoomWatch:
    """Ray waits for ever for nodes that it has lost."""

    def __init__(self, has_room: Callable[[Nodes], bool]) -> None:
        self._has_room, self._last_seen = has_room, monotonic()

    def check(self) -> None:
        if self._has_room(live_nodes()):
            self._last_seen = monotonic()
        elif monotonic() - self._last_seen > _PATIENCE_S:
            raise CulicastError(
                f"Ray lost nodes, and for {_PATIENCE_S} s the rest have had no room for the "
                "training. Start them, and run again"
            )


def results_of(tasks: Any, timeout: float | None = None) -> Any:
    """As `ray.get`, for one task or a list."""
    import ray

    try:
        return ray.get(tasks, timeout=timeout)
    except ray.exceptions.GetTimeoutError:
        raise
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, CulicastError):  # its message, without Ray's traceback
            raise error.cause from error
        raise
    except ray.exceptions.RayError as error:  # a node or its memory, after Ray's own retries
        raise CulicastError(f"Ray could not finish: {str(error).splitlines()[0]}") from error


def live_nodes() -> Nodes:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def settle_gpus(resources: Resources, nodes: Nodes) -> Resources:
    if resources.gpus != "auto":
        return resources
    share = _GPU_SHARE if any(node.get("GPU") for node in nodes) else 0.0
    return resources.model_copy(update={"gpus": share})


def _fits(resources: Resources, nodes: Nodes) -> bool:
    cpus, gpus = resources.cpus, float(resources.gpus)
    return any(node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus for node in nodes)


def _check_fits(model: str, resources: Resources, nodes: Nodes) -> None:
    """Ray would wait for ever."""
    if not _fits(resources, nodes):
        sizes = sorted({(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes}, reverse=True)
        has = "; ".join(f"{cpus:g} CPUs and {gpus:g} GPUs" for cpus, gpus in sizes)
        raise InputError(
            f"params.yaml: {model}.resources asks for {resources.cpus} CPUs and "
            f"{resources.gpus:g} GPUs per task, but Ray's nodes have {has}. Ask for less, or set "
            "ray.autoscaling=true if a cluster adds nodes on demand"
        )


@contextmanager
def _local_ray() -> Iterator[None]:
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on Linux too, this keeps every port on loopback
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=_TOKEN,
    )
    import ray

    short = None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
    with scratch(short, "ray") as folder:
        # Unless this file is in its home, Ray asks the clouds' metadata services where it runs,
        # even with usage statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        home, os.environ["HOME"] = str(Path.home()), str(folder)
        try:
            started = ray.init(
                address="local",
                include_dashboard=False,
                _temp_dir=str(folder),
                runtime_env={"env_vars": {"HOME": home}},
            )
        finally:
            os.environ["HOME"] = home
        with started:
            yield
