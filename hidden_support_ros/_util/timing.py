"""Timing the stages of an answer."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self.start = self._last = time.perf_counter()
        self._stages: dict[str, float] = {}

    def lap(self, stage: str) -> None:
        """Charge the time since the last lap to `stage`."""
        now = time.perf_counter()
        self._stages[stage] = self._stages.get(stage, 0) + 1000 * (now - self._last)
        self._last = now

    def milliseconds(self) -> dict[str, float]:
        return {"total": 1000 * (time.perf_counter() - self.start), **self._stages}
