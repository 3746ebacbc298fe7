"""Asking a service: its addresses, credentials, redirects, retries and pages."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from time import monotonic, sleep
from typing import Any, TypeVar

import httpx
import tenacity

from culicast.core.errors import InputError, UnreachableError
from culicast.core.tables import about

ATTEMPTS = 5
LONGEST_WAIT_S = 120
MAX_PAGES = 1_000
MAX_REPLY_BYTES = 64 << 20
REFUSALS = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_MAX_REDIRECTS = 10
_MAX_ERROR_BYTES = 1 << 16
_TIMEOUT = httpx.Timeout(120, connect=20)
_BACK_OFF = tenacity.wait_exponential(2) + tenacity.wait_random(0, 1)

T = TypeVar("T")
Call = Mapping[str, Any]  # the arguments of httpx's `build_request`
Json = Any
Explain = Callable[[Json], None]  # raises what the body of an error means, if it knows

log = logging.getLogger(__name__)
_trusted_authorities = cache(httpx.create_ssl_context)  # slow to load
# These two would log signed addresses and session cookies.
for _name in ("httpx", "httpcore.http11"):
    logging.getLogger(_name).addFilter(lambda record: record.levelno > logging.INFO)


class TransientError(Exception):
    """Worth another attempt, at least `wait_s` from now."""

    def __init__(self, reason: str, wait_s: float = 0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


class TooLongError(TransientError):
    pass


class StatusError(InputError):
    def __init__(self, reply: httpx.Response) -> None:
        self.status, self.reason = reply.status_code, _answered(reply)
        super().__init__(f"could not be fetched: {self.reason}; check the service's address")


@dataclass(frozen=True)
class Endpoint:
    variable: str
    default: str
    domains: tuple[str, ...] = ()  # of the service's other hosts, each with its leading dot

    @property
    def url(self) -> str:
        url = (os.environ.get(self.variable) or self.default).rstrip("/")
        with suppress(httpx.InvalidURL):
            if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
                return url
        raise InputError(f"{self.variable} is not an http(s) URL; correct it or unset it")

    def owns(self, url: httpx.URL) -> bool:
        own = httpx.URL(self.url)
        if (url.scheme, url.netloc) == (own.scheme, own.netloc):
            return True
        return (
            self.url == self.default and url.scheme == "https" and url.host.endswith(self.domains)
        )

    def at(self, link: str) -> httpx.URL:
        """A paging link's query, put to this endpoint whichever host the link names."""
        return httpx.URL(self.url).copy_with(query=httpx.URL(link).query or None)


class Credential:
    """A token that threads share. It is obtained when first needed, and renewed as it expires."""

    def __init__(
        self,
        obtain: Callable[[], tuple[str, float]],  # a token, and the seconds that it lasts
        endpoints: Sequence[Endpoint],  # it goes to their hosts and no other
        remedy: str = "",  # for a refusal, where the user has one
        in_query: bool = False,
    ) -> None:
        self.endpoints, self.remedy = endpoints, remedy
        self._obtain, self._in_query = obtain, in_query
        self._lock = threading.Lock()
        self._token, self._renew_at, self._failure = "", 0.0, ""

    def token(self, refused: str = "") -> str:
        with self._lock:
            # A wrong password, tried again for every granule, would lock the account.
            if self._failure:
                raise InputError(self._failure)
            if self._token in ("", refused) or monotonic() >= self._renew_at:
                try:
                    token, lifetime_s = self._obtain()
                except InputError as error:
                    self._failure = str(error)
                    raise InputError(self._failure) from None
                if not re.fullmatch(r"[!-~]+", token):
                    raise self.refusal("the token is blank or has stray characters")
                self._token, self._renew_at = token, monotonic() + 0.9 * lifetime_s
            return self._token

    def belongs_at(self, url: httpx.URL) -> bool:
        return any(endpoint.owns(url) for endpoint in self.endpoints)

    def sign(self, request: httpx.Request, token: str) -> None:
        if not self.belongs_at(request.url):
            request.headers.pop("Authorization", None)
        elif self._in_query:
            request.url = request.url.copy_with(query=token.encode())
        else:
            request.headers["Authorization"] = f"Bearer {token}"

    def refusal(self, reason: str) -> Exception:
        if self.remedy:
            return InputError(f"was refused: {reason}; {self.remedy}")
        return TransientError(reason)


def retried(subject: str, attempt: Callable[[], T]) -> T:
    """Repeat `attempt` while it may help, and name `subject` in the error if it never does."""

    def wait_s(state: Any) -> float:
        return max(_BACK_OFF(state), state.outcome.exception().wait_s)

    def report(state: Any) -> None:
        reason = state.outcome.exception()
        log.info("%s: %s; trying again in %.0f s", subject, reason, state.upcoming_sleep)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda error: isinstance(error, TransientError) and error.wait_s <= LONGEST_WAIT_S
        ),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=wait_s,
        sleep=sleep,
        before_sleep=report,
        reraise=True,
    )
    try:
        with about(subject):
            return retrying(attempt)
    except TransientError as error:
        when = f"in {error.wait_s:,.0f} s" if error.wait_s else "later"
        raise UnreachableError(
            f"{subject} could not be fetched: {error}; try again {when}"
        ) from None


@contextmanager
def opened(
    call: Call, credential: Credential | None = None, explain: Explain | None = None
) -> Iterator[httpx.Response]:
    """One attempt at a successful reply, whose body is still to be read."""
    try:
        with (
            httpx.Client(
                timeout=_TIMEOUT, verify=_trusted_authorities(), headers={"User-Agent": "culicast"}
            ) as client,
            closing(_admitted(client, call, credential)) as reply,
        ):
            if explain and not reply.is_success:
                with suppress(TooLongError, *MISSHAPEN):
                    explain(json.loads(body_of(reply, _MAX_ERROR_BYTES)))
            if reply.status_code in (408, 429) or reply.is_server_error:
                raise TransientError(_answered(reply), _retry_after_s(reply))
            if not reply.is_success:
                raise StatusError(reply)
            yield reply
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        # The other errors' words may quote a header or a signed address.
        detail = error if isinstance(error, httpx.ConnectError) else type(error).__name__
        host = httpx.URL(call["url"]).host
        raise TransientError(f"the connection to {host} failed ({detail})") from None


def _admitted(client: httpx.Client, call: Call, credential: Credential | None) -> httpx.Response:
    if not credential:
        return _followed(client, call, lambda _: None)
    token = ""
    for _ in range(2):  # a token may be withdrawn before its time
        token = credential.token(refused=token)
        reply = _followed(client, call, partial(credential.sign, token=token))
        if reply.status_code not in REFUSALS or not credential.belongs_at(reply.url):
            return reply
        reply.close()
    raise credential.refusal(_answered(reply))


def _followed(
    client: httpx.Client, call: Call, sign: Callable[[httpx.Request], None]
) -> httpx.Response:
    request = client.build_request(**{"method": "GET", **call})
    for _ in range(_MAX_REDIRECTS):
        sign(request)
        reply = client.send(request, stream=True)
        if not reply.next_request or "data" in call:  # a login form is never passed on
            return reply
        reply.close()
        request = reply.next_request
    raise TransientError(f"{request.url.host} redirects without end")


def _answered(reply: httpx.Response) -> str:
    return f"{reply.url.host} answered {reply.status_code}"


def _retry_after_s(reply: httpx.Response) -> float:
    value = reply.headers.get("Retry-After", "")
    try:
        return max(
            0, float(value) if value.isdecimal() else seconds_to(parsedate_to_datetime(value))
        )
    except ValueError:
        return 0


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_to(moment: datetime) -> float:
    return (in_utc(moment) - datetime.now(UTC)).total_seconds()


def body_of(reply: httpx.Response, most_bytes: int) -> bytes:
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > most_bytes:
            raise TooLongError(f"{reply.url.host} sent a reply that is too long")
    return bytes(body)


def ask(call: Call, read: Callable[[bytes, httpx.Headers], T], explain: Explain | None = None) -> T:
    """One attempt at a small reply. `read` may assume its shape."""
    with opened(call, explain=explain) as reply:
        body = body_of(reply, MAX_REPLY_BYTES)
    try:
        return read(body, reply.headers)
    except (*MISSHAPEN, httpx.InvalidURL):
        raise TransientError(f"{reply.url.host} sent a reply that cannot be read") from None


@dataclass(frozen=True)
class Page:
    entries: Json
    following: Call | None


def search(
    subject: str,
    first: Call,
    turn: Callable[[Json, httpx.Headers], Page],
    read_entry: Callable[[Json], T | None],
) -> list[T]:
    """What `read_entry` makes of the entries on every page, where it makes anything."""

    def read(body: bytes, headers: httpx.Headers) -> tuple[dict[int, T | None], Call | None]:
        page = turn(json.loads(body), headers)
        if not isinstance(page.entries, list):
            raise TypeError
        return {hash(repr(entry)): read_entry(entry) for entry in page.entries}, page.following

    found: dict[int, T | None] = {}
    call = first
    for _ in range(MAX_PAGES):
        entries, following = retried(subject, partial(ask, call, read))
        repeated = entries.keys() <= found.keys()
        found |= entries
        if not (entries and following):
            return [entry for entry in found.values() if entry is not None]
        if repeated:
            break
        call = following
    # Returning the pages so far would pass a gap off as the whole record.
    raise UnreachableError(f"{subject} repeats its pages or never ends them; try again later")
