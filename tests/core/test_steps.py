from datetime import date, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from culicast.core.steps import Issue, Step, step_indices

days = st.dates(date(1990, 1, 1), date(2090, 1, 1))


def test_the_default_season_runs_from_late_may_to_early_december():
    assert (Step(2023, 10).start, Step(2023, 21).end) == (date(2023, 5, 25), date(2023, 12, 2))


def test_the_last_step_is_short_and_the_year_restarts():
    assert (Step(2023, 23).start, Step(2023, 23).end) == (date(2023, 12, 19), date(2023, 12, 31))
    assert Step(2023, 23) + 1 == Step(2024, 1)


def test_a_forecast_skips_the_step_in_which_it_is_made():
    issue = Issue(date(2023, 7, 28))
    assert issue.last_seen.end == date(2023, 7, 27)
    assert (issue.target.start, issue.target.end) == (date(2023, 8, 13), date(2023, 8, 28))


@given(days)
def test_steps_tile_time(day):
    step = Step.of(day)
    assert step.start <= day <= step.end
    assert (step + 1).start == step.end + timedelta(1)
    assert step_indices(np.array([day], "datetime64[D]"))[0] == step.index


@given(days, st.integers(1, 13))
def test_a_scheduled_issue_is_for_its_target(day, issue_day):
    assert Issue.scheduled(Step.of(day), issue_day).target == Step.of(day)
