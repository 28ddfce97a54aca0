"""The last scene, held between frames."""

from dataclasses import replace

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.table import Table
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.memory.tracking import Prior
from hidden_support_ros.objects.estimate import Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene


class Memory:
    """Pass the same one with each frame of one camera.

    The camera may move if the frames give its pose. If they do not, it is taken to stand still.
    """

    def __init__(self) -> None:
        self._names = Names()
        self._scene: Scene | None = None
        self._is_posed = False
        self._noise = 0.0

    def keep(self, scene: Scene, frame: Frame, seen: Observation) -> None:
        self._scene = scene if scene.objects else None
        self._is_posed, self._noise = frame.world_from_camera is not None, seen.noise

    def prior(self, frame: Frame, seen: Observation, library: Library) -> Prior:
        return Prior(self._recall(frame), seen, library, self._names)

    def table(self, frame: Frame) -> Table | None:
        """Where it was: in a frame with no labelled object it cannot be found."""
        if (past := self._recall(frame)) is None or past.world_from_table is None:
            return None
        return Table(invert(past.world_from_table) @ past.world_from_camera, self._noise)

    def _recall(self, frame: Frame) -> Scene | None:
        """The last scene, with this frame's camera."""
        if self._scene is None or self._is_posed != (frame.world_from_camera is not None):
            return None
        if frame.world_from_camera is None:
            return self._scene
        return replace(self._scene, world_from_camera=frame.world_from_camera)
