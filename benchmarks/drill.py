"""The fault drill, on generated data. It needs root, `unshare`, `ip`, SeaweedFS and PostgreSQL.

After each fault the champion must load, with a history that is one chain; every published forecast
must be whole and unchanged; and the next run must succeed. `other` is what that fault must do
besides, such as give a clear message or leave no process behind. The exit status is 1 on a failure.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from faults import kills, outages, races
from faults.site import Outcome, Site
from processes import isolated

FAULTS = ("kill", "disk", "s3", "node", "race")
_CHECKS = ("champion", "forecasts", "next run", "other")
_INSIDE = "CULICAST_DRILL_ISOLATED"
_QUIET = {"MLFLOW_LOGGING_LEVEL": "ERROR", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
_ROW = "{:36}{:10}{:11}{:10}{:8}{:>4}  {}"
# The drill must never reach, let alone fill or kill, a real deployment.
_SETTINGS = ("AWS_", "CULICAST_", "DVC_", "MLFLOW_", "PREFECT_", "RAY_")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--kills", type=int, default=20, help="over the three operations in turn")
    parser.add_argument("--fills", type=int, default=3, help="in a retraining, and in a forecast")
    parser.add_argument("--callers", type=int, default=20, help="in each race")
    return parser.parse_args()


def cause(site: Site, options: argparse.Namespace) -> Iterator[Outcome]:
    faults = {
        "kill": kills.kills(site, options.kills),
        "disk": outages.full_disks(site, options.fills),
        "s3": outages.s3_down(site),
        "node": outages.lost_node(site),
        "race": races.races(site, options.callers),
    }
    for name in FAULTS:
        if name in options.faults:
            yield from faults[name]


def drill(site: Site, options: argparse.Namespace) -> bool:
    print(_ROW.format("fault", *_CHECKS, "s", "effect"), flush=True)
    failed, killed, last = 0, 0, time.monotonic()
    for outcome in cause(site, options):
        problems = {name: told for name, told in outcome.checks.items() if told}
        marks = ["FAILED" if c in problems else "ok" * (c in outcome.checks) for c in _CHECKS]
        seconds, last = round(time.monotonic() - last), time.monotonic()
        details = (f"    {name}: {told}" for name, told in problems.items())
        row = _ROW.format(outcome.fault, *marks, seconds, outcome.effect)
        print(row, *details, sep="\n", flush=True)
        failed += bool(problems)
        killed += outcome.landed and outcome.fault.startswith("kill")
    wanted = options.kills if "kill" in options.faults else 0
    print(f"{killed} of {wanted} kills landed in mid-operation; {failed} faults failed a check")
    return not failed


def main() -> int:
    options = read_options()
    if _INSIDE not in os.environ:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_SETTINGS)}
        # Short, for the sake of Ray's sockets.
        with tempfile.TemporaryDirectory(prefix="drill", dir="/tmp") as folder:
            Path(folder).chmod(0o711)  # PostgreSQL runs as `nobody`
            own = {_INSIDE: "1", "TMPDIR": folder, **_QUIET}
            # From its own folder, where the racing callers' parent looks for modules.
            here = Path(__file__).resolve()
            command = [sys.executable, here, *sys.argv[1:]]
            return isolated(command, env=variables | own, cwd=here.parent).returncode
    began, folder = time.monotonic(), Path(tempfile.gettempdir())
    os.environ["DVC_SITE_CACHE_DIR"] = str(folder / "disk" / "dvc")
    with outages.small_disk(folder / "disk") as disk:
        passed = drill(Site(folder, disk, options.seed), options)
    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
