"""Where alerts go: Apprise addresses. Each holds a credential, so only its name is ever shown."""

import logging
import os
from typing import TYPE_CHECKING

from culicast.core.errors import InputError
from culicast.core.files import digest
from culicast.lifecycle.workspace import Workspace

if TYPE_CHECKING:
    from apprise import NotifyBase

_VARIABLE, _FILE = "CULICAST_ALERT_URLS", "alerts"


def channels(workspace: Workspace) -> "dict[str, NotifyBase]":
    """By a name such as `slack-3fa2c1`."""
    found = {_name(url): _opened(url, _VARIABLE) for url in os.environ.get(_VARIABLE, "").split()}
    return found | {_name(url): _opened(url, "A stored channel") for url in _stored(workspace)}


def add_channel(workspace: Workspace, url: str) -> str:
    _opened(url, "That")
    workspace.write_secret(_FILE, "\n".join(dict.fromkeys([*_stored(workspace), url])))
    return _name(url)


def remove_channel(workspace: Workspace, name: str) -> None:
    urls = _stored(workspace)
    if name not in map(_name, urls):
        raise InputError("No channel of that name was added; see `culicast alerts list`")
    workspace.write_secret(_FILE, "\n".join(url for url in urls if _name(url) != name))


def deliver(channel: "NotifyBase", title: str, body: str) -> bool:
    from apprise import Apprise, NotifyFormat, NotifyType

    # Declared as text, it is escaped for the services that take HTML.
    sender = Apprise(channel)
    return bool(sender.notify(body, title, NotifyType.WARNING, NotifyFormat.TEXT))


def _name(url: str) -> str:
    return f"{url.partition('://')[0].lower()}-{digest(url)[:6]}"


def _opened(url: str, label: str) -> "NotifyBase":
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").disabled = True  # its complaints quote parts of the address
    # Without an image, no message makes its reader's program fetch one.
    asset = AppriseAsset(
        app_id="Culicast", app_desc="Culicast", image_url_mask="", image_url_logo=""
    )
    channel = Apprise.instantiate(url, asset) if url.split() == [url] else None
    if channel is None:
        raise InputError(
            f"{label} is not an address that Apprise knows, such as slack://TOKEN/CHANNEL or "
            "mailtos://USER:PASSWORD@HOST?to=ADDRESS"
        )
    return channel


def _stored(workspace: Workspace) -> list[str]:
    path = workspace.secrets / _FILE
    return path.read_text("utf-8").split() if path.exists() else []
