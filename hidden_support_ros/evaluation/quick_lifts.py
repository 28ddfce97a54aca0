"""Thousands of lifts in MuJoCo, for calibration, in about a tenth of the judge's time each.

The model is compiled once, its steps are longer, and an object is frozen until the lift stirs it.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from hidden_support_ros._util.arrays import Flags, Points, Values, Vector
from hidden_support_ros.evaluation.judges import FRICTION
from hidden_support_ros.evaluation.mujoco_world import bodies_in, drive, model_of
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import AFTERMATH, DISTANCE, SPEED

_TIME_STEP, _STEPS_PER_LOOK = 0.004, 3
_QUIET_LOOKS = 7  # after which all is frozen again
_SETTLINGS, _SETTLING_STEPS = 14, 30
# Metres.
FAR = 0.04  # a lift is given up once it has moved something so far
_STIRRED, _AT_REST, _TOUCHING = 0.0005, 0.0003, 0.003
_SLOW = 0.002 / np.array([1, 1, 1, 0.04, 0.04, 0.04])  # of a free joint's velocities


class QuickLifts:
    """A heap that has come to rest, on the table z = 0."""

    def __init__(self, bodies: Sequence[Body], fixtures: Sequence[Body]) -> None:
        self._world = mujoco.MjModel.from_xml_string(str(model_of(bodies, fixtures, FRICTION)))
        self._world.opt.timestep, self._world.opt.tolerance = _TIME_STEP, 1e-6
        self._state, self.bodies = mujoco.MjData(self._world), list(bodies)
        self.settle(np.ones(len(bodies), bool))

    def settle(self, free: Flags) -> None:
        """Let these objects come to rest. Later lifts start from there."""
        self._free(free, free)
        for _ in range(_SETTLINGS):
            before = self._centres.copy()
            mujoco.mj_step(self._world, self._state, _SETTLING_STEPS)
            self._state.qvel /= 2
            if np.abs(self._centres - before)[free].max(initial=0) < _AT_REST:
                break
        self._world.geom_margin = _TOUCHING / 2
        mujoco.mj_forward(self._world, self._state)
        self._world.geom_margin, self._touching = 0, self._pairs()
        self._rest, self._start = self._state.qpos.copy(), self._centres.copy()
        self.bodies = bodies_in(self._state, self.bodies)

    def lift(self, index: int, direction: Vector) -> Values:
        """How far the centre of each other object moves."""
        state, own = self._state, np.arange(len(self.bodies)) == index
        state.qpos, state.qvel, state.qacc_warmstart = self._rest, 0, 0
        velocities, quiet = state.qvel.reshape(-1, 6), 0
        free, stirred = _partners(self._touching, own) & ~own, own.copy()
        for time in np.arange(0, DISTANCE / SPEED + AFTERMATH, _STEPS_PER_LOOK * _TIME_STEP):
            velocities[index, :3] = SPEED * direction * (time < DISTANCE / SPEED)
            self._free(free, free | own)
            mujoco.mj_step(self._world, state, _STEPS_PER_LOOK)
            moves, pairs = np.linalg.norm(self._centres - self._start, axis=1) * ~own, self._pairs()
            if moves.max() > FAR:
                break
            stirred |= free & (moves > _STIRRED)
            free |= _partners(pairs, stirred) & ~own
            is_quiet = index not in pairs and (np.abs(velocities[free]) < _SLOW).all()
            quiet = quiet + 1 if is_quiet else 0
            if quiet == _QUIET_LOOKS:
                velocities[free], free[:], stirred = 0, False, own.copy()
        return np.asarray(moves)

    @property
    def _centres(self) -> Points:
        return np.asarray(self._state.xipos[1 : len(self.bodies) + 1])

    def _pairs(self) -> np.ndarray:
        """The objects that touch each other."""
        pairs = self._world.geom_bodyid[self._state.contact.geom] - 1
        return np.asarray(pairs[((pairs >= 0) & (pairs < len(self.bodies))).all(axis=1)])

    def _free(self, free: Flags, colliding: Flags) -> None:
        """The rest keep their velocities. Only contacts with a `colliding` object are sought."""
        world = self._world
        world.body_contype = np.pad(colliding, (1, world.nbody - len(free) - 1))
        world.geom_contype = world.body_contype[world.geom_bodyid]
        drive(world, ~free)


def _partners(pairs: np.ndarray, marked: Flags) -> Flags:
    return np.isin(np.arange(len(marked)), pairs[marked[pairs].any(axis=1)])
