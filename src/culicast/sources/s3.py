"""S3: its addresses, a client, and its errors in our terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from culicast.core.errors import InputError, UnreachableError

_PASSING = (408, 409, 429)  # 409: another writer has the key at this moment


def split(address: str) -> tuple[str, str]:
    """The bucket and the key. A bad address is not repeated, since it may hold a login."""
    if not (parts := re.fullmatch(r"(?i:s3)://([\w.-]+)(?:/(.*))?", address)):
        raise InputError("An S3 address is s3://BUCKET/PATH; its keys go in the AWS_* variables")
    return parts[1], parts[2] or ""


def client() -> Any:
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=10, retries={"total_max_attempts": 2})
    return boto3.Session().client("s3", config=config)


@contextmanager
def explained(failed: str) -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except (exceptions.NoCredentialsError, exceptions.ParamValidationError) as error:
        raise InputError(f"{failed}: {error}. Check it and the AWS_* variables") from error
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status >= 500 or status in _PASSING:
            raise UnreachableError(f"{failed}: {error}") from error
        raise InputError(f"{failed}: {error}. Check the address and the key's rights") from error
    except exceptions.BotoCoreError as error:
        raise UnreachableError(f"{failed}: {error}") from error
