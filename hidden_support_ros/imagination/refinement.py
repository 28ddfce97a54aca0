"""Moving poses together, so that contacts close and overlaps open while the depth still fits.

Each step is weighted least squares, with weights of one over a variance. A well seen object
therefore hardly moves, and a gap that remains under it is missing support and no error of pose.
"""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import Pose, Quadratic, Quadratics
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import Field
from hidden_support_ros.geometry.icp import Target, add_points
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.physics.contacts import GAP, pairs
from hidden_support_ros.physics.solver import Constraints, contact_constraints, solve
from hidden_support_ros.physics.statics import FALL, equilibrium, falls
from hidden_support_ros.registration.conflicts import Sight, add_exposure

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
    """Gauss-Newton on the depth, the space seen empty and the contacts of one frame."""

    def __init__(self, seen: Observation, enabled: bool = True) -> None:
        self._steps = _STEPS * enabled
        self._seen, self._camera_from_table = seen, invert(seen.table_from_camera)
        self._sights = {hidden: Sight.of(seen, hidden) for hidden in (False, True)}

    def refine(self, hypothesis: Hypothesis, moving: Sequence[int]) -> Hypothesis:
        """Only the members at these indices move."""
        free = np.zeros(len(hypothesis.members), bool)
        free[list(moving)] = True
        for step in range(self._steps if moving else 0):
            objectives = self._holds(hypothesis, _STEP * (1 - step / self._steps))
            for index in moving:
                self._add_depth(objectives[index], hypothesis.members[index])
            motions = solve(
                objectives, self._constraints(hypothesis), free, np.zeros((len(free), 6))
            )[0]
            poses = hypothesis.layout.moved(motions).poses
            hypothesis = hypothesis.changing(
                {i: hypothesis.members[i].at(poses[i]) for i in moving}
            )
        return hypothesis

    def misfit(self, member: Estimate) -> float:
        """The cost of a visible object's pose: its missed pixels and its exposed surface."""
        assert member.fit is not None
        missed, exposed = self._add_depth(np.zeros((6, 7)), member)
        return float(missed * (3 + np.sqrt(member.fit.pixel_count) / 3) + exposed / 1e-4)

    def _holds(self, hypothesis: Hypothesis, step: float) -> Quadratics:
        """Objectives that keep the step small, and let what is in doubt drift as it would fall."""
        count = len(hypothesis.members)
        objectives = falls(hypothesis.layout, hypothesis.library, 0.0, np.full(count, step**-2))
        motions, moves, _ = hypothesis.statics
        drift = motions * (hypothesis.doubtful * _DROP / np.maximum(moves, FALL / 5))[:, None]
        objectives[:, :, 6] = np.einsum("nij,nj->ni", objectives[:, :, :6], drift)
        return objectives

    def _add_depth(self, objective: Quadratic, member: Estimate) -> tuple[float, float]:
        (model, pose), fit, noise = member.body, member.fit, self._seen.noise
        # Errors of neighbouring pixels are alike, so more of them help only so far.
        variance = _BEST_FIT**2 + noise**2 * (_COMMON + 10 / fit.pixel_count) if fit else 1
        target = fit.target._replace(area=3 / variance) if fit else NOTHING_SEEN
        sight, reach = self._sights[fit is None], 2 * self._seen.tolerance
        explained, exposed = _add_depth(
            objective, model.field, self._camera_from_table @ pose, target, reach, sight
        )
        return 1 - explained * variance / 3, exposed * model.area

    def _constraints(self, hypothesis: Hypothesis) -> Constraints:
        """Every contact resists overlap, and those that would bear weight are drawn shut."""
        contacts, poses = hypothesis.contacts, hypothesis.layout.poses
        gaps = contacts[:, GAP]
        loads = equilibrium(
            hypothesis.layout,
            hypothesis.library,
            contacts,
            0.0,
            hypothesis.free,
            hypothesis.statics.motions,
        ).loads
        masses = np.append(hypothesis.library.shapes.masses[hypothesis.layout.classes], np.inf)
        bearing = np.minimum(3 * loads / masses[pairs(contacts)].min(axis=1), 1)
        stiffness = bearing / (_TOUCH * np.maximum(gaps, _TOUCH))  # Huber's weight
        resistance = 1 / (_OVERLAP * np.maximum(-gaps / 2, _OVERLAP))
        apart = contact_constraints(contacts, poses, gaps + _PLAY, resistance)
        shut = Constraints(apart.objects, -apart.jacobians, _PLAY - gaps, stiffness)
        return Constraints._make(np.concatenate(both) for both in zip(apart, shut, strict=True))


@kernel
def _add_depth(
    objective: Quadratic, field: Field, pose: Pose, target: Target, reach: float, sight: Sight
) -> tuple[float, float]:
    explained = add_points(objective, field, pose, target, _POINTS, reach, True)
    exposed = add_exposure(
        objective, field, pose, sight, _SAMPLES, sight.tolerance / 2, _EXPOSURE**-2
    )
    return explained, exposed
