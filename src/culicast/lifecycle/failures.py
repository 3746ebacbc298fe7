"""Going on with the other models when one cannot be served."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from culicast.core.errors import NotReadyError
from culicast.core.language import Message
from culicast.core.season import OutOfSeasonError
from culicast.lifecycle.masking import masked, told
from culicast.lifecycle.runs import PASSED_OVER, Report

log = logging.getLogger(__name__)


class Failures:
    def __init__(self, report: Report | None = None) -> None:
        self._report = report or Report()
        self._errors: list[tuple[str, Exception]] = []

    @contextmanager
    def of(self, model: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._errors.append((model, error))

    @property
    def notes(self) -> list[str]:
        """For readers of what the other models made. A fault's own words may name paths."""
        return [
            Message("There is nothing from {model}. {cause}.", model=model, cause=error.args[0])
            if isinstance(error, NotReadyError)
            else Message("There is nothing from {model}, which failed.", model=model)
            for model, error in self._errors
        ]

    def settle(self, served: bool) -> None:
        """Raise for a fault, or if no model was served. One that is not ready is passed over."""
        errors = [error for _, error in self._errors]
        faults = [error for error in errors if not isinstance(error, NotReadyError)]
        errors.sort(key=lambda error: isinstance(error, OutOfSeasonError))
        raised = next(iter(faults if faults or served else errors), None)
        for model, error in self._errors:
            if error is not raised:
                log.warning("%s was passed over: %s", model, masked(str(error)))
                # Models' seasons can differ, which takes nothing from those that were served.
                outcome = None if isinstance(error, OutOfSeasonError) else PASSED_OVER
                self._report.add(f"{model} was passed over: {told(error)}.", outcome)
        if raised is not None:
            if served:
                log.warning("The other models went on; see `culicast status`")
            raise raised
