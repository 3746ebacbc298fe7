"""A Ray cluster of several nodes on this machine, each with an address and a folder of its own."""

import secrets
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from processes import OWN_PROCESSES, Command, Service, free_ports, hiding, only_loopback


@dataclass
class Cluster:
    folder: Path
    variables: dict[str, str]  # for a driver
    nodes: list[Service] = field(default_factory=list)  # the head first; `kill` one to lose it

    def as_driver(self, command: Command) -> list[str | Path]:
        """The command as in a container of its own, which joins as a node without CPUs."""
        start = [*self._start("driver", 99, cpus=0), f"--address={self.variables['RAY_ADDRESS']}"]
        return [*OWN_PROCESSES, "sh", "-c", f'{shlex.join(start)} >&2 && "$0" "$@"', *command]

    def _start(self, name: str, number: int, cpus: int) -> list[str]:
        if not only_loopback():
            raise RuntimeError("`ray start` calls out, so run this through processes.isolated")
        home = self.folder / name
        home.mkdir(exist_ok=True)
        # Without this file in its home, Ray asks the clouds' metadata services where it runs.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        ports = 10_000 + 200 * number
        return [
            *("env", f"HOME={home}", f"TMPDIR={home}", "ray", "start", f"--temp-dir={home}"),
            *(f"--node-name={name}", f"--node-ip-address=127.0.0.{number + 2}"),
            *(f"--num-cpus={cpus}", "--num-gpus=0", "--object-store-memory=300000000"),
            *(f"--min-worker-port={ports}", f"--max-worker-port={ports + 199}"),
            "--dashboard-agent-listen-port=0",
        ]


@contextmanager
def ray_cluster(
    nodes: int = 2,
    cpus: int = 1,
    hidden: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
) -> Iterator[Cluster]:
    """The nodes cannot see the `hidden` folders. They get `variables`, such as the keys to S3."""
    (port,) = free_ports(1)
    address = f"127.0.0.2:{port}"
    login = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    own = {**login, "GLOO_SOCKET_IFNAME": "lo", "PYTHONUNBUFFERED": "1", **(variables or {})}
    head = ["--head", f"--port={port}", "--include-dashboard=false"]
    with ExitStack() as stack:
        # A socket's path may have only 107 bytes.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")))
        cluster = Cluster(folder, login | {"RAY_ADDRESS": address})
        for number in range(nodes):
            name = f"node{number}"
            role = [f"--address={address}"] if number else head
            command = [*hiding(hidden), *cluster._start(name, number, cpus), *role, "--block"]
            node = Service(command, own, folder / name / "ray.log", "Ray runtime started")
            cluster.nodes.append(stack.enter_context(node.running()))
        yield cluster
