"""A perfect gripper in PyBullet."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import AFTERMATH, DISTANCE, SPEED, Lift
from hidden_support_ros.physics.world import _UNITS_PER_METRE, World, pybullet

_HEAVINESS = 1e4  # so that nothing it meets slows the lifted object


class GripperWorld(World):
    """A world in which one object can be drawn out, pushing and dragging whatever it meets."""

    def __enter__(self) -> "GripperWorld":
        return self

    def lift(self, bodies: Sequence[Body], lift: Lift, fixed: Sequence[Body] = ()) -> list[Body]:
        """Where the objects are after the lift. The lifted one is then taken out of the world."""
        self.reset(fixed, fixed=True)
        for place, body in enumerate(bodies):
            self.add(body, heaviness=_HEAVINESS if place == lift.body else 1.0)
        handle = list(self._models)[len(fixed) + lift.body]
        start, turn = pybullet.getBasePositionAndOrientation(handle, **self._client)
        way, duration = _UNITS_PER_METRE * DISTANCE * lift.direction, DISTANCE / SPEED
        for share in np.arange(0, duration + AFTERMATH, self._time_step) / duration:
            position, velocity = start + min(share, 1) * way, (share < 1) * way / duration
            pybullet.resetBasePositionAndOrientation(handle, position, turn, **self._client)
            pybullet.resetBaseVelocity(handle, velocity, (0, 0, 0), **self._client)
            self.run(self._time_step)
        ends = self.bodies[len(fixed) :]
        pybullet.removeBody(handle, **self._client)
        del self._models[handle]
        return ends
