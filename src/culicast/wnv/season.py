"""The season and its issue days, which each West Nile model has among its parameters."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from culicast.core.season import OutOfSeasonError, Season
from culicast.core.settings import ModelParams
from culicast.core.steps import STEPS_PER_YEAR, Issue, Step


class SeasonParams(ModelParams):
    first_step: int = Field(default=10, ge=1, le=STEPS_PER_YEAR)
    last_step: int = Field(default=21, ge=1, le=STEPS_PER_YEAR)
    issue_day: int = Field(default=11, ge=1, le=13)  # the year's last step has 13 days

    @model_validator(mode="after")
    def _season_runs_forward(self) -> Self:
        if self.first_step > self.last_step:
            raise ValueError("first_step must not be after last_step")
        return self

    @property
    def season(self) -> slice:
        """The season's place along an axis of a year's steps."""
        return slice(self.first_step - 1, self.last_step)

    def steps(self, year: int) -> list[Step]:
        return [Step(year, number) for number in range(self.first_step, self.last_step + 1)]

    def in_season(self, step: Step) -> bool:
        return self.first_step <= step.number <= self.last_step

    def next_issue(self, today: date) -> date:
        """The first scheduled forecast on or after `today`."""
        target = Step.of(today)
        while not self.in_season(target) or Issue.scheduled(target, self.issue_day).as_of < today:
            target += 1
        return Issue.scheduled(target, self.issue_day).as_of

    def issue(self, as_of: date) -> Issue:
        """The forecast made on that day, which must be for a step of the season."""
        issue = Issue(as_of)
        if not self.in_season(issue.target):
            raise OutOfSeasonError.of(issue, Season.ahead(as_of, self.next_issue))
        return issue
