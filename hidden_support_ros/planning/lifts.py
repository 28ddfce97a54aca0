"""What may happen if an object of one complete scene is lifted.

A sweep judges all directions at once, from shapes and loads. A simulation judges one, and better.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Floats, Points, Values, Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import axes_around
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.dynamics import FAR, Heap, Outcome
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.lift import MAX_TILT, MOVED
from hidden_support_ros.planning.loads import Loads
from hidden_support_ros.planning.risk import (
    Evidence,
    NeighbourCues,
    OwnCues,
    probability,
    shipped_calibration,
)
from hidden_support_ros.planning.sweeps import CLEAR, DEPTH, OVERLAP, Sweeper, Sweeps
from hidden_support_ros.planning.unseen import unseen_shares
from hidden_support_ros.scene import SceneObject

# Degrees from up, and how many. The last leaves room for a world that is not quite level.
_RINGS = ((18, 6), (37, 9), (55, 9))
# Metres.
MARGIN = 0.002  # by which a lift should miss everything
_STIRRED = 0.001
_TYPICAL_RADIUS = 0.06
_SURELY_SAFE, _SURELY_NOT = 0.003, 0.95  # swept risks beyond which no simulation would tell more


class Ways(NamedTuple):
    """Some ways out for one object."""

    lifted: int
    directions: Points
    sweeps: Sweeps

    def only(self, row: int) -> "Ways":
        return Ways(self.lifted, self.directions[row, None], self.sweeps[row, None])


class Lifts:
    """Gathers the evidence on lifts from one scene, which is in the table's frame."""

    def __init__(
        self,
        objects: Sequence[SceneObject],
        library: Library,
        held: Collection[str],
        up: Vector,
        seen: Observation | None,
    ) -> None:
        bodies = [item.body(library) for item in objects]
        library = library.serving(bodies)
        self.objects, self.up, self._seen = objects, up, seen
        self._layout = Layout.of(bodies, library, up)
        centres, radii = self._layout.centres(library), np.array([b.model.radius for b in bodies])
        self.heights, spans = centres @ up, radii + radii[:, None]
        self._above = np.tanh(3 * (self.heights - self.heights[:, None]) / spans)
        self._looms = (1 - cdist(centres, centres) / spans).clip(0) * (1 + self._above) / 2
        np.fill_diagonal(self._looms, 0)
        self._doubts = np.array([1 - item.probability for item in objects])
        self._sizes = np.log(radii / _TYPICAL_RADIUS)
        self.is_bound = np.array([bool(item.size) and not item.cuboid for item in objects])
        self._fixed = np.array([item.fixed for item in objects], bool)
        free = ~self._fixed & np.array([item.id not in held for item in objects], bool)
        self.whole = Loads.of(Heap.of(bodies, library, free, up))
        self._sweeper = Sweeper(self._layout, library)
        self._cone = _cone() @ axes_around(up, np.array([1.0, 0, 0])).T

    def ways(self, index: int, directions: Points | None = None) -> Ways:
        """By default straight up if nothing is in the way, or else all directions of a cone."""
        if directions is None:
            upright = self.ways(index, self._cone[:1])
            is_clear = upright.sweeps[..., DEPTH].max() < -MARGIN
            return upright if is_clear else self.ways(index, self._cone)
        return Ways(index, directions, self._sweeper(index, directions))

    def blocked(self, ways: Ways) -> Values:
        """Metres by which each way cuts into something fixed. Less than 0 is a miss."""
        sweeps = ways.sweeps[:, self._fixed]
        # A thin wall is never cut deeply, but widely.
        cuts = np.maximum(sweeps[..., DEPTH], sweeps[..., OVERLAP] / 4 - CLEAR)
        return np.asarray(cuts.max(axis=1, initial=-CLEAR))

    def hazards(self, way: Ways, loads: Loads) -> tuple[Values, float]:
        """Of moving each object, and one that the scene lacks. A plain case is not simulated."""
        weights = shipped_calibration()
        (known,), (unknown,) = weights.swept.hazards(self.swept(way, loads))
        if _SURELY_SAFE < probability(known.sum()) < _SURELY_NOT:
            (known,), (unknown,) = weights.simulated.hazards(self.simulated(way, loads))
        return known, unknown

    def swept(self, ways: Ways, loads: Loads) -> Evidence:
        still = np.zeros(len(self.objects))
        return self._evidence(ways, loads, Outcome(still, still))

    def simulated(self, way: Ways, loads: Loads) -> Evidence:
        """For one way, from what is left of the heap."""
        return self._evidence(way, loads, loads.heap.lift(way.lifted, way.directions[0]))

    def _evidence(self, ways: Ways, loads: Loads, outcome: Outcome) -> Evidence:
        index, directions, sweeps = ways
        is_affected = (loads.burdens[index] + self._looms[index] > 0.1) | (outcome.peak > _STIRRED)
        is_near = ((sweeps[..., DEPTH] > -CLEAR) | is_affected) & loads.heap.objects.free
        rows, near = np.nonzero(is_near)
        sweeps = sweeps[rows, near]
        cues = NeighbourCues(
            nearness=1 + sweeps[:, DEPTH].clip(max=0) / CLEAR,
            overlap=_log_millimetres(sweeps[:, OVERLAP] / 5),
            carried=np.sqrt(loads.carried[index, near].clip(0, 1)),
            burden=loads.burdens[index, near],
            above=self._above[index, near],
            loom=self._looms[index, near],
            size=self._sizes[near],
            doubt=self._doubts[near],
            tilt=(1 - directions[rows] @ self.up) / (1 - np.cos(MAX_TILT)),
            fell=1 - 1 / (1 + (outcome.final[near] / MOVED) ** 4),
            peak=_log_millimetres(outcome.peak[near].clip(max=2 * FAR)),
        )
        return Evidence(is_near, _stacked(cues), _stacked(self._own_cues(index, directions, loads)))

    def _own_cues(self, index: int, directions: Points, loads: Loads) -> OwnCues:
        item, points = self.objects[index], self._sweeper.points[self._layout.classes[index]]
        covered, ahead = unseen_shares(self._seen, points, self._layout.poses[index], directions)
        touches = np.maximum(loads.burdens[index], loads.burdens[:, index])
        return OwnCues(
            unseen=np.sqrt(ahead),
            doubt=self._doubts[index],
            guessed=bool(item.size) * covered,
            scrap=self.is_bound[index] * max(-self._sizes[index], 0),
            crowded=np.tanh(touches.sum()),
            strange=np.tanh(touches @ self.is_bound),
        )


def _cone() -> Points:
    """Unit directions around z, with z itself first."""
    directions = [(0.0, 0.0, 1.0)]
    for ring, (degrees, count) in enumerate(_RINGS):
        out, rise = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        turns = 2 * np.pi * (np.arange(count) + ring / 2) / count
        directions += [(out * np.cos(turn), out * np.sin(turn), rise) for turn in turns]
    return np.array(directions)


def _log_millimetres(metres: Floats) -> Floats:
    """About 1 for 5 cm."""
    return np.log1p(1000 * metres) / 4


def _stacked(cues: NeighbourCues | OwnCues) -> Floats:
    table = np.empty((len(cues[0]), len(cues)))
    for column, cue in enumerate(cues):
        table[:, column] = cue
    return table
