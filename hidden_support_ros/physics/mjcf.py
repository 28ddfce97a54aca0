"""Bodies as a MuJoCo model. This only writes text, so it needs no MuJoCo."""

from functools import lru_cache
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.geometry.poses import quaternion_of
from hidden_support_ros.objects.model import Body, ObjectModel

TIME_STEP = 0.002


class Model:
    """An MJCF document under construction. Its bodies count from 1, in the order of adding."""

    def __init__(self, world_from_floor: Pose | None, friction: ArrayLike) -> None:
        self.root = Element("mujoco")
        SubElement(self.root, "size", memory="256M")
        # Elliptic cones, stiff friction and several points to a contact keep a heap from creeping.
        self.option = SubElement(
            self.root, "option", timestep=text(TIME_STEP), cone="elliptic", impratio="10"
        )
        SubElement(self.option, "flag", multiccd="enable")
        defaults = SubElement(self.root, "default")
        self.geoms = SubElement(defaults, "geom", friction=text(friction))
        self.assets = SubElement(self.root, "asset")
        self.world = SubElement(self.root, "worldbody")
        if world_from_floor is not None:
            SubElement(self.world, "geom", placing(world_from_floor), type="plane", size="0 0 1")
        self._meshes: dict[ObjectModel, list[str]] = {}

    def add(self, body: Body, free: bool = True) -> Element:
        """With a geom for each convex part."""
        model, pose = body
        element = SubElement(self.world, "body", placing(pose))
        if free:
            inertia = text(model.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
            weight = {"pos": text(model.centre), "mass": text(model.mass), "fullinertia": inertia}
            SubElement(element, "inertial", weight)
            SubElement(element, "freejoint")
        if model.box:
            SubElement(element, "geom", type="box", size=text(np.divide(model.box, 2)))
        else:
            for name in self._hulls(model):
                SubElement(element, "geom", type="mesh", mesh=name)
        return element

    def __str__(self) -> str:
        indent(self.root)
        return tostring(self.root, "unicode") + "\n"

    def _hulls(self, model: ObjectModel) -> list[str]:
        if model not in self._meshes:
            self._meshes[model] = [f"{model.name}/{part}" for part in range(len(model.hulls))]
            for name, vertices in zip(self._meshes[model], _hull_texts(model), strict=True):
                SubElement(self.assets, "mesh", name=name, vertex=vertices)
        return self._meshes[model]


def placing(pose: Pose) -> dict[str, str]:
    return {"pos": text(pose[:3, 3]), "quat": text(np.roll(quaternion_of(pose), 1))}


def text(numbers: ArrayLike) -> str:
    return " ".join(f"{number:.8g}" for number in np.ravel(numbers).tolist())


@lru_cache(maxsize=256)
def _hull_texts(model: ObjectModel) -> list[str]:
    return [text(hull) for hull in model.hulls]
