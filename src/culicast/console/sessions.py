"""Who is logged in. Sessions live in memory, so a restart ends them."""

import getpass
import secrets
import threading
from collections.abc import MutableMapping
from dataclasses import dataclass, field

from cachetools import TTLCache
from starlette.exceptions import HTTPException

from culicast.lifecycle.clock import now
from culicast.lifecycle.servers import tokens
from culicast.lifecycle.workspace import Workspace

_LIFETIME_S = 12 * 3600
_ATTEMPTS, _PAUSE_S = 10, 60
_MOST_REMEMBERED = 10_000


@dataclass
class Session:
    token_hash: str
    name: str
    is_operator: bool
    key: str = field(default_factory=secrets.token_urlsafe)  # the cookie's value
    proof: str = field(default_factory=secrets.token_urlsafe)  # each form sends it back
    notices: list[tuple[str, str]] = field(default_factory=list)  # the next page's, with tones


class Sessions:
    def __init__(self, workspace: Workspace, link_token: str | None) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._open: MutableMapping[str, Session] = TTLCache(_MOST_REMEMBERED, _LIFETIME_S)
        self._failures: MutableMapping[str, int] = TTLCache(_MOST_REMEMBERED, _PAUSE_S)
        self._link: dict[str, tokens.Holder] = {}
        if link_token:
            owner = tokens.Holder(getpass.getuser(), tokens.OPERATOR, now())
            self._link[tokens.hashed(link_token)] = owner

    def _holder(self, token_hash: str) -> tokens.Holder | None:
        """Read anew each time, so that revoking a token ends its sessions."""
        return (tokens.holders(self._workspace) | self._link).get(token_hash)

    def start(self, token: str, client: str) -> Session:
        token_hash = tokens.hashed(token.strip())
        with self._lock:
            failures = self._failures.get(client, 0)
            if failures >= _ATTEMPTS:
                raise HTTPException(429, "Too many wrong tokens. Try again in a minute.")
            holder = self._holder(token_hash)
            if holder is None:
                self._failures[client] = failures + 1
                raise HTTPException(401, "That token is not valid, or no longer.")
            session = Session(token_hash, holder.name, holder.role == tokens.OPERATOR)
            self._open[session.key] = session
        return session

    def find(self, key: str) -> Session | None:
        with self._lock:
            session = self._open.get(key)
        return session if session and self._holder(session.token_hash) else None

    def end(self, session: Session) -> None:
        with self._lock:
            self._open.pop(session.key, None)
