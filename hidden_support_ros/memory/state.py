"""One lasting model of the cell, in the world's frame."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.floor import Floor
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import axes_around, invert, make_pose, transform
from hidden_support_ros.memory.alignment import REACH, Match, Misalignment, is_the_cameras, match
from hidden_support_ros.memory.answers import joined, restated
from hidden_support_ros.memory.prior import Prior
from hidden_support_ros.memory.rule import is_exact
from hidden_support_ros.memory.views import Snapshot, View, with_view, world_from
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Notice, Scene

MAX_REMEMBERED = 500  # objects in heaps that are out of view; those seen longest ago go first
_SURE = 0.9
_MISCALIBRATED = 0.004  # metres
_RECENT, _STEADY = 15, 3  # views whose misalignment is kept, and the fewest that tell of an error
_LATTICE = np.array(list(product(np.linspace(-0.5, 0.5, 9), repeat=3)))  # in a unit box


class Outcome(NamedTuple):
    """What the stages made of one frame."""

    scene: Scene  # of the heaps in view, in the table's frame; or the last one, in the world
    here: Sequence[Estimate]  # the objects of those heaps, as they were before the search
    elsewhere: Sequence[Estimate] = ()
    is_finished: bool = True
    is_reused: bool = False


class Memory:
    """Pass the same one with each frame of one camera. An object stays until a view refutes it.

    The camera may move if the frames give its pose. A memory that is made with `ids_after` starts
    empty, but gives no id that the other gave.
    """

    def __init__(self, ids_after: "Memory | None" = None) -> None:
        self._names: Names = ids_after._names if ids_after else Names()
        self._to_forget: set[str] = set()  # any thread may add to it
        self._taken: set[str] = set()
        self._start(is_posed=False)

    def _start(self, is_posed: bool) -> None:
        self._is_posed = is_posed
        self._scene: Scene | None = None
        self._views: list[View] = []
        self._snapshot: Snapshot | None = None
        self._grip: frozenset[str] = frozenset()
        self._unsettled: set[str] = set()  # the objects whose physics is unfinished or stale
        self._correction = np.eye(4)  # from the world of a frame's pose to ours
        self._aligned_at = np.eye(4)  # the last camera that saw what was known
        self._misalignments: deque[Misalignment] = deque(maxlen=_RECENT)
        self.scale = 1.0  # that the last frame needed, which the next is likely to need too

    def forget(self, ids: Iterable[str]) -> None:
        """The next frame remembers none of these. One that it sees keeps its id."""
        self._to_forget.update(list(ids))

    @property
    def misalignment(self) -> Misalignment:
        """The median by which recent views from a moving camera were off."""
        recent = list(self._misalignments)
        return Misalignment(*np.median(recent if recent else [(0, 0)], axis=0).tolist())

    # The rest is for the pipeline, in the order of its stages.

    def open(self, frame: Frame) -> None:
        """Begin a frame. One with a pose shares no world with one that has none."""
        if self._is_posed != (frame.world_from_camera is not None):
            self._start(not self._is_posed)
        while self._to_forget:
            self._taken.add(self._to_forget.pop())

    def if_looking_away(self, frame: Frame, library: Library) -> Scene | None:
        """The answer to a frame that shows nothing of its region, if anything is remembered."""
        if not (self._scene and self._scene.objects and frame.region):
            return None
        pose, region = self._pose(frame), frame.region
        inside = transform(region.pose, region.size * _LATTICE)
        if (
            region.contains(pose[:3, 3], 0)
            or frame.camera.sees(transform(invert(pose), inside)).any()
        ):
            return None
        estimates = [
            replace(each, origin="remembered", out_of_view=True) if item.kind != "hidden" else each
            for item in self._scene.objects
            if (each := item.estimate(library)).id not in self._taken
        ]
        scene = replace(self._elsewhere(estimates), world_from_camera=pose, warnings=())
        return self._close(scene)

    def floor(self, frame: Frame, scale: float) -> Floor | None:
        """One that was seen where this camera looks, in its frame: objects may now cover it."""
        pose = self._pose(frame)
        for view in self._views:
            if view.floor and frame.camera.sees(transform(invert(pose), view.heap)):
                return view.floor._replace(plane=view.floor.plane @ pose * [1, 1, 1, scale])
        return None

    def recall(self, frame: Frame, seen: Observation, library: Library) -> Prior:
        """Align the view with what is known. If the camera is not to blame, the heap has moved."""
        pose, taken = self._pose(frame), frozenset(self._taken)
        prior = Prior(seen, library, self._names, pose, self._scene, self._views, taken)
        known = [each for each in prior.last if each.origin != "imagined" and each.id not in taken]
        exact = [each for each in known if is_exact(each.body)]
        known = exact if len(exact) > 1 else known
        if not (found := match([each.body for each in known], seen)):
            return prior
        camera_from_table = invert(seen.table_from_camera)
        shift = camera_from_table @ found.motion @ seen.table_from_camera
        unscaled = make_pose(shift[:3, :3], shift[:3, 3] / seen.scale)
        aligned = _rigid(pose @ invert(unscaled))
        heap = transform(world_from(seen, pose), np.median(seen.heap, axis=0))
        error = Misalignment.of(aligned @ invert(_given(frame)), heap)
        is_plausible = error.metres < REACH and is_the_cameras(
            aligned @ invert(pose), self._aligned_at, pose, heap
        )
        if len(found.witnesses) > 1 and (is_plausible or not self._is_posed):
            return replace(prior, world_from_camera=aligned, misalignment=error)
        return replace(prior, shifts=dict.fromkeys(_movers(known, found, prior), shift))

    def reused(
        self, prior: Prior, here: Sequence[Estimate], elsewhere: Sequence[Estimate]
    ) -> Scene | None:
        """The last scene, if its search was finished and neither the heap nor the grip changed."""
        last, seen = {each.id: each for each in prior.last}, prior.seen
        if self._scene is None or prior.is_new_viewpoint or self._taken & last.keys():
            return None
        if self._unsettled & {each.id for each in here} or self._grip != _grip(prior.last, seen):
            return None

        def is_as_it_was(each: Estimate) -> bool:
            old = last.get(each.id)
            return bool(old and old.body is each.body and old.kind == each.kind)

        estimates = [*here, *elsewhere]
        if len(estimates) == len(last) and all(map(is_as_it_was, estimates)):
            return restated(self._scene, estimates)
        # In the very same view, only noise makes a doubtful fit come, go or shift.
        is_sure = (e for e in here if e.fit and e.fit.is_certain and e.probability > _SURE)
        same_view = self._snapshot and self._snapshot.is_like(seen, prior.world_from_camera)
        was_seen = all(
            last[e.id].origin == "seen" for e in here if e.id in last and e.fit and e.fit.is_certain
        )
        if same_view and was_seen and all(e.id in last for e in is_sure):
            return self._scene
        return None

    def keep(self, frame: Frame, prior: Prior, outcome: Outcome) -> Scene:
        """Take in a frame's outcome, and return the whole scene in the world."""
        seen, pose, scene = prior.seen, prior.world_from_camera, outcome.scene
        if outcome.is_reused:
            scene = replace(scene, world_from_camera=pose)
        else:
            named = {item.id for item in scene.objects}
            self._grip = _grip([item.estimate(prior.library) for item in scene.objects], seen)
            scene = scene.scaled(1 / seen.scale, prior.library).seen_from(pose)
            scene = joined(scene, self._elsewhere(outcome.elsewhere[:MAX_REMEMBERED]))
            self._unsettled = (
                self._unsettled - named if outcome.is_finished else self._unsettled | named
            )
            self._snapshot = Snapshot(seen, pose)
        if prior.misalignment and self._is_posed and prior.is_new_viewpoint:
            self._misalignments.append(prior.misalignment)
        if not prior.last or any(each.origin == "seen" and each.id for each in outcome.here):
            self._aligned_at = pose
        if prior.misalignment:
            self._correction = _rigid(pose @ invert(_given(frame)))
        self._views = with_view(prior.views_now, View.of(seen, pose, outcome.here))
        self.scale = seen.scale
        return self._close(scene)

    def _elsewhere(self, estimates: Sequence[Estimate]) -> Scene:
        """The last answer for these objects. If one has gone, the rest are to be looked at anew."""
        if self._scene is None:
            return Scene(np.eye(4), ())
        if self._taken & {item.id for item in self._scene.objects}:
            self._unsettled |= {each.id for each in estimates}
        return restated(self._scene, estimates)

    def _close(self, scene: Scene) -> Scene:
        self._scene = scene
        self._unsettled &= {item.id for item in scene.objects}
        self._taken.clear()
        metres, radians = self.misalignment
        if len(self._misalignments) < _STEADY or metres < _MISCALIBRATED:
            return scene
        message = (
            f"the camera's views disagree by {1000 * metres:.0f} mm and "
            f"{np.degrees(radians):.1f} degrees, and are aligned to the first; check the hand-eye "
            "calibration"
        )
        return replace(scene, warnings=(*scene.warnings, Notice("calibration", message)))

    def _pose(self, frame: Frame) -> Pose:
        return np.asarray(self._correction @ _given(frame))


def _given(frame: Frame) -> Pose:
    return np.eye(4) if frame.world_from_camera is None else _rigid(frame.world_from_camera)


def _rigid(pose: Pose) -> Pose:
    """Rounding, in a file or over many frames, must not shear what is remembered."""
    if np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() < 1e-12:
        return pose
    return make_pose(axes_around(pose[:3, 2], pose[:3, 0]), pose[:3, 3])


def _grip(estimates: Sequence[Estimate], seen: Observation) -> frozenset[str]:
    return frozenset(each.id for each in estimates if seen.is_held(each.body))


def _movers(known: Sequence[Estimate], found: Match, prior: Prior) -> list[str]:
    """Those that show after the motion, and cannot be where they were."""
    judge = prior.judge([])
    moved = [] if np.array_equal(found.motion, np.eye(4)) else found.witnesses.tolist()
    return [known[index].id for index in moved if judge.refutation(known[index])]
