"""A forecasting model's season, in dates."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from culicast.core.errors import NotReadyError
from culicast.core.language import Message
from culicast.core.steps import Issue, Step


class OutOfSeasonError(NotReadyError):
    """No forecast is made for that time of year, and nothing has gone wrong."""

    @classmethod
    def of(cls, issue: Issue, season: "Season") -> "OutOfSeasonError":
        return cls(
            Message(
                "A forecast made on {day!s} is for {start!s} to {end!s}, outside the champion's "
                "season ({first!s} to {last!s}). The next issue day is {next_day!s}",
                day=issue.as_of,
                start=issue.target.start,
                end=issue.target.end,
                first=season.start,
                last=season.end,
                next_day=season.next_issue,
            )
        )


@dataclass(frozen=True)
class Season:
    """The one that the next scheduled forecast is for."""

    start: date
    end: date
    next_issue: date

    @classmethod
    def ahead(cls, today: date, next_issue: Callable[[date], date]) -> "Season":
        """`next_issue` gives the first issue day on or after a date."""
        coming = next_issue(today)
        year = Issue(coming).target.year
        first = last = next_issue((Step(year, 1) - 1).start)
        while Issue(later := next_issue(last + timedelta(1))).target.year == year:
            last = later
        return cls(Issue(first).target.start, Issue(last).target.end, coming)
