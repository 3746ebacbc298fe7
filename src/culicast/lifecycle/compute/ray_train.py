"""Teams of workers on Ray Train. Importing it takes seconds, so only the fits themselves do."""

import os
import secrets
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from culicast.core.errors import CulicastError, InputError
from culicast.core.settings import Team
from culicast.core.teams import Result, Together, Worker
from culicast.lifecycle.compute.cluster import POLL_S, Nodes, RoomWatch, live_nodes, results_of

STORAGE_VARIABLE = "CULICAST_RAY_STORAGE"
_RESTARTS = 3
_BYTES_PER_CPU_TEAM = 10**10  # about what the paper's network needs for a batch of 16
_STATE_FILE = "state"
_QUICKER = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # each checkpoint waits for the next check
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process whose warnings no loop reads
}
_LOOPBACK_ONLY = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_RAS_ENABLE": "0"}


def on_ray_train(storage: Path, autoscaling: bool) -> Together:
    """A `Together` for the Ray that is up. Checkpoints stay under `storage` until it returns.

    If it raises, disconnect: until then Ray holds the places of the teams that were ended.
    """
    return partial(_run_teams, storage.resolve(), autoscaling)


def plan_teams(team: Team, nodes: Nodes, autoscaling: bool = False) -> tuple[Team, int]:
    """What each worker gets, and how many teams the nodes hold at once."""
    has_gpus = any(node.get("GPU") for node in nodes)
    gpus = float(has_gpus) if team.gpus == "auto" else team.gpus
    if gpus > 1:
        raise InputError(
            "params.yaml: team.gpus: a worker uses one GPU. Raise team.workers instead"
        )
    team = team.model_copy(update={"gpus": gpus})
    places = _places(team, nodes)
    roomy = sum(
        int((node.get("memory", 0) + node.get("object_store_memory", 0)) // _BYTES_PER_CPU_TEAM)
        for node in nodes
        if node.get("CPU", 0) >= team.cpus
    )
    if places < team.workers and not autoscaling:  # Ray would wait for ever
        raise InputError(
            f"params.yaml: team.workers is {team.workers}, but Ray's nodes have room for {places} "
            f"with team.cpus={team.cpus} and team.gpus={gpus:g}. Ask for less, or set "
            "ray.autoscaling=true if a cluster adds nodes on demand"
        )
    at_once = places // team.workers if gpus else min(places // team.workers, roomy)
    return team, max(1, at_once)


def _places(team: Team, nodes: Nodes) -> int:
    """How many of its workers the nodes hold."""
    gpus, places = float(team.gpus), 0
    for node in nodes:
        by_cpu = int(node.get("CPU", 0) // team.cpus)
        places += min(by_cpu, int(node.get("GPU", 0)) * int(1 / gpus)) if gpus else by_cpu
    return places


def _run_teams(
    storage: Path,
    autoscaling: bool,
    loop: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    team: Team,
) -> list[Result]:
    import ray

    grows = autoscaling and bool(os.environ.get("RAY_ADDRESS"))
    nodes = live_nodes()
    team, at_once = plan_teams(team, nodes, grows)
    files, folder = _new_folder(storage, several_machines=grows or len(nodes) > 1)
    # The head is the one node that is never taken away.
    fitters = ray.remote(_Fitter).options(num_cpus=0, resources={"node:__internal_head__": 0.001})
    running: dict[Any, tuple[int, Any]] = {}
    results: dict[int, Result] = {}
    waiting = list(enumerate(jobs))
    watch = RoomWatch(lambda nodes: grows or _places(team, nodes) >= team.workers)
    try:
        while waiting or running:
            while waiting and (grows or len(running) < at_once):
                number, job = waiting.pop(0)
                # Inside a list, Ray leaves it packed until a worker asks for it.
                work = [ray.put((loop, job))]
                fitter: Any = fitters.remote()
                task = fitter.fit.remote(work, team, files, folder, f"job-{number}")
                running[task] = number, fitter
            for done in ray.wait(list(running), timeout=POLL_S)[0]:
                results[running[done][0]] = results_of(done)
                ray.kill(running.pop(done)[1])
            watch.check()
    finally:
        for _, fitter in running.values():
            ray.kill(fitter)
        with suppress(OSError):  # not worth losing the results for
            files.delete_dir(folder)
    return [results[number] for number in range(len(jobs))]


def _new_folder(storage: Path, several_machines: bool) -> tuple[Any, str]:
    """Ray resumes from whatever it finds under a run's name, so no folder is used twice."""
    from pyarrow.fs import FileSystem

    shared = os.environ.get(STORAGE_VARIABLE)
    remedy = f"Set {STORAGE_VARIABLE} to an s3:// address or a full path that every node can write"
    if several_machines and not shared:
        raise InputError(f"Ray's machines need a shared place for checkpoints. {remedy}")
    try:
        files, root = FileSystem.from_uri(shared or storage.as_uri())
        folder = f"{root.rstrip('/')}/{secrets.token_hex(8)}"
        files.create_dir(folder)
    except (OSError, ValueError) as error:  # its text may quote an address with a key in it
        raise InputError(f"The place for checkpoints cannot be written. {remedy}") from error
    return files, folder


def _fit(work: list[Any], team: Team, files: Any, folder: str, name: str) -> Any:
    for variable, value in _QUICKER.items():
        os.environ.setdefault(variable, value)
    from ray import train
    from ray.train.torch import TorchTrainer

    class StopAtOwnErrors(train.UserCallback):  # starting again would not mend them
        def after_exception(self, run_context: Any, worker_exceptions: dict[int, Any]) -> None:
            for error in worker_exceptions.values():
                if isinstance(error, CulicastError):
                    raise error

    trainer = TorchTrainer(
        partial(_work, work[0], team),
        torch_config=_torch_config("nccl" if team.gpus == 1 else "gloo"),  # NCCL shares no GPU
        scaling_config=train.ScalingConfig(
            num_workers=team.workers,
            use_gpu=bool(team.gpus),
            resources_per_worker={"CPU": team.cpus, "GPU": float(team.gpus)},
        ),
        run_config=train.RunConfig(
            name=name,
            storage_path=folder,
            storage_filesystem=files,
            failure_config=train.FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=train.CheckpointConfig(num_to_keep=1),
            callbacks=[StopAtOwnErrors()],  # type: ignore[list-item]
        ),
    )
    try:
        return trainer.fit().return_value  # type: ignore[attr-defined]
    except train.ControllerError as error:
        raise error.controller_failure from None
    except train.WorkerGroupError as error:
        last = str(next(iter(error.worker_failures.values()), error)).strip().partition("\n")[0]
        raise CulicastError(
            f"Training failed {_RESTARTS + 1} times, last with: {last}\nIf memory ran out, lower "
            "the batch, or raise team.cpus so that fewer networks train at once"
        ) from error


class _Fitter:
    """A fit blocks. In an actor, it can be ended with its workers when another job fails."""

    fit = staticmethod(_fit)


def _torch_config(backend: str) -> Any:
    """Ray's own rendezvous listens on every interface, so it is kept for teams that need it."""
    import ray
    from ray.train.torch import TorchConfig

    class PrivateBackend(TorchConfig().backend_cls):  # type: ignore[misc]
        def on_start(self, group: Any, config: Any) -> None:
            if len(set(group.execute(lambda: ray.get_runtime_context().get_node_id()))) > 1:
                super().on_start(group, config)
            elif len(group) > 1:
                group.execute(_meet_in_file, config.backend, secrets.token_hex(8))

    class PrivateConfig(TorchConfig):
        backend_cls = PrivateBackend

    return PrivateConfig(backend)


def _meet_in_file(backend: str, name: str) -> None:
    import ray.train
    from torch import distributed

    os.environ.update(_LOOPBACK_ONLY)
    context = ray.train.get_context()
    file = Path(ray.get_runtime_context().get_temp_dir(), name)
    distributed.init_process_group(
        backend,
        f"file://{file}",
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
    )


def _work(packed: Any, team: Team) -> Any:
    import ray.train
    import torch

    torch.set_num_threads(team.cpus)
    loop, job = ray.get(packed)
    worker = _RayWorker(ray.train.get_context().get_world_rank(), team.workers, team.gpus)
    result = loop(worker, *job)
    return result if worker.rank == 0 else None


class _RayWorker(Worker):
    def checkpoint(self, write: Callable[[Path], object]) -> None:
        from ray import train

        if self.rank > 0:
            train.report({})
            return
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, _STATE_FILE))
            train.report({}, train.Checkpoint.from_directory(folder))

    def resume(self, read: Callable[[Path], object]) -> None:
        from ray import train

        if last := train.get_checkpoint():
            with last.as_directory() as folder:
                read(Path(folder, _STATE_FILE))
