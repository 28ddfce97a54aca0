"""Moving poses together, so that contacts close and overlaps open while the depth still fits.

Each step is weighted least squares, with weights of one over a variance. A well seen object
therefore hardly moves, and a gap that remains under it is missing support and no error of pose.
"""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros.arrays import Floats, kernel
from hidden_support_ros.geometry.field import Field
from hidden_support_ros.geometry.icp import Target, add_points
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.imagination.hypothesis import Hypothesis, Member
from hidden_support_ros.perception.conflicts import Sight, add_exposure
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.physics.contacts import GAP, pairs
from hidden_support_ros.physics.solver import Limits, contact_limits, solve
from hidden_support_ros.physics.statics import FALL, equilibrium, falls

# Metres.
_STEP = 0.008  # the deviation of the first step; later ones are smaller
_OVERLAP = 0.0007  # the deviation of an overlap
_TOUCH = 0.001  # the same, of the gap at a contact that bears weight
_EXPOSURE = 0.001  # the same, of one surface sample in space seen empty
_BEST_FIT = 0.0002  # no fit is better, however many pixels it has
_DROP = 0.004  # the most that an unseen object falls in one step
_PLAY = 0.0003  # a gap or an overlap that is left alone

_COMMON = 0.1  # the share of the sensor's variance that the pixels of one object have in common
_STEPS = 4
_POINTS, _SAMPLES = 128, 256
NOTHING_SEEN = Target(np.zeros((0, 3)), 0.0)


class Refiner:
    def __init__(self, seen: Observation, enabled: bool = True) -> None:
        self._steps = _STEPS * enabled
        self._seen, self._camera_from_table = seen, invert(seen.table_from_camera)
        self._sights = {hidden: Sight.of(seen, hidden) for hidden in (False, True)}

    def refine(self, scene: Hypothesis, moving: Sequence[int]) -> Hypothesis:
        """Only the members at these indices move."""
        free = np.zeros(len(scene.members), bool)
        free[list(moving)] = True
        for step in range(self._steps if moving else 0):
            goals = self._holds(scene, _STEP * (1 - step / self._steps))
            for index in moving:
                self._add_depth(goals[index], scene.members[index])
            motions = solve(goals, self._limits(scene), free, np.zeros((len(free), 6)))[0]
            poses = scene.layout.moved(motions).poses
            scene = scene.changing({i: scene.members[i].at(poses[i]) for i in moving})
        return scene

    def misfit(self, member: Member) -> float:
        """The cost of a visible object's pose: its missed pixels and its exposed surface."""
        assert member.fit is not None
        missed, exposed = self._add_depth(np.zeros((6, 7)), member)
        return float(missed * (3 + np.sqrt(member.fit.pixel_count) / 3) + exposed / 1e-4)

    def _holds(self, scene: Hypothesis, step: float) -> Floats:
        """Goals that keep the step small, and let what is in doubt go the way it would fall."""
        count = len(scene.members)
        goals = falls(scene.layout, scene.library, 0.0, np.full(count, step**-2))
        motions, moves, _ = scene.statics
        drift = motions * (scene.doubtful * _DROP / np.maximum(moves, FALL / 5))[:, None]
        goals[:, :, 6] = np.einsum("nij,nj->ni", goals[:, :, :6], drift)
        return goals

    def _add_depth(self, goal: Floats, member: Member) -> tuple[float, float]:
        (model, pose), fit, noise = member.body, member.fit, self._seen.noise
        # Errors of neighbouring pixels are alike, so more of them help only so far.
        variance = _BEST_FIT**2 + noise**2 * (_COMMON + 10 / fit.pixel_count) if fit else 1
        target = fit.target._replace(area=3 / variance) if fit else NOTHING_SEEN
        sight, reach = self._sights[fit is None], 2 * self._seen.tolerance
        explained, exposed = _add_depth(
            goal, model.field, self._camera_from_table @ pose, target, reach, sight
        )
        return 1 - explained * variance / 3, exposed * model.area

    def _limits(self, scene: Hypothesis) -> Limits:
        """Every contact resists overlap, and those that would bear weight are drawn shut."""
        contacts, poses = scene.contacts, scene.layout.poses
        gaps = contacts[:, GAP]
        loads = equilibrium(
            scene.layout, scene.library, contacts, 0.0, scene.free, scene.statics.motions
        ).loads
        masses = np.append(scene.library.shapes.masses[scene.layout.classes], np.inf)
        bearing = np.minimum(3 * loads / masses[pairs(contacts)].min(axis=1), 1)
        stiffness = bearing / (_TOUCH * np.maximum(gaps, _TOUCH))  # Huber's weight
        resistance = 1 / (_OVERLAP * np.maximum(-gaps / 2, _OVERLAP))
        apart = contact_limits(contacts, poses, gaps + _PLAY, resistance)
        shut = Limits(apart.objects, -apart.rows, _PLAY - gaps, stiffness)
        return Limits._make(np.concatenate(both) for both in zip(apart, shut, strict=True))


@kernel
def _add_depth(
    goal: Floats, field: Field, pose: Floats, target: Target, reach: float, sight: Sight
) -> tuple[float, float]:
    explained = add_points(goal, field, pose, target, _POINTS, reach, True)
    exposed = add_exposure(goal, field, pose, sight, _SAMPLES, sight.tolerance / 2, _EXPOSURE**-2)
    return explained, exposed / _SAMPLES
