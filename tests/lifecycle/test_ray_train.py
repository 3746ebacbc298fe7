import ipaddress
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from culicast.core.errors import InputError
from culicast.core.settings import Team
from culicast.core.teams import Worker
from culicast.lifecycle.compute.ray_train import plan_teams

GB = 10**9
LAPTOP = {"CPU": 8, "memory": 64 * GB}
SERVER = {"CPU": 16, "GPU": 4, "memory": 8 * GB}


@pytest.mark.parametrize(
    ("asked", "nodes", "gpus", "at_once"),
    [
        ({"cpus": 2}, [LAPTOP], 0, 4),
        ({"cpus": 3, "workers": 2}, [LAPTOP, LAPTOP], 0, 2),
        ({}, [{"CPU": 8, "memory": 25 * GB}], 0, 2),
        ({}, [{"CPU": 8, "memory": 4 * GB}], 0, 1),
        ({}, [LAPTOP, SERVER], 1, 4),
        ({"workers": 3}, [SERVER], 1, 1),
        ({"gpus": 0.4}, [SERVER], 0.4, 8),
    ],
)
def test_as_many_teams_run_as_the_nodes_hold(asked, nodes, gpus, at_once):
    assert plan_teams(Team(**asked), nodes) == (Team(**asked | {"gpus": gpus}), at_once)


@pytest.mark.parametrize("asked", [{"workers": 17}, {"cpus": 9}, {"gpus": 1}])
def test_a_team_that_can_never_fit_is_refused_unless_the_cluster_grows(asked):
    with pytest.raises(InputError, match=r"team\.workers.*team\.cpus.*team\.gpus"):
        plan_teams(Team(**asked), [LAPTOP, LAPTOP])
    assert plan_teams(Team(**asked), [LAPTOP], autoscaling=True)[1] == 1


def test_two_workers_resume_after_one_is_killed_and_listen_only_on_loopback(tmp_path):
    # Ray changes the environment of the process that starts it.
    with subprocess.Popen([sys.executable, __file__, tmp_path]) as driver:
        try:
            while not (tmp_path / "victim").exists():
                assert driver.poll() is None
                time.sleep(0.1)
            victim = int((tmp_path / "victim").read_text())
            listening = _listening(psutil.Process(driver.pid))
            assert len(list(tmp_path.glob("*/*/job-0/checkpoint_*/state"))) == 1
            assert len(listening[victim]) >= 2  # Ray's port and gloo's
            os.kill(victim, signal.SIGKILL)
            assert driver.wait(300) == 0
        finally:
            driver.send_signal(signal.SIGINT)

    for address in (ipaddress.ip_address(ip) for ips in listening.values() for ip in ips):
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    report = json.loads((tmp_path / "report").read_text())
    assert report["epochs_run"] == 2  # of 5: the second team took up after the third
    assert report["same_as_unbroken"] == [True, True]
    assert report["same_on_both_workers"]
    assert report["threads"] == 1
    assert len(report["losses"]) == 5
    assert report["losses"][-1] < report["losses"][0]
    assert not list((tmp_path / "checkpoints, è 100%").iterdir())


def _listening(driver):
    found = {}
    for process in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("tcp")
            found[process.pid] = [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN]
    return found


@dataclass
class _Watched:
    """The first time round, the second worker stops after three epochs and waits to be killed."""

    worker: Worker
    folder: Path
    epochs_run: int = 0

    def __getattr__(self, name):
        return getattr(self.worker, name)

    def checkpoint(self, write):
        import ray.train

        self.worker.checkpoint(write)
        self.epochs_run += 1
        if self.rank == 1 and self.epochs_run == 3 and not (self.folder / "victim").exists():
            ray.train.get_all_reported_checkpoints()  # waits until Ray has recorded the third
            (self.folder / "pid").write_text(str(os.getpid()))
            (self.folder / "pid").rename(self.folder / "victim")
            time.sleep(300)


def _train_twice(watched_in, loop, worker, *job):
    import torch

    watched = _Watched(worker, watched_in)
    weights, losses = loop(watched, *job)
    unbroken, unbroken_losses = loop(Worker(worker.rank, worker.workers, gpus=0), *job)
    heads = [None, None]
    torch.distributed.all_gather_object(heads, weights["fc.weight"].tolist())
    report = {
        "epochs_run": watched.epochs_run,
        "same_as_unbroken": [
            all((weights[name] == unbroken[name]).all() for name in weights),
            losses == unbroken_losses,
        ],
        "same_on_both_workers": heads[0] == heads[1],
        "threads": torch.get_num_threads(),
        "losses": losses,
    }
    if worker.rank == 0:
        (watched_in / "report").write_text(json.dumps(report))
    return weights, losses


def _drive(folder):
    import io
    from functools import partial

    import numpy as np
    from PIL import Image

    from culicast.facade.params import Recipe
    from culicast.facade.tuning import fine_tune
    from culicast.lifecycle.compute.cluster import _local_ray
    from culicast.lifecycle.compute.ray_train import on_ray_train

    grades, photos = np.arange(23) % 5 + 1, []
    for grade in grades.tolist():
        photos.append(io.BytesIO())
        Image.new("RGB", (32, 32), (50 * grade, 90, 90)).save(photos[-1], "JPEG")
    recipe = Recipe("test_resnet", 32, epochs=5, pretrained=False, batch=7, learning_rate=3e-3)

    def watched(loop, jobs, team):
        together = on_ray_train(folder / "checkpoints, è 100%", autoscaling=False)
        return together(partial(_train_twice, folder, loop), jobs, team)

    with _local_ray():
        jpegs = [photo.getvalue() for photo in photos]
        fine_tune(jpegs, grades, [np.arange(23)], recipe, Team(workers=2, gpus=0), watched)


if __name__ == "__main__":
    _drive(Path(sys.argv[1]))
