"""Counting calls against a service's limits, across runs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from culicast.core.files import read_json, write_json


@dataclass(frozen=True)
class Quota:
    ledger: Path
    limits: Mapping[float, float]  # seconds -> calls allowed in any span that long

    def wait_for(self, calls: float) -> float:
        """Seconds until `calls` more fit every limit."""
        now, wait, uses = time.time(), 0.0, self._spent()
        for span, allowed in self.limits.items():
            total = calls
            for moment, spent in reversed(uses):
                total += spent
                if total > allowed:
                    wait = max(wait, moment + span - now)
                    break
        return wait

    def spend(self, calls: float) -> None:
        now = time.time()
        oldest = now - max(self.limits, default=0)
        write_json(self.ledger, [*(use for use in self._spent() if use[0] > oldest), (now, calls)])

    def _spent(self) -> list[tuple[float, float]]:
        return list(read_json(self.ledger)) if self.ledger.exists() else []
