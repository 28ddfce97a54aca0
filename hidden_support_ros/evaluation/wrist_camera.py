"""Clearing a tote under a camera on a wrist, and what memory gets wrong on the way."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from hidden_support_ros._util.arrays import Pose, Vector
from hidden_support_ros.cell.urdf import RobotModel
from hidden_support_ros.evaluation.matching import centre_distances
from hidden_support_ros.geometry.poses import LEVEL, invert, look_at, make_pose, transform
from hidden_support_ros.memory import Memory
from hidden_support_ros.memory.motion import gap
from hidden_support_ros.objects.box import Box, distances_to
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.gripper import GripperWorld
from hidden_support_ros.physics.lift import MOVED, Lift
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.totes import Tote
from hidden_support_ros.simulation.wrist import URDF, Shot, WristCamera, share_of

_BASE = make_pose(translation=[-0.5, 0, 0])
_STATION = Box(make_pose(translation=[-0.25, 0.6, 0.075]), np.array([0.4, 0.4, 0.15]))
_OVER_STATION = look_at(np.array([-0.33, 0.5, 0.6]), np.array([-0.25, 0.6, 0.15]))
_EYES = (-0.2, -0.12, 0.45), (-0.06, 0.12, 0.55)  # the corners of where the tote is seen from

# Metres.
_SAME = 0.01  # between the centres of a part and of the object that stands for it
_ON_THE_ARM = 0.02

_TRIES = 3  # looks in a row that give no pick, after which the robot gives up


class ToteClearing:
    """A robot looks into a tote, lifts the first pick, looks at a place station, and so on.

    It is told the region and the fixtures, and masks itself from its URDF.
    """

    def __init__(
        self, pipeline: Pipeline, tote: Tote, hand_eye_error: Pose, noise: SensorNoise | None
    ) -> None:
        self._pipeline, self._tote, self._noise = pipeline, tote, noise
        self._camera = WristCamera(_BASE, hand_eye_error)
        self._robot = RobotModel(URDF.read_text(), share_of)
        self._memory, self._rng = Memory(), np.random.default_rng(pipeline.config.seed)
        self._parts: dict[int, Body] = {}
        self._placed: list[Body] = []
        self._ids: dict[int, str] = {}  # the last of each part
        self._moved: set[int] = set()  # the parts that a lift has moved since they had that id
        self._counts: Counter[str] = Counter()

    def run(self, heap: list[Body]) -> Counter[str]:
        """Counts of what happened, by name."""
        self._parts, idle = dict(enumerate(heap)), 0
        with GripperWorld(fixtures=self._tote.fixtures) as world:
            while self._parts and idle < _TRIES:
                scene, parts = self._look_into_tote()
                if not (name := next((n for n in scene.pick_order if n in parts), None)):
                    idle += 1
                    continue
                self._counts["first picks that are no part"] += name != scene.pick_order[0]
                way, idle = scene[name].lift, 0
                self._memory.forget([name])
                self._pick(world, parts[name], LEVEL if way is None else way)
                away = self._look(_OVER_STATION)
                kept = {item.id for item in away.objects}
                self._counts["lost at the station"] += len(parts.keys() - kept - {name})
                self._counts["picked and still remembered"] += name in kept
        last, _ = self._look_into_tote()
        self._counts["parts left"] = len(self._parts)
        self._counts["loose objects at the end"] = sum(not item.fixed for item in last.objects)
        self._counts["fixed boxes at the end"] = sum(item.fixed for item in last.objects)
        self._counts.update(f"warning at the end: {notice.code}" for notice in last.warnings)
        return self._counts

    def _look_into_tote(self) -> tuple[Scene, dict[str, int]]:
        """The answer in the true world, and the part that each of its ids stands for."""
        scene = self._look(look_at(self._rng.uniform(*_EYES), np.zeros(3)))
        items = [item for item in scene.objects if not item.size and item.origin != "imagined"]
        centres = [item.body(self._pipeline.library).centre for item in items]
        gaps = centre_distances(centres, [body.centre for body in self._parts.values()])
        parts = {
            items[row].id: list(self._parts)[column]
            for row, column in zip(*linear_sum_assignment(gaps.clip(max=_SAME)), strict=True)
            if gaps[row, column] < _SAME
        }
        for name, part in parts.items():
            state = "moved" if part in self._moved else "still"
            self._counts[f"{state} parts seen again"] += part in self._ids
            self._counts[f"{state} parts that changed id"] += self._ids.get(part, name) != name
            self._ids[part] = name
            self._moved.discard(part)
        return scene, parts

    def _look(self, wanted: Pose) -> Scene:
        tote, bodies = self._tote, [*self._parts.values(), *self._placed]
        fixtures = [*tote.fixtures, _STATION.body]
        shot = self._camera.look(wanted, bodies, self._pipeline.library, fixtures)
        frame = shot.view.frame
        frame = self._noise.apply(frame, self._rng) if self._noise else frame
        believed = invert(np.asarray(frame.world_from_camera))
        links = {name: believed @ pose for name, pose in shot.world_from_link.items()}
        middle = make_pose(translation=[0, 0, tote.floor + tote.inside[2] / 2])
        frame = replace(
            frame,
            robot=self._robot.mask(frame.camera, links, frame.depth),
            region=Box(middle, tote.inside + 0.06),
            fixtures=tuple(map(Box.of, tote.fixtures)),
        )
        scene = self._pipeline.imagine(frame, self._memory).seen_from(shot.view.table_from_camera)
        self._counts["frames"] += 1
        self._counts["frames with the arm in view"] += bool(shot.arm.any())
        self._counts["obstacles on the arm"] += self._on_the_arm(scene, shot)
        return scene

    def _on_the_arm(self, scene: Scene, shot: Shot) -> int:
        frame, (rows, columns) = shot.view.frame, np.argwhere(shot.arm)[::20].T
        points = frame.camera.back_project(rows, columns, frame.depth[rows, columns])
        points = transform(scene.world_from_camera, points)
        bodies = (item.body(self._pipeline.library) for item in scene.objects)
        return sum(bool((distances_to(body, points) < _ON_THE_ARM).any()) for body in bodies)

    def _pick(self, world: GripperWorld, part: int, way: Vector) -> None:
        before = self._parts
        world.lift(list(before.values()), Lift(list(before).index(part), way))
        world.settle(max_seconds=1.0)
        model = before.pop(part).model
        after = dict(zip(before, world.bodies, strict=True))
        self._moved |= {n for n in after if gap(after[n], before[n]) > MOVED}
        # One that was flung out is gone.
        inside = self._tote.inside[:2] / 2
        self._parts = {n: b for n, b in after.items() if (np.abs(b.centre[:2]) < inside).all()}
        top = _STATION.pose @ make_pose(translation=[0, 0, _STATION.size[2] / 2])
        self._placed = [Body(model, top @ model.resting_poses[0])]
        self._counts["picks"] += 1
