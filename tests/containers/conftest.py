import io

import pytest

from culicast.cli import app
from culicast.cli.session import session


@pytest.fixture
def command(monkeypatch, tmp_path):
    """A `containers` command's results and messages, without an interpreter's start-up."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, json=False):
        for name, value in (
            ("results", io.StringIO()),
            ("messages", io.StringIO()),
            ("json", json),
        ):
            monkeypatch.setattr(session, name, value)
        app(["--json"] * json + ["containers", *map(str, arguments)], standalone_mode=False)
        return session.results.getvalue(), session.messages.getvalue()

    return run
