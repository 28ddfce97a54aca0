"""Library objects on an endless table in MuJoCo: an engine that the pipeline never uses."""

from collections.abc import Sequence
from functools import lru_cache

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.geometry.poses import make_pose, quaternion_of
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body, ObjectModel

_TIME_STEP = 0.002
# Elliptic cones with stiff friction, and several points to a contact, keep a heap from creeping.
_WORLD = """
<mujoco>
  <size memory="256M"/>
  <option timestep="{step}" cone="elliptic" impratio="10"><flag multiccd="enable"/></option>
  <default><geom friction="{friction}"/></default>
  <asset>{meshes}</asset>
  <worldbody><geom type="plane" size="0 0 1"/>{fixtures}{bodies}</worldbody>
</mujoco>
"""


def let_go(
    bodies: Sequence[Body], fixtures: Sequence[Body], friction: float, seconds: float
) -> list[Body]:
    """Where the objects end up. `fixtures` are boxes."""
    classes = list(dict.fromkeys(body.model for body in bodies))
    world = mujoco.MjModel.from_xml_string(
        _WORLD.format(
            step=_TIME_STEP,
            friction=friction,
            meshes="".join(_meshes(model, index) for index, model in enumerate(classes)),
            fixtures="".join(map(_fixture, fixtures)),
            bodies="".join(_body(body, classes.index(body.model)) for body in bodies),
        )
    )
    state = mujoco.MjData(world)
    mujoco.mj_step(world, state, nstep=round(seconds / _TIME_STEP))
    mujoco.mj_kinematics(world, state)
    poses = map(make_pose, state.xmat[1:].reshape(-1, 3, 3), state.xpos[1:])
    return [Body(body.model, pose) for body, pose in zip(bodies, poses, strict=True)]


def _meshes(model: ObjectModel, index: int) -> str:
    return "".join(
        f'<mesh name="{index}_{part}" vertex="{vertices}"/>'
        for part, vertices in enumerate(_hull_texts(model))
    )


def _body(body: Body, index: int) -> str:
    model, pose = body
    inertia = model.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    parts = "".join(
        f'<geom type="mesh" mesh="{index}_{part}"/>' for part in range(len(model.hulls))
    )
    return (
        f"<body {_placing(pose)}>"
        f'<inertial pos="{_text(model.centre)}" mass="{model.mass}" '
        f'fullinertia="{_text(inertia)}"/><freejoint/>{parts}</body>'
    )


def _fixture(body: Body) -> str:
    return f'<geom type="box" size="{_text(Box.of(body).size / 2)}" {_placing(body.pose)}/>'


def _placing(pose: Pose) -> str:
    return f'pos="{_text(pose[:3, 3])}" quat="{_text(np.roll(quaternion_of(pose), 1))}"'


@lru_cache(maxsize=256)  # bounded, since every box is a model of its own
def _hull_texts(model: ObjectModel) -> list[str]:
    return [_text(hull) for hull in model.hulls]


def _text(numbers: ArrayLike) -> str:
    return " ".join(f"{number:.8g}" for number in np.ravel(numbers).tolist())
