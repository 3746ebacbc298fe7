"""The `schedule` section of `params.yaml`."""

from datetime import datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from culicast.core.settings import Settings


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("name a time zone, such as Europe/Rome") from error


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = text.upper().split()
    try:
        # Prefect would read a field of seconds in another place, and does not know LW.
        if text and (len(fields) != 5 or "LW" in fields[2]):
            raise CronSimError("It takes five fields, without LW")
        if text:
            CronSim(text, datetime.now())
    except CronSimError as error:
        raise ValueError(f"{error}; write a cron line, such as '0 4 * * *'") from error
    return text


def _time_of_day(text: str) -> str:
    return f"{datetime.strptime(text, '%H:%M'):%H:%M}"


_Cron = Annotated[str, AfterValidator(_cron)]  # empty: never
_Hours = Annotated[float, Field(gt=0, le=24 * 30)]


class TimeLimits(Settings):
    ingest: _Hours = 12
    retrain: _Hours = 48
    forecast: _Hours = 6


class ScheduleParams(Settings):
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    ingest: _Cron = "0 4 * * *"
    retrain: _Cron = "0 5 * * 1"
    forecast: Annotated[str, AfterValidator(_time_of_day)] = "07:00"
    hours: TimeLimits = TimeLimits()

    @property
    def forecast_time(self) -> time:
        return time.fromisoformat(self.forecast)

    def now(self) -> datetime:
        return datetime.now(ZoneInfo(self.timezone))
