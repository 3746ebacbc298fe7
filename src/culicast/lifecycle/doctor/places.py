"""The places that Culicast writes to. Each gets a small file, which is read and deleted."""

import secrets
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from culicast.core.errors import CulicastError, InputError
from culicast.lifecycle import pipeline, revisions
from culicast.lifecycle.doctor.checks import Caution, Check
from culicast.lifecycle.params import read_params
from culicast.lifecycle.programs import call
from culicast.lifecycle.workspace import Workspace
from culicast.sources.destinations import check_destination
from culicast.sources.fetch import is_remote

S3_REMEDY = "Check the address, the AWS_* variables, and that the key may write, read and delete"


def probe_name() -> str:
    return f"culicast-doctor-{secrets.token_hex(8)}"


def try_folder(folder: Path) -> str:
    """One that is still to be made is not made now."""
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            file.write(b"probe")
    except OSError as error:
        raise InputError(
            f"{existing} cannot be written ({error.strerror}). Give this user the right to"
        ) from error
    return f"{folder} can be {'written' if existing == folder else 'made'}"


def _try_store(files: Any, folder: str) -> str:
    path = f"{folder.rstrip('/')}/{probe_name()}"
    files.pipe_file(path, b"probe")
    try:
        files.cat_file(path)
    finally:
        files.rm_file(path)
    return f"Wrote and read a file in {folder}"


def try_checkpoints(address: str) -> str:
    """Through Arrow, as Ray Train does."""
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import FileSystem, LocalFileSystem

    files, folder = FileSystem.from_uri(address)
    if isinstance(files, LocalFileSystem):
        return try_folder(Path(folder))
    return _try_store(ArrowFSWrapper(files), folder)


def dvc_remotes(workspace: Workspace) -> list[Check]:
    return [
        Check(f"DVC remote {name}", partial(_dvc_remote, workspace, name), S3_REMEDY)
        for name in pipeline.remotes(workspace)
    ]


def _dvc_remote(workspace: Workspace, name: str) -> str:
    from dvc.config import Config
    from dvc.fs import LocalFileSystem, get_cloud_fs

    kind, settings, folder = get_cloud_fs(Config(str(workspace.root / ".dvc")), name=name)
    if kind is LocalFileSystem:
        return try_folder(Path(folder))
    return _try_store(kind(**settings).fs, folder)


def git_remotes(workspace: Workspace) -> list[Check]:
    shares_data = bool(pipeline.remotes(workspace))
    if not (shares_data or revisions.is_owned(workspace)):
        return []  # a clone of somebody's code, to which nothing is pushed
    names = call("git remote", ["git", "remote"], workspace.root, {}).split()
    if shares_data and not names:
        return [Check("git remotes", _no_git_remote, "")]
    remedy = "Check its address, and that this user may push without typing a password"
    return [
        Check(f"git remote {name}", partial(_git_remote, workspace, name, remedy), remedy)
        for name in names
    ]


def _no_git_remote() -> str:
    raise Caution("Data are pushed, but not the tags that name them. Use `git remote add`")


def _git_remote(workspace: Workspace, name: str, remedy: str) -> str:
    # Deleting a tag that does not exist asks for the right to push, even in a dry run.
    push = ["git", "push", "--dry-run", "--no-verify", "--", name, f":refs/tags/{probe_name()}"]
    try:
        call("git push", push, workspace.root, {"GIT_TERMINAL_PROMPT": "0"})
    except CulicastError as error:
        raise CulicastError(f"{str(error).rstrip('.')}. {remedy}") from error
    return "Accepts a dry run of a push"


def publishing(workspace: Workspace) -> list[Check]:
    location = read_params(workspace).publish.to
    check = Check("publish.to", partial(_destination, workspace, location), S3_REMEDY)
    return [check] if location else []


def _destination(workspace: Workspace, location: str) -> str:
    if not is_remote(check_destination(location)):
        return try_folder(workspace.root / Path(location).expanduser())
    import fsspec

    return _try_store(*fsspec.url_to_fs(location))
