"""`sources.yaml`: where each input comes from, and how it is spelled."""

from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from culicast.core.errors import InputError
from culicast.core.files import digest
from culicast.core.schema import Spelling
from culicast.core.settings import Settings
from culicast.lifecycle.params import read_params
from culicast.lifecycle.workspace import Workspace
from culicast.lifecycle.yaml_files import read_yaml, write_yaml
from culicast.sources.fetch import is_remote, without_secrets

OPEN_METEO = "open-meteo"


class Origin(Settings):
    location: str
    spelling: Spelling = Spelling()
    complete_through: date | None = None
    rolling: bool = False  # it holds only recent rows
    since: date | None = None  # for a service
    services: tuple[str, ...] = ()  # of many files; `location` is then a folder, or empty
    secret: str | None = None  # the file that holds the whole URL, outside git

    @property
    def shown(self) -> str:
        return ",".join(filter(None, (*self.services, without_secrets(self.location))))


def absolute(location: str) -> str:
    """Its own link stays unresolved: `latest.csv` may point elsewhere tomorrow."""
    path = Path(location).expanduser().absolute()
    return str(path.resolve() if path.name == ".." else path.parent.resolve() / path.name)


def read_origins(workspace: Workspace) -> dict[str, Origin]:
    entries = read_yaml(workspace.root / "sources.yaml")
    try:
        return TypeAdapter(dict[str, Origin]).validate_python(entries)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        is_day = problem["type"].startswith("date")
        remedy = "write the date as 2023-07-28" if is_day else problem["msg"]
        raise InputError(f"sources.yaml: {key}: {remedy}") from error


def record_origin(workspace: Workspace, name: str, origin: Origin) -> None:
    """`origin.location` is whole: an absolute path, a URL with any secrets, or a service."""
    location, secret = origin.location, None
    if location != without_secrets(location):
        secret = f"{name}-{digest(without_secrets(location))}"
        workspace.write_secret(secret, location)
        location = without_secrets(location)
    elif Path(location).is_relative_to(workspace.root):  # so that it moves with the workspace
        location = f"./{Path(location).relative_to(workspace.root).as_posix()}"
    origins = read_origins(workspace)
    origins[name] = origin.model_copy(update={"location": location, "secret": secret})
    _write(workspace, origins)


def conceal_urls(workspace: Workspace) -> None:
    """Move any URL that stands whole in `sources.yaml` to the secrets, before git sees it."""
    for name, origin in read_origins(workspace).items():
        if origin.location != without_secrets(origin.location):
            with suppress(InputError):  # this copy lacks its login, and cannot read it either
                whole = whole_location(workspace, origin)
                record_origin(workspace, name, origin.model_copy(update={"location": whole}))


def in_local_time(workspace: Workspace, origin: Origin) -> Spelling:
    zone = read_params(workspace).schedule.timezone
    return origin.spelling.model_copy(update={"timezone": zone})


def forget_origin(workspace: Workspace, name: str) -> None:
    origins = read_origins(workspace)
    del origins[name]
    _write(workspace, origins)


def _write(workspace: Workspace, origins: dict[str, Origin]) -> None:
    entries = {key: o.model_dump(mode="json", exclude_defaults=True) for key, o in origins.items()}
    write_yaml(workspace.root / "sources.yaml", entries, "Written by `culicast add`.")


def whole_location(workspace: Workspace, origin: Origin) -> str:
    if origin.secret is not None:
        path = workspace.secrets / origin.secret
        if not path.is_file():
            raise InputError(
                f"The rest of the address {origin.shown} is kept out of git, and this copy of the "
                "workspace lacks it; add the input again"
            )
        return path.read_text(encoding="utf-8")
    if is_remote(origin.location) or origin.location in (OPEN_METEO, ""):
        return origin.location
    return str(workspace.root / origin.location)
