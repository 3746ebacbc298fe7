"""Time and peak memory of `containers` up to a million generated rows, through the commands."""

import sys
import tempfile
from pathlib import Path

from timing import culicast, measure

# In a process of its own: a child's peak memory counts its parent's.
_GENERATE = (
    "import sys, pathlib, culicast.containers.generate as g; "
    "g.generate(pathlib.Path(sys.argv[1]), int(sys.argv[2]))"
)


def main(sizes: list[int]) -> None:
    for containers in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            root, survey = Path(scratch, "workspace"), Path(scratch, "containers.csv")
            measure(sys.executable, "-c", _GENERATE, scratch, containers)
            culicast("init", root)
            print(f"{containers:,} containers")
            for name, *arguments in (
                ("add", "containers", survey),
                ("run", "containers"),
                ("containers score", survey, "--out", Path(scratch, "scored.csv")),
            ):
                print(f"   {name}: {culicast('-C', root, *name.split(), *arguments)}", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [5_954, 100_000, 1_000_000])
