"""When the last answer still holds, so that no search is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.memory.alignment import Misalignment
from hidden_support_ros.memory.answers import restated
from hidden_support_ros.memory.prior import SURE, Prior
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.scene import Scene

_UNMOVED = Misalignment(0.002, np.radians(0.2))
_CHANGED = 4  # squares of nine pixels whose depth differs, in a view that is not the same
_RAGGED = 0.015  # metres by which the outline of a mask may wander


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The frame that an answer was worked out from, and what the robot held in it."""

    seen: Observation
    world_from_camera: Pose
    grip: frozenset[str]

    def answer(
        self, prior: Prior, here: Sequence[Estimate], elsewhere: Sequence[Estimate]
    ) -> Scene | None:
        """The last scene, if neither the viewpoint, the grip nor the heap has changed."""
        last = {each.id: each for each in prior.last}
        if prior.past is None or prior.is_new_viewpoint or prior.taken & last.keys():
            return None
        if self.grip != grip(prior.last, prior.seen):
            return None

        def is_as_it_was(each: Estimate) -> bool:
            old = last.get(each.id)
            return bool(old and old.body is each.body and old.kind == each.kind)

        estimates = [*here, *elsewhere]
        if len(estimates) == len(last) and all(map(is_as_it_was, estimates)):
            return restated(prior.past, estimates)
        # In the very same view, only noise makes a doubtful fit come, go or shift.
        seen_before = {name for name, old in last.items() if old.origin == "seen"}
        sure = {e.id for e in here if e.fit and e.fit.is_certain and e.probability > SURE}
        return prior.past if sure <= seen_before and prior.is_same_view else None

    def is_like(self, seen: Observation, pose: Pose) -> bool:
        """Whether another frame differs from it by no more than noise, where objects are sought."""
        old = self.seen
        alike = old.camera == seen.camera and old.scale == seen.scale
        if not (alike and _UNMOVED.covers(self.world_from_camera, pose)):
            return False
        before, now = old.coarse(old.depth), old.coarse(seen.depth)
        limit = 1.5 * old.tolerance * np.maximum(now / np.median(now[now > 0]), 1) ** 2
        differs = (np.abs(now - before) > limit) & (before > 0) & (now > 0)
        relabelled = old.coarse(old.masks.classes) != old.coarse(seen.masks.classes)
        is_relabelled = minimum_filter(relabelled, round(_RAGGED / old.pixel) + 1).any()
        rows, columns = np.nonzero(minimum_filter(differs, 3))
        nearer = np.minimum(before, now)[rows, columns]
        points = old.camera.every(old.stride).back_project(rows, columns, nearer)
        changed = old.is_sought(points, old.coarse(seen.masks.ids)[rows, columns] != 0)
        return bool(changed.sum() < _CHANGED and not is_relabelled)


def grip(estimates: Sequence[Estimate], seen: Observation) -> frozenset[str]:
    return frozenset(each.id for each in estimates if seen.is_held(each.body))
