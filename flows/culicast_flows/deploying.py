"""Telling a Prefect server of a workspace's deployments. As a program: ROOT POOL."""

import json
import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import httpx
from prefect.automations import AutomationCore, ChangeFlowRunState, EventTrigger, Posture
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, RRuleSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from culicast.core.errors import CulicastError, InputError, UnreachableError, packed
from culicast.core.files import digest, write_text
from culicast.lifecycle.environment import FOR_WORKERS, HEARTBEAT_S
from culicast.lifecycle.params import read_params
from culicast.lifecycle.servers import schedules
from culicast.lifecycle.servers.orchestration import FLOW_PREFIX
from culicast.lifecycle.workspace import Workspace

ENTRY_POINT = "culicast_flows.scheduled.scheduled"
_MISSED_HEARTBEATS = 4


def flow_name(workspace: Workspace) -> str:
    """Its deployments' flow. Neither a copy of it nor the same path elsewhere has this name."""
    mark = workspace.state / "identity"
    with workspace.locked("identity", wait_s=-1):
        if not mark.exists():
            write_text(mark, secrets.token_hex(16))
    folder = re.sub(r"[^a-z0-9]+", "-", workspace.root.name.lower())[:40]
    return f"{FLOW_PREFIX}{folder}-{digest(mark.read_text(), workspace.root)[:8]}"


def deployed(client: SyncPrefectClient, workspace: Workspace) -> dict[str, DeploymentResponse]:
    own = FlowFilter(name=FlowFilterName(any_=[flow_name(workspace)]))
    return {each.name: each for each in client.read_deployments(flow_filter=own)}


def deploy(client: SyncPrefectClient, workspace: Workspace, pool: str) -> list[str]:
    """Change only what differs, so that what an operator has paused stays so."""
    wanted, zone = schedules.deployments(workspace), read_params(workspace).schedule.timezone
    existing = deployed(client, workspace)
    for each in wanted:
        settings: dict[str, Any] = {
            "entrypoint": ENTRY_POINT,
            "parameters": {
                "root": str(workspace.root),
                "work": each.flow,
                "options": each.parameters,
            },
            "schedules": [DeploymentScheduleCreate(schedule=on_clock(each.when, zone))]
            if each.when
            else [],
            "work_pool_name": pool,
            "job_variables": {"env": FOR_WORKERS | {"PREFECT_LOGGING_EXTRA_LOGGERS": "culicast"}},
        }
        version, old = digest(settings), existing.pop(each.name, None)
        if old is None or old.version != version:
            flow = client.create_flow_from_name(flow_name(workspace))
            client.create_deployment(flow, each.name, version, **settings)
    for gone in existing.values():
        client.delete_deployment(gone.id)
    return [each.name for each in wanted]


def on_clock(when: schedules.Cron | schedules.IssueDays, zone: str) -> CronSchedule | RRuleSchedule:
    if isinstance(when, schedules.Cron):
        return CronSchedule(cron=when.line, timezone=zone, day_or=when.either_day)
    return RRuleSchedule(rrule=when.rrule, timezone=zone)


def process_pool(name: str, **defaults: str) -> WorkPoolCreate:
    template = ProcessWorker.get_default_base_job_template()
    for variable, value in defaults.items():
        template["variables"]["properties"][variable]["default"] = value
    return WorkPoolCreate(name=name, type="process", base_job_template=template)


def watch_for_crashes(client: SyncPrefectClient) -> None:
    """A killed run would stay Running. Others' flows may beat more slowly, so they are left out."""
    trigger = EventTrigger(
        posture=Posture.Proactive,
        after={"prefect.flow-run.heartbeat"},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.role": "flow", "prefect.resource.name": f"{FLOW_PREFIX}*"},
        for_each={"prefect.resource.id"},
        threshold=1,
        within=timedelta(seconds=_MISSED_HEARTBEATS * HEARTBEAT_S),
    )
    crash = ChangeFlowRunState(
        name=None, state=StateType.CRASHED, message="Its heartbeats have stopped.", force=False
    )
    automation = AutomationCore(name=f"{FLOW_PREFIX}crashes", trigger=trigger, actions=[crash])
    if existing := client.read_automations_by_name(automation.name):
        client.update_automation(existing[0].id, automation)
    else:
        client.create_automation(automation)


@contextmanager
def connected() -> Iterator[SyncPrefectClient]:
    try:
        with get_client(sync_client=True) as client:
            yield client
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        check = "PREFECT_API_AUTH_STRING" if status == 401 else "PREFECT_API_URL; it ends in /api"
        raise CulicastError(f"Prefect's server answered {status}; check {check}") from error
    except httpx.TransportError as error:
        raise UnreachableError(f"The server at PREFECT_API_URL does not answer: {error}") from error


@contextmanager
def answering() -> Iterator[dict[str, Any]]:
    """Print the yielded answer, or else the error and exit, for `orchestration.answered`."""
    answer: dict[str, Any] = {}
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)
        try:
            yield answer
        except CulicastError as error:
            json.dump(packed(error), results)
            sys.exit()
        json.dump(answer, results)


def main(root: str, pool: str) -> None:
    with answering() as answer, connected() as client:
        workspace = Workspace.at(root)
        with suppress(ObjectAlreadyExists):  # the team may have adjusted it
            client.create_work_pool(process_pool(pool))
        if (kind := client.read_work_pool(pool).type) != "process":
            raise InputError(f"The work pool {pool} is of type {kind}; name a process pool")
        watch_for_crashes(client)
        names = deploy(client, workspace, pool)
        answer.update(pool=pool, flow=flow_name(workspace), deployments=names)


if __name__ == "__main__":
    main(*sys.argv[1:])
