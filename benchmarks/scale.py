"""How time and memory grow with the number of areas, on generated data, through the commands."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from culicast.wnv.area.generate import generate

CULICAST = Path(sys.executable).with_name("culicast")


def measure(*arguments: object) -> str:
    """Wall time, and the peak memory of the largest process."""
    began = time.perf_counter()
    words = [str(word) for word in (CULICAST, *arguments)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    return f"{time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def main() -> None:
    for areas in (100, 1_000, 3_000):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "workspace")
            measure("init", root)
            print(f"{areas:,} areas, 7 seasons")
            for name, path in generate(Path(scratch), areas, seed=1).items():
                print(f"   add {name}: {measure('-C', root, 'add', name, path)}")
            print(f"   run: {measure('-C', root, 'run')}")
            print(f"   forecast: {measure('-C', root, 'forecast', '--as-of', '2025-07-31')}")


if __name__ == "__main__":
    main()
