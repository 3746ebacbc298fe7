"""A full disk, S3 down, and a lost Ray node."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from culicast.lifecycle.params import set_params
from faults.site import MODEL, QUICK, Command, Job, Outcome, Site, expect
from processes import Service
from ray_nodes import ray_cluster
from servers import BUCKET, seaweedfs

_PAGE = 4096
_GIVE_UP_S = 120


@contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    """The caller has a mount namespace of its own."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def full_disks(site: Site, count: int) -> Iterator[Outcome]:
    """`count` times in a retraining, and as often in a forecast."""
    for operation in ("retraining", "forecast"):
        for share in site.moments(count):
            outcome = Outcome(f"full disk: {operation} at {share:.0%}")
            delay, job = share * site.seconds(operation), site.job(operation)
            command = job.start()
            outcome.landed = command.lasts(delay)
            # A few pages to spare let a write begin that cannot end.
            with _filled(site.disk, spare=_PAGE * site.random.randrange(4)):
                outcome.effect = f"Exit status {command.status()}"
                site.inspect(outcome)
            if command.status():
                _expect_message(outcome, command, "The disk is full")
            site.recover(outcome, job)
            yield outcome


@contextmanager
def _filled(disk: Path, spare: int) -> Iterator[None]:
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(256 * _PAGE))
        file.truncate(file.tell() - spare)
    try:
        yield
    finally:
        ballast.unlink()


def _expect_message(outcome: Outcome, command: Command, words: str) -> None:
    with outcome.check("other"):
        status, said = command.status(), command.said()
        expect(status == 1 and words in said and "Traceback" not in said, f"{status}: {said}")


def s3_down(site: Site) -> Iterator[Outcome]:
    def dvc(*words: str) -> None:
        Command(["dvc", "--cd", site.workspace.root, *words]).succeed()

    outcome = Outcome("S3 down: retraining")
    with seaweedfs(site.folder / "remote") as s3, patch.dict(os.environ, s3.variables):
        dvc("remote", "add", "store", f"s3://{BUCKET}/dvc")
        job, versions = site.retraining(), site.registry.versions(MODEL)
        with s3.down():
            command = job.start()
            _expect_message(outcome, command, "The DVC remote store did not take the data")
            seconds = time.monotonic() - command.began
        outcome.effect = f"Exit status {command.status()} after {seconds:.0f} s"
        with outcome.check("other"):
            expect(site.registry.versions(MODEL) == versions, "a version was registered")
            expect(seconds < _GIVE_UP_S, f"it took {seconds:.0f} s to give up")
        site.inspect(outcome)
        site.recover(outcome, job)
        with outcome.check("next run"):
            dvc("status", "--remote", "store", "--quiet")  # fails if the remote lacks anything
        dvc("remote", "remove", "store")
    yield outcome


def lost_node(site: Site) -> Iterator[Outcome]:
    outcome = Outcome("lost Ray node: retraining")
    with ray_cluster(nodes=2) as cluster, patch.dict(os.environ, cluster.variables):

        def retraining() -> Job:
            job = site.retraining()
            return Job(cluster.as_driver([str(word) for word in job.words]), job.verify)

        set_params(site.workspace, [f"{MODEL}.rounds=1000"])  # tasks that last
        job, node = retraining(), cluster.nodes[1]
        command = job.start()
        while not _is_fitting(node) and command.lasts(0.05):
            pass
        outcome.landed = command.process.poll() is None
        node.kill()
        outcome.effect = f"Exit status {command.status()}"
        with outcome.check("other"):  # its tasks move to the node that is left
            expect(outcome.landed, "the node was given no task")
            command.succeed()
            job.verify()
        site.inspect(outcome)
        set_params(site.workspace, QUICK)
        site.recover(outcome, retraining())
    yield outcome


def _is_fitting(node: Service) -> bool:
    with suppress(psutil.Error):
        return any("ray::fit" in each.name() for each in node.process.children(recursive=True))
    return False
