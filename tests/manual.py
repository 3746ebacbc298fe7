"""The commands that the manual shows."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in (CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md"))}
_RUNNERS = r"(?:uv run |docker compose exec worker |kubectl .* -- )?"


def commands(page):
    """Each line of its shell blocks that calls Culicast, from `culicast` on, less its comment."""
    blocks = re.findall(r"^```sh\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)
    return re.findall(rf"^{_RUNNERS}(culicast .*?)(?: +(?:#|&&) .*)?$", "".join(blocks), re.M)
