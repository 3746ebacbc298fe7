"""MLflow, Prefect and Ray, where the variables name shared ones."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx

from culicast.core.errors import CulicastError, InputError, some
from culicast.core.files import scratch
from culicast.lifecycle import catalog
from culicast.lifecycle.compute.cluster import live_nodes
from culicast.lifecycle.compute.ray_train import STORAGE_VARIABLE
from culicast.lifecycle.compute.shared_ray import on_each_node, shared_ray
from culicast.lifecycle.doctor.checks import REQUEST_S, Caution, Check
from culicast.lifecycle.doctor.places import S3_REMEDY, probe_name, try_checkpoints
from culicast.lifecycle.model_state import BROKEN, ModelState
from culicast.lifecycle.params import read_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.servers import schedules
from culicast.lifecycle.servers.orchestration import FLOW_PREFIX
from culicast.lifecycle.workspace import Workspace

_MLFLOW_REMEDY = "Check MLFLOW_TRACKING_URI, MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
_RAY_REMEDY = (
    "Check RAY_ADDRESS and RAY_AUTH_TOKEN, that this machine is a node, and that all nodes have "
    "the same Python and Ray"
)


def checks(workspace: Workspace) -> Iterator[Check]:
    yield Check("MLflow", partial(_mlflow, workspace), _MLFLOW_REMEDY)
    if api := os.environ.get("PREFECT_API_URL"):
        remedy = "Check PREFECT_API_URL, which ends in /api, and that the server runs"
        yield Check("Prefect", partial(_prefect, workspace, api), remedy)
    if os.environ.get("RAY_ADDRESS"):
        yield Check("Ray", partial(_ray, workspace), _RAY_REMEDY)
    if storage := os.environ.get(STORAGE_VARIABLE):
        yield Check(STORAGE_VARIABLE, partial(try_checkpoints, storage), S3_REMEDY)


def _mlflow(workspace: Workspace) -> str:
    registry = Registry(workspace)
    trained = [name for name in catalog.MODELS if registry.registered(name)]
    told = (
        "The registry is in the workspace" if registry.is_embedded else _shared(registry, trained)
    )
    if broken := [each for name in trained for each in ModelState(registry, name).problems(BROKEN)]:
        raise CulicastError(" ".join(map(str, broken)))
    return told


def _shared(registry: Registry, trained: list[str]) -> str:
    from mlflow.exceptions import MlflowException

    client = registry.client
    # An experiment can never be wholly deleted, so none is made for this.
    own = client.get_experiment_by_name(trained[0]) if trained else None
    location = (own or client.get_experiment("0")).artifact_location
    if urlsplit(location).scheme in ("", "file"):
        raise Caution(
            f"It keeps artifacts in {location}, which each machine takes to be on its own disk. "
            "Use a server that was started with --artifacts-destination"
        )
    try:
        _try_artifacts(location, registry.uri)
    except MlflowException as error:
        if not own and error.get_http_status_code() == httpx.codes.FORBIDDEN:
            raise Caution("The login works. Check artifacts again after the first run") from error
        raise CulicastError(
            f"The login works, but artifacts do not ({error}). Check this user's rights, and the "
            "server's access to its bucket"
        ) from error
    return f"Wrote and read an artifact at {registry.shown_uri}"


def _try_artifacts(location: str, server: str) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    artifacts, name = get_artifact_repository(location, server), probe_name()
    with scratch() as folder:
        (folder / name).write_text("probe")
        artifacts.log_artifact(str(folder / name))
        try:
            artifacts.download_artifacts(name, str(folder))
        finally:
            artifacts.delete_artifacts(name)


def _prefect(workspace: Workspace, api: str) -> str:
    """Over plain HTTP, since the lifecycle runs without Prefect."""
    login, key = os.environ.get("PREFECT_API_AUTH_STRING"), os.environ.get("PREFECT_API_KEY")

    def find(kind: str, query: dict[str, Any]) -> Any:
        reply = httpx.post(
            f"{api.rstrip('/')}/{kind}/filter",
            json=query,
            auth=httpx.BasicAuth(*login.partition(":")[::2]) if login else None,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=REQUEST_S,
        )
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError("It refused the login. Set PREFECT_API_AUTH_STRING as its server has")
        return reply.raise_for_status().json()

    listed = find("deployments", {"flows": {"name": {"like_": FLOW_PREFIX}}})
    own = [each for each in listed if each["parameters"].get("root") == str(workspace.root)]
    if not own:
        raise Caution("The login works, but nothing is scheduled. Run `culicast schedule`")
    pool = own[0]["work_pool_name"]
    if not any(each["status"] == "ONLINE" for each in find(f"work_pools/{pool}/workers", {})):
        raise CulicastError(f"No worker is alive. Run `prefect worker start --pool {pool}`")
    there = {each["name"] for each in own}
    if lacking := [d.name for d in schedules.deployments(workspace) if d.name not in there]:
        raise CulicastError(
            f"Not scheduled: {some(lacking)}. Run `culicast schedule --pool {pool}`"
        )
    if paused := [each["name"] for each in own if each["paused"]]:
        raise Caution(f"Paused: {some(paused)}. Resume them on Prefect's page")
    return f"The pool {pool} has a live worker, for {some(sorted(there), 10)}"


def _ray(workspace: Workspace) -> str:
    """Joining compares Culicast on the nodes, and Ray lets in none with another Python."""
    with shared_ray():
        nodes = live_nodes()
        if storage := os.environ.get(STORAGE_VARIABLE):
            _try_from_nodes(storage)
    cpus, gpus = (sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU"))
    if not (cpus or read_params(workspace).ray.autoscaling):
        raise InputError(
            "No node has a CPU. Start a worker, or set ray.autoscaling=true if they come on demand"
        )
    told = f"{len(nodes)} nodes with {cpus:g} CPUs and {gpus:g} GPUs"
    if len(nodes) > 1 and not storage:
        raise Caution(f"{told}. Set {STORAGE_VARIABLE} before fine-tuning on them")
    return told


def _try_from_nodes(storage: str) -> None:
    """Each has credentials of its own."""
    import ray

    for node, attempt in on_each_node(lambda: try_checkpoints(storage)):
        try:
            ray.get(attempt)
        except ray.exceptions.RayTaskError as error:
            raise InputError(
                f"The node {node} cannot use {STORAGE_VARIABLE} ({error.cause}). {S3_REMEDY}"
            ) from error
