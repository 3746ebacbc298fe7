"""Making a new workspace."""

import shutil
from pathlib import Path

from culicast.core.errors import InputError
from culicast.lifecycle import revisions
from culicast.lifecycle.workspace import MARKER, TEMPLATE, Workspace

# Names in the template, where a leading dot would hide them or set them to work.
TEMPLATE_FILES = {
    "params.yaml": "params.yaml",
    "dvc.yaml": "dvc.yaml",
    "plan.yaml": "plan.yaml",
    "gitignore": ".gitignore",
    "dvcignore": ".dvcignore",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    MARKER: MARKER,
}


def create(folder: Path) -> Workspace:
    """The folder may hold other files, such as the data to be added, but none is replaced."""
    root = folder.resolve()
    if root.is_file():
        raise InputError(f"{root} is a file; name a new folder")
    if (root / MARKER).exists():
        raise InputError(f"{root} is a workspace already")
    ours = (".git", ".dvc", *TEMPLATE_FILES.values(), "build", "results", "forecasts")
    if taken := [name for name in ours if (root / name).exists()]:
        raise InputError(f"{root} already holds {taken[0]}; name a new folder")
    (root / ".dvc").mkdir(parents=True)
    workspace = Workspace(root)
    revisions.start_repository(workspace)
    for source, target in TEMPLATE_FILES.items():
        shutil.copyfile(TEMPLATE / source, root / target)
    revisions.commit(workspace, "Start a Culicast workspace")
    return workspace
