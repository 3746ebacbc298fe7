"""What surrounds the work of every flow."""

from collections.abc import Iterator
from contextlib import contextmanager

from culicast.lifecycle.runs import recorded
from culicast.lifecycle.workspace import Workspace


@contextmanager
def running(workspace: Workspace, flow: str) -> Iterator[None]:
    with recorded(workspace, flow):
        yield
