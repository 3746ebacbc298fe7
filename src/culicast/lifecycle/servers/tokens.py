"""Named tokens for the console. Only their hashes are stored."""

import hashlib
import json
import re
import secrets
from dataclasses import asdict, dataclass

from culicast.core.errors import InputError
from culicast.core.files import read_json
from culicast.lifecycle.clock import now
from culicast.lifecycle.workspace import Workspace

OPERATOR = "operator"  # any other role only looks
_FILE = "console-tokens.json"


@dataclass(frozen=True)
class Holder:
    name: str
    role: str
    created: str


def generate() -> str:
    return secrets.token_hex(32)


def hashed(token: str) -> str:
    """A fast hash is enough: 256 random bits cannot be guessed."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def holders(workspace: Workspace) -> dict[str, Holder]:
    """By their token's hash."""
    path = workspace.secrets / _FILE
    stored = read_json(path) if path.exists() else {}
    return {key: Holder(**entry) for key, entry in stored.items()}


def add(workspace: Workspace, name: str, role: str) -> str:
    """The new token, which cannot be read again."""
    if not re.fullmatch(r"\w([\w .@'-]{0,58}[\w.])?", name):
        raise InputError("A token's name has 1 to 60 letters, digits, spaces or . @ ' - _")
    token = generate()
    with workspace.locked("tokens", wait_s=-1):
        known = holders(workspace)
        if _others(known, name) != known:
            raise InputError(f"{name} has a token; end it first with `culicast tokens revoke`")
        _save(workspace, known | {hashed(token): Holder(name, role, now())})
    return token


def revoke(workspace: Workspace, name: str) -> None:
    with workspace.locked("tokens", wait_s=-1):
        known = holders(workspace)
        if (kept := _others(known, name)) == known:
            raise InputError(f"No token is named {name!r}; see `culicast tokens list`")
        _save(workspace, kept)


def _others(known: dict[str, Holder], name: str) -> dict[str, Holder]:
    return {key: each for key, each in known.items() if each.name.casefold() != name.casefold()}


def _save(workspace: Workspace, known: dict[str, Holder]) -> None:
    workspace.write_secret(_FILE, json.dumps({key: asdict(each) for key, each in known.items()}))
