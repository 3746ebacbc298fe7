"""A package's public names, whose heavy libraries load only for those who use them."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def on_demand(package: str, **homes: str) -> Callable[[str], Any]:
    """A module `__getattr__`. Each name is given with the submodule that holds it."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"{package}.{homes[name]}:{name}")

    return find
