"""How time and memory grow with the number of areas, on generated data, through the commands."""

import tempfile
from pathlib import Path

from culicast.wnv.area.generate import generate
from timing import culicast


def main() -> None:
    for areas in (100, 1_000, 3_000):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "workspace")
            culicast("init", root)
            print(f"{areas:,} areas, 7 seasons")
            for name, path in generate(Path(scratch), areas, seed=1).items():
                print(f"   add {name}: {culicast('-C', root, 'add', name, path)}")
            print(f"   run: {culicast('-C', root, 'run')}")
            print(f"   forecast: {culicast('-C', root, 'forecast', '--as-of', '2025-07-31')}")


if __name__ == "__main__":
    main()
