"""The last scene, held between frames."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from hidden_support_ros.cell.floor import Floor
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.memory.tracking import Prior
from hidden_support_ros.objects.estimate import Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene


class Misalignment(NamedTuple):
    metres: float
    radians: float


class Memory:
    """Pass the same one with each frame of one camera.

    The camera may move if the frames give its pose. If they do not, it is taken to stand still.
    """

    def __init__(self, ids_after: "Memory | None" = None) -> None:
        self._names: Names = ids_after._names if ids_after else Names()
        self._taken: set[str] = set()
        self.misalignment = Misalignment(0.0, 0.0)
        self._scene: Scene | None = None
        self._is_posed = False
        self.scale = 1.0  # that the last frame needed, which the next is likely to need too
        self._floor: Floor | None = None

    def forget(self, ids: Iterable[str]) -> None:
        """The next frame remembers none of these. One that it sees keeps its id."""
        self._taken.update(ids)

    def keep(self, scene: Scene, frame: Frame, seen: Observation) -> None:
        self._scene, self._taken = scene, set()
        self._is_posed = frame.world_from_camera is not None
        self.scale = seen.scale
        self._floor = seen.floor if seen.floor.source == "seen" else None

    def prior(self, frame: Frame, seen: Observation, library: Library) -> Prior:
        past = self._recall(frame)
        return Prior(
            past and past.scaled(seen.scale, library),
            seen,
            library,
            self._names,
            frozenset(self._taken),
        )

    def floor(self, frame: Frame, scale: float) -> Floor | None:
        """Where it was seen, in the frame of this camera: objects may have covered it since."""
        past = self._recall(frame)
        if past is None or past.world_from_table is None or self._floor is None:
            return None
        plane = (invert(past.world_from_table) @ past.world_from_camera)[2]
        return self._floor._replace(plane=plane * [1, 1, 1, scale])

    def _recall(self, frame: Frame) -> Scene | None:
        """The last scene, with this frame's camera."""
        if self._scene is None or self._is_posed != (frame.world_from_camera is not None):
            return None
        if frame.world_from_camera is None:
            return self._scene
        return replace(self._scene, world_from_camera=frame.world_from_camera)
