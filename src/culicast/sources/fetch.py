"""Getting a file from a path, a URL or S3."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from culicast.core.errors import InputError, UnreachableError
from culicast.core.files import scratch
from culicast.core.grids import check_size
from culicast.core.tables import about
from culicast.sources import s3

_GEODATA = (
    "csv fgb geojson geojsonl geoparquet gml gpkg json kml kmz parquet shp shz sqlite topojson zip"
).split()
_SHAPEFILE_COMPANIONS = (".dbf", ".shx", ".prj", ".cpg")


def is_remote(location: str) -> bool:
    return "://" in location


def without_secrets(location: str) -> str:
    """Of a URL only the host, since its login, path and query may each hold a credential."""
    scheme, remote, rest = location.partition("://")
    if not remote:
        return location
    host = re.split(r"[/?#]", rest)[0].rpartition("@")[2]
    if not re.fullmatch(r"([\w.-]*|\[[\w:.]+\])(:\d+)?", host):  # a password may have a slash
        return f"{scheme}://"
    key = re.search(r"/[^?]*|$", rest) if scheme.lower() == "s3" else None
    return f"{scheme}://{host}{key[0] if key else ''}"


@contextmanager
def fetched(location: str) -> Iterator[Path]:
    """Yield a local path for `location`, downloading it if need be."""
    if not is_remote(location):
        if not Path(location).exists():
            raise InputError(f"{location} does not exist; restore it, or add the input again")
        yield Path(location)
        return
    name = PurePosixPath(urlsplit(location).path)
    with scratch() as folder:
        # GDAL goes by the suffix. Anything else after a dot may be the end of a token.
        suffix = name.suffix if name.suffix.lower()[1:] in _GEODATA else ""
        path = Path(folder, "download").with_suffix(suffix)
        _download(location, path)
        if name.suffix == ".shp":
            for suffix in _SHAPEFILE_COMPANIONS:
                try:
                    _download(suffix.join(location.rsplit(".shp", 1)), path.with_suffix(suffix))
                except InputError:  # the reader says if it needed this one
                    path.with_suffix(suffix).unlink(missing_ok=True)
        yield path


def _download(location: str, path: Path) -> None:
    scheme = urlsplit(location).scheme
    if scheme == "s3":
        _from_s3(location, path)
        return
    with about(without_secrets(location)):
        if scheme not in ("http", "https"):
            raise InputError("is not a path, an http(s) URL or an s3:// address")
        _from_web(location, path)


def _save(chunks: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            check_size(file.tell() + len(chunk))
            file.write(chunk)


def _from_web(url: str, path: Path) -> None:
    import httpx

    from culicast.sources import web

    try:
        with web.opened({"url": httpx.URL(url)}) as reply:
            check_size(int(reply.headers.get("content-length", 0)))
            _save(reply.iter_bytes(), path)
    except httpx.InvalidURL:
        raise InputError("is not a valid URL") from None
    except web.StatusError as error:
        raise InputError(f"answered {error.status}; check the address and its access") from error
    except web.TransientError as error:
        raise UnreachableError(f"{without_secrets(url)} could not be downloaded: {error}") from None


def _from_s3(url: str, path: Path) -> None:
    bucket, key = s3.split(url)
    with s3.explained(f"{without_secrets(url)} cannot be read"), about(without_secrets(url)):
        reply = s3.client().get_object(Bucket=bucket, Key=key)
        check_size(reply["ContentLength"])
        _save(reply["Body"].iter_chunks(1 << 20), path)
