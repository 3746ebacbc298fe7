"""The registry that lives in the workspace: SQLite and a folder of artifacts."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from culicast.core.files import staged
from culicast.lifecycle.workspace import Workspace

_ARTIFACTS = "/.culicast/artifacts/"
# MLflow stores absolute paths, in these columns.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def database(workspace: Workspace) -> Path:
    return workspace.state / "mlflow.db"


def uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix())}"


def artifact_root(workspace: Workspace) -> str:
    return workspace.root.as_uri() + _ARTIFACTS


def make_ready(workspace: Workspace) -> None:
    """Before anything opens it."""
    if not database(workspace).exists():
        create(workspace)
    follow_move(workspace)


def create(workspace: Workspace) -> None:
    """Build the schema aside, since MLflow cannot finish one that a crash cut short."""
    from mlflow import MlflowClient

    with workspace.locked("registry-creation", wait_s=-1):
        if not database(workspace).exists():
            with staged(database(workspace)) as draft:
                MlflowClient(uri(draft), uri(draft)).search_registered_models()


def follow_move(workspace: Workspace) -> None:
    """Point the registry at this folder's artifacts, if it was moved, copied or restored."""
    names = {"root": artifact_root(workspace), "mark": _ARTIFACTS}

    def elsewhere(column: str) -> str:
        return f"instr({column}, :mark) AND instr({column}, :root) != 1"

    with closing(sqlite3.connect(database(workspace), timeout=60)) as connection, connection:
        query = f"SELECT 1 FROM experiments WHERE {elsewhere('artifact_location')}"
        if connection.execute(query, names).fetchone():
            for table, column in _PATH_COLUMNS:
                rest = f"substr({column}, instr({column}, :mark) + length(:mark))"
                connection.execute(
                    f"UPDATE {table} SET {column} = :root || {rest} WHERE {elsewhere(column)}",
                    names,
                )
