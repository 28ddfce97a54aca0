"""Library objects on an endless table in MuJoCo: an engine that the pipeline never uses."""

from collections.abc import Sequence

import mujoco
import numpy as np

from hidden_support_ros._util.arrays import Flags
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import AFTERMATH, DISTANCE, SPEED, Lift
from hidden_support_ros.physics.mjcf import TIME_STEP, Model

_ARMATURE = 1e5  # kg and kg m^2
_ASLEEP = "0.001"  # metres per second


def simulate(
    bodies: Sequence[Body],
    fixtures: Sequence[Body],
    lift: Lift | None = None,
    *,
    friction: float,
    seconds: float,
) -> list[Body]:
    """Where the objects are after `seconds`, or after a lift. `fixtures` are boxes."""
    model = model_of(bodies, fixtures, friction)
    if lift:  # most lifts leave most of a heap at rest
        model.option.set("sleep_tolerance", _ASLEEP)
        model.option[0].set("sleep", "enable")
    world = mujoco.MjModel.from_xml_string(str(model))
    state = mujoco.MjData(world)
    if lift:
        own = slice(6 * lift.body, 6 * lift.body + 3)
        drive(world, np.arange(len(bodies)) == lift.body)
        state.qvel[own] = SPEED * lift.direction
        mujoco.mj_step(world, state, nstep=round(DISTANCE / SPEED / TIME_STEP))
        state.qvel[own], seconds = 0, AFTERMATH
    mujoco.mj_step(world, state, nstep=round(seconds / TIME_STEP))
    mujoco.mj_kinematics(world, state)
    return bodies_in(state, bodies)


def drive(world: mujoco.MjModel, driven: Flags) -> None:
    """Give just the marked free bodies so much inertia that they keep their velocities."""
    armature = np.repeat(_ARMATURE * driven, 6)
    world.dof_M0 += armature - world.dof_armature  # for a plain box, MuJoCo reads only this
    world.dof_armature = armature


def model_of(bodies: Sequence[Body], fixtures: Sequence[Body], friction: float) -> Model:
    model = Model(np.eye(4), friction)
    for body in bodies:
        model.add(body)
    for body in fixtures:
        model.add(body, free=False)
    return model


def bodies_in(state: mujoco.MjData, bodies: Sequence[Body]) -> list[Body]:
    """Where the first bodies of a model now are."""
    poses = map(make_pose, state.xmat[1:].reshape(-1, 3, 3), state.xpos[1:])
    return [Body(body.model, pose) for body, pose in zip(bodies, poses, strict=False)]
