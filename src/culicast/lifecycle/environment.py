"""The variables through which the tools are configured. Child processes inherit them."""

import os
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PRIVATE = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow would store whatever project it finds in the current folder with each model.
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_LOG_UV_FILES": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working folder and build the environment again.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}

HEARTBEAT_S = 30
HEARTBEATS = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_S)}
# For a flow's process, which a worker starts with Prefect before any of Culicast.
FOR_WORKERS = HEARTBEATS | {
    name: _PRIVATE[name]
    for name in ("DO_NOT_TRACK", "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY")
}


def keep_tools_private() -> None:
    """No telemetry and no cloud-metadata probe, unless the user has set one of these."""
    for name, value in _PRIVATE.items():
        os.environ.setdefault(name, value)
    # MLflow quotes its address in logs and errors, so a login there moves to its own variables.
    address = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if address.scheme in ("http", "https") and address.password:
        host = address.netloc.rpartition("@")[2]
        os.environ.update(
            MLFLOW_TRACKING_URI=address._replace(netloc=host).geturl(),
            MLFLOW_TRACKING_USERNAME=unquote(address.username or ""),
            MLFLOW_TRACKING_PASSWORD=unquote(address.password),
        )


def bypass_proxy_on_loopback() -> None:
    unproxied = [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1"]
    os.environ["no_proxy"] = ",".join(filter(None, unproxied))


def with_own_programs() -> dict[str, str]:
    """An environment in which `culicast` is this installation, activated or not."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path}
