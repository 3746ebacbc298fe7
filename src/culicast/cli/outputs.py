"""Naming the copies that a command has kept, however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from culicast.cli.session import session
from culicast.core.outputs import Outputs


@contextmanager
def writing(command: str) -> Iterator[Outputs]:
    """After a success, the command's own result names them."""
    outputs = Outputs(command)
    try:
        yield outputs
    except BaseException:
        session.messages.writelines(f"{note}\n" for note in outputs.notes)
        raise
