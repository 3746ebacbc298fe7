"""Git revisions of a workspace's settings and data versions."""

import re
from pathlib import Path

from culicast.core.errors import CulicastError, InputError, UnreachableError
from culicast.core.files import scratch
from culicast.lifecycle.programs import call
from culicast.lifecycle.workspace import MARKER, Workspace

_INPUTS = ("data/*.parquet.dvc", "data/*.files.dvc")
_VERSIONED = (
    MARKER,
    "params.yaml",
    "sources.yaml",
    "plan.yaml",
    "dvc.yaml",
    "dvc.lock",
    *_INPUTS,
    "data/.gitignore",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{role}_NAME": "Culicast" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "culicast@localhost" for role in ("AUTHOR", "COMMITTER")},
}
# DVC's options that hold a credential, and any other whose address has a login.
_CREDENTIAL = re.compile(
    r"^[ \t#]*(password|passphrase|connection_string|\w*token|\w*secret\w*|\w+_key|access_key_id"
    r"|\w+(?=[ \t]*=.*(?:https?://|://[^/\s]*:)[^/\s]*@))[ \t]*=",
    re.IGNORECASE | re.MULTILINE,
)
_LOCKING_S = 60  # a commit takes its locks within this


def _git(workspace: Workspace, *arguments: str, **variables: str) -> str:
    return call(f"git {arguments[0]}", ["git", *arguments], workspace.root, _VARIABLES | variables)


def start_repository(workspace: Workspace) -> None:
    _git(workspace, "init", "--initial-branch=main")
    _git(workspace, "config", "culicast.owned", "true")


def is_owned(workspace: Workspace) -> bool:
    """Whether `init` made this repository, so that Culicast may commit to its branch."""
    return _git(workspace, "config", "--local", "--default=false", "culicast.owned") == "true"


def refuse_credentials(workspace: Workspace) -> None:
    """`.dvc/config` goes into every revision, and from there to the git remotes."""
    config = workspace.root / ".dvc" / "config"
    if config.exists() and (found := _CREDENTIAL.search(config.read_text(errors="replace"))):
        raise InputError(
            f"{config} has a credential in `{found[1]}`, and that file goes into git. Take it out, "
            f"and set it with `dvc remote modify --local NAME {found[1]} VALUE`"
        )


def commit(workspace: Workspace, message: str) -> str:
    """Commit the workspace's own files, whatever the user has staged.

    In someone else's repository the commit has no parent and moves no branch, so pushing its tag
    carries none of their work.
    """
    refuse_credentials(workspace)
    root = workspace.root
    paths = [path.relative_to(root).as_posix() for name in _VERSIONED for path in root.glob(name)]
    owned = is_owned(workspace)
    parent = _git(workspace, "rev-list", "-1", "--ignore-missing", "HEAD") if owned else ""
    with scratch() as folder:
        index = {"GIT_INDEX_FILE": str(folder / "index")}
        _git(workspace, "read-tree", parent or "--empty", **index)
        # Inputs that have been removed must leave the revision too.
        _git(workspace, "rm", "--cached", "--force", "--ignore-unmatch", *_INPUTS, **index)
        _git(workspace, "add", "--force", "--", *paths, **index)
        tree = _git(workspace, "write-tree", **index)
    parents = ["-p", parent] if parent else []
    revision = _git(workspace, "commit-tree", tree, *parents, "-m", message)
    if owned:
        with workspace.mended("git", _unlock):
            _git(workspace, "update-ref", "HEAD", revision, parent)
            _git(workspace, "reset", "--quiet", "--", *_INPUTS, *paths)
    return revision


def _unlock(workspace: Workspace, since: float) -> None:
    """Remove the locks of a killed commit. One from another time is the user's own."""
    git = workspace.root / ".git"
    for lock in (*git.glob("*.lock"), *git.glob("refs/heads/**/*.lock")):
        if since <= lock.stat().st_mtime < since + _LOCKING_S:
            lock.unlink()


def history_of(workspace: Workspace, path: Path) -> str:
    """Every line that a file has had, in any revision."""
    return _git(workspace, "log", "--all", "--patch", "--format=", "--", str(path))


def _tag(model: str, revision: str) -> str:
    return f"refs/tags/culicast/{model}/{revision[:12]}"


def tag(workspace: Workspace, model: str) -> str:
    revision = commit(workspace, f"Train {model}")
    _git(workspace, "update-ref", _tag(model, revision), revision)
    return revision


def push_tag(workspace: Workspace, model: str, revision: str) -> None:
    for remote in _git(workspace, "remote").split():
        try:
            _git(workspace, "push", remote, _tag(model, revision))
        except CulicastError as error:
            raise UnreachableError(
                f"The git remote {remote} did not take the tag: {error}"
            ) from error


def fetch_tag(workspace: Workspace, model: str, revision: str) -> None:
    """Make sure that this clone has the revision."""
    name = _tag(model, revision)
    if _git(workspace, "for-each-ref", name):
        return
    for remote in _git(workspace, "remote").split():
        if _git(workspace, "ls-remote", remote, name):
            _git(workspace, "fetch", remote, f"{name}:{name}")
            return
    raise CulicastError(f"Neither this workspace nor its git remotes have {name}")
