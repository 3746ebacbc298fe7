"""Taking secrets out of text that others wrote."""

import os
import re
from urllib.parse import quote

from culicast.core.errors import CulicastError

_SECRET_NAME = re.compile(r"(PASSWORD|TOKEN|SECRET|_KEY|AUTH_STRING|ALERT_URLS)$")
_SHORTEST = 6  # anything shorter would be found inside ordinary words
_LOGIN = re.compile(r"(?<=://)\S+(?=@)")
_QUERY = re.compile(r"(?<=[?&])([\w-]+=)[^\s&'\"]+")


def masked(text: str) -> str:
    """Without the logins and queries of addresses, and the values of secret variables."""
    values = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    secrets = {form for value in values for word in value.split() for form in (word, quote(word))}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _QUERY.sub(r"\1***", _LOGIN.sub("***", text))


def told(error: BaseException) -> str:
    """An error for those who may not see the logs. Others' words could hold anything."""
    return masked(str(error)) if isinstance(error, CulicastError) else type(error).__name__
