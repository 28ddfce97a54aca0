"""What may happen if an object of one complete scene is lifted, in each of a few directions."""

from collections.abc import Collection, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Bools, Floats, Points, Values, Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import axes_around
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.lift import MAX_TILT
from hidden_support_ros.planning.removals import Removal, Removals
from hidden_support_ros.planning.risk import (
    NeighbourCues,
    OwnCues,
    hazard,
    shipped_calibration,
)
from hidden_support_ros.planning.sweeps import CLEAR, DEEP, DEPTH, OVERLAP, Sweeper, Sweeps
from hidden_support_ros.planning.unseen import unseen_shares
from hidden_support_ros.scene import SceneObject

# Degrees from up, and how many. The last leaves room for a world that is not quite level.
_RINGS = ((18, 6), (37, 9), (55, 9))
# Metres.
MARGIN = 0.002  # by which a lift should miss everything
_STIRRED = 0.001
_TYPICAL_RADIUS = 0.06


class Outlook(NamedTuple):
    """The evidence on lifting one object."""

    directions: Points
    is_near: Annotated[Bools, "direction object"]  # only these neighbours can be disturbed
    neighbours: Annotated[Floats, "direction object cue"]
    own: Annotated[Floats, "direction cue"]
    blocked: Values  # metres by which each direction cuts into something fixed; less than 0 misses
    removal: Removal

    def hazards(self) -> tuple[Annotated[Floats, "direction object"], Values]:
        """Of moving each object of the scene, and of moving one that it lacks."""
        weights = shipped_calibration()
        known = np.zeros(self.is_near.shape)
        known[self.is_near] = hazard(weights.neighbour, self.neighbours[self.is_near])
        return known, hazard(weights.own, self.own)


class Lifts:
    """Tries the lift of any one object from the whole scene, which is in the table's frame."""

    def __init__(
        self,
        objects: Sequence[SceneObject],
        library: Library,
        noise: float,
        held: Collection[str],
        up: Vector,
        seen: Observation | None,
    ) -> None:
        bodies = [item.body(library) for item in objects]
        library = library.serving(bodies)
        self.objects, self._seen = objects, seen
        self._layout = Layout.of(bodies, library, up)
        self.heights = self._layout.centres(library) @ up
        self._radii = library.shapes.spheres[self._layout.classes, 3]
        self._fixed = np.array([item.fixed for item in objects], bool)
        self._free = ~self._fixed & np.array([item.id not in held for item in objects], bool)
        self._removals = Removals(self._layout, library, noise, self._free)
        self._sweeper = Sweeper(self._layout, library)
        self._cone = _cone() @ axes_around(up, np.array([1.0, 0, 0])).T

    def outlook(self, index: int, directions: Points | None = None) -> Outlook:
        """By default straight up if nothing is in the way, or else in all directions of a cone."""
        if directions is None:
            is_clear = self._sweeper(index, self._cone[:1])[..., DEPTH].max() < -MARGIN
            directions = self._cone[:1] if is_clear else self._cone
        sweeps, removal = self._sweeper(index, directions), self._removals(index)
        is_affected = self._removals.touching[index] | (removal.drop + removal.onward > _STIRRED)
        # A thin wall is never cut deeply, but widely.
        cuts = np.maximum(sweeps[..., DEPTH], sweeps[..., OVERLAP] / 4 - CLEAR)
        return Outlook(
            directions,
            ((sweeps[..., DEPTH] > -CLEAR) | is_affected) & self._free,
            _stacked(self._neighbour_cues(index, directions, sweeps, removal)),
            _stacked(self._own_cues(index, directions)),
            cuts[:, self._fixed].max(axis=1, initial=-CLEAR),
            removal,
        )

    def _neighbour_cues(
        self, index: int, directions: Points, sweeps: Sweeps, removal: Removal
    ) -> NeighbourCues:
        rises = (self.heights - self.heights[index]) / (self._radii + self._radii[index])
        return NeighbourCues(
            nearness=1 + sweeps[..., DEPTH].clip(max=0) / CLEAR,
            depth=np.sqrt(sweeps[..., DEPTH].clip(0) / DEEP),
            overlap=_log_millimetres(sweeps[..., OVERLAP] / 5),
            unrest=_log_millimetres(removal.unrest),
            onward=_log_millimetres(removal.onward),
            shaky=np.sqrt(removal.load.clip(0, 1)) * _log_millimetres(removal.shaken),
            above=np.tanh(3 * rises),
            tilt=(1 - directions @ self._layout.up)[:, None] / (1 - np.cos(MAX_TILT)),
        )

    def _own_cues(self, index: int, directions: Points) -> OwnCues:
        points = self._sweeper.points[self._layout.classes[index]]
        covered, ahead = unseen_shares(self._seen, points, self._layout.poses[index], directions)
        return OwnCues(
            unseen=np.sqrt(ahead),
            shown=1 - covered,
            doubt=1 - self.objects[index].probability,
            size=np.log(self._radii[index] / _TYPICAL_RADIUS),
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
    return np.stack(np.broadcast_arrays(*cues), axis=-1)
