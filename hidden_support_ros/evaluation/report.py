"""The measures of many frames, as a table and as `measures.json`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hidden_support_ros.evaluation.measures import CONFIDENCE, MEASURES, Interval, estimate, measure
from hidden_support_ros.evaluation.tables import format_table
from hidden_support_ros.evaluation.tally import Tally

FORMAT = 1
_GROUPS_ACROSS = 4


class FrameResult(NamedTuple):
    group: str
    tolerance: float  # metres
    tally: Tally


@dataclass
class Report:
    settings: Mapping[str, Any]  # what is needed to repeat the run
    frames: dict[str, FrameResult] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by frame

    def groups(self) -> dict[str, list[Tally]]:
        groups: dict[str, list[Tally]] = {}
        for result in self.frames.values():
            groups.setdefault(result.group, []).append(result.tally)
        return dict(sorted(groups.items()))

    def to_json(self) -> str:
        document = {
            "format": FORMAT,
            "settings": self.settings,
            "confidence": CONFIDENCE,
            "groups": {
                group: {
                    "frames": len(tallies),
                    "measures": {name: e._asdict() for name, e in estimate(tallies).items()},
                }
                for group, tallies in self.groups().items()
            },
            "frames": {
                name: {
                    "group": group,
                    "tolerance_mm": 1000 * tolerance,
                    "measures": measure([tally]),
                    "counts": {key: float(count) for key, count in tally.items()},
                }
                for name, (group, tolerance, tally) in self.frames.items()
            },
            "skipped": self.skipped,
        }
        return json.dumps(document, indent=1, allow_nan=False)

    def to_text(self) -> str:
        """A column per group, a few side by side."""
        columns = []
        for group, tallies in self.groups().items():
            estimates = estimate(tallies)
            cells = [format_estimate(name, estimates.get(name)) for name in MEASURES]
            columns.append([group, str(len(tallies)), *cells])
        names = [f"value [{CONFIDENCE:.0%} interval]", "frames", *MEASURES]
        return "\n\n".join(
            format_table(list(zip(names, *columns[start : start + _GROUPS_ACROSS], strict=True)))
            for start in range(0, len(columns), _GROUPS_ACROSS)
        )


def format_estimate(name: str, found: Interval | None) -> str:
    if found is None:
        return "-"
    fine, coarse = (1, 1) if name.endswith("_mm") else (3, 2)
    return f"{found.value:.{fine}f} [{found.low:.{coarse}f}, {found.high:.{coarse}f}]"
