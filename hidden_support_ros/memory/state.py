"""One lasting model of the cell, in the world's frame."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.floor import Floor
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert, make_pose, transform
from hidden_support_ros.memory.alignment import Misalignment, match
from hidden_support_ros.memory.answers import joined, restated
from hidden_support_ros.memory.hand_eye import HandEye, given_pose, rigid
from hidden_support_ros.memory.motion import moving_with
from hidden_support_ros.memory.prior import Prior
from hidden_support_ros.memory.reuse import Snapshot, grip
from hidden_support_ros.memory.rule import is_exact
from hidden_support_ros.memory.views import View, with_view, world_from
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Notice, Scene

MAX_REMEMBERED = 500  # objects in heaps that are out of view; those seen longest ago go first
_NUDGED = 0.02  # metres
_TELLING = 5  # objects
_LATTICE = np.array(list(product(np.linspace(-0.5, 0.5, 9), repeat=3)))  # in a unit box
_CUT = Notice(
    "unfinished",
    "the deadline ended the search while something still lacks a support; with a memory, the next "
    "frames go on with it",
)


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
        self._is_posed, self._hand_eye = is_posed, HandEye()
        self._scene: Scene | None = None
        self._views: list[View] = []
        self._fits: dict[str, Pose] = {}  # each fitted pose, in the frame of the reported one
        self._snapshot: Snapshot | None = None
        self._unsettled: set[str] = set()  # the objects whose physics is unfinished or stale
        self._is_scale_known = False  # enough objects have been fitted at once to tell it
        self.cuts = 0  # answers in a row whose search the deadline ended
        self.scale = 1.0  # that the last frame needed, which the next is likely to need too

    def forget(self, ids: Iterable[str]) -> None:
        """The next frame remembers none of these. One that it sees keeps its id."""
        self._to_forget.update(list(ids))

    @property
    def misalignment(self) -> Misalignment:
        """The median by which recent views from a moving camera were off."""
        return self._hand_eye.misalignment

    # The rest is for the pipeline, in the order of its stages.

    def open(self, frame: Frame) -> None:
        """Begin a frame. One with a pose shares no world with one that has none."""
        if self._is_posed != (frame.world_from_camera is not None):
            self._start(not self._is_posed)
        while self._to_forget:
            self._taken.add(self._to_forget.pop())

    def if_looking_away(self, frame: Frame, library: Library) -> Scene | None:
        """The last answer, for a frame that shows nothing of its region."""
        if not (self._scene and (region := frame.region)):
            return None
        pose = self._hand_eye.expected(frame)
        inside = transform(invert(pose) @ region.pose, region.size * _LATTICE)
        if region.contains(pose[None, :3, 3], 0).any() or frame.camera.sees(inside).any():
            return None
        estimates = [
            replace(each, origin="remembered", out_of_view=True) if item.kind != "hidden" else each
            for item in self._scene.objects
            if (each := item.estimate(library)).id not in self._taken
        ]
        # An empty scene that was in doubt must not pass for one that was seen to be empty.
        warnings = () if self._scene.objects else self._scene.warnings
        scene = replace(self._elsewhere(estimates), world_from_camera=pose, warnings=warnings)
        return self._close(scene)

    def floor(self, frame: Frame, scale: float) -> Floor | None:
        """One that was seen where this camera looks, in its frame: objects may now cover it."""
        pose = self._hand_eye.expected(frame)
        for view in self._views:
            if view.floor and frame.camera.sees(transform(invert(pose), view.heap)):
                return view.floor._replace(plane=view.floor.plane @ pose * [1, 1, 1, scale])
        return None

    def recall(self, frame: Frame, seen: Observation, library: Library) -> Prior:
        """Align the view with what is known. If the camera is not to blame, the heap has moved."""
        pose, taken = self._start_pose(frame, library), frozenset(self._taken)
        prior = Prior(seen, library, self._names, pose, self._scene, self._views, self._fits, taken)
        if self._snapshot and self._snapshot.is_like(seen, pose):
            return replace(prior, is_recognised=True, is_same_view=True)
        known = [each for each in prior.last if each.origin != "imagined" and each.id not in taken]
        exact = [each for each in known if is_exact(each.body)]
        known = exact if len(exact) > 1 else known
        if not (found := match([each.body for each in known], seen)):
            return prior
        prior = replace(prior, is_recognised=True)
        shift = invert(seen.table_from_camera) @ found.motion @ seen.table_from_camera
        aligned = rigid(pose @ invert(make_pose(shift[:3, :3], shift[:3, 3] / seen.scale)))
        heap = transform(world_from(seen, pose), np.median(seen.heap, axis=0))
        if len(found.witnesses) > 1 and (error := self._hand_eye.error(frame, aligned, heap)):
            return replace(prior, world_from_camera=aligned, misalignment=error)
        moved, stayed = ([known[n] for n in each] for each in (found.moved, found.stayed))
        if not moved:
            return prior
        return replace(prior, shifts=dict.fromkeys(moving_with(moved, stayed, prior.last), shift))

    def knows_scale(self, prior: Prior) -> bool:
        """Whether it need not be sought: the heap is the one that told it, or the last of that."""
        return self._is_scale_known and (prior.is_recognised or 0 < len(prior.last) < _TELLING)

    def reused(
        self, prior: Prior, here: Sequence[Estimate], elsewhere: Sequence[Estimate]
    ) -> Scene | None:
        """The last scene, if it was finished and still holds."""
        if self._snapshot is None or any(each.id in self._unsettled for each in here):
            return None
        return self._snapshot.answer(prior, here, elsewhere)

    def keep(self, frame: Frame, prior: Prior, outcome: Outcome) -> Scene:
        """Take in a frame's outcome, and return the whole scene in the world."""
        seen, pose, scene = prior.seen, prior.world_from_camera, outcome.scene
        if outcome.is_reused:
            scene = replace(scene, world_from_camera=pose)
        else:
            held = grip([item.estimate(prior.library) for item in scene.objects], seen)
            self._snapshot = Snapshot(seen, pose, held)
            named = {item.id for item in scene.objects}
            self._fits |= _fits_in(scene, outcome.here)
            scene = scene.scaled(1 / seen.scale, prior.library).seen_from(pose)
            scene = joined(scene, self._elsewhere(outcome.elsewhere[:MAX_REMEMBERED]))
            self._unsettled = (
                self._unsettled - named if outcome.is_finished else self._unsettled | named
            )
        if not prior.last or any(each.origin == "seen" and not each.fixed for each in outcome.here):
            news = prior.misalignment if prior.is_new_viewpoint else None
            self._hand_eye.settle(frame, pose, news)
        self._views = with_view(prior.views_now, View.of(seen, pose, outcome.here))
        self.scale, self.cuts = seen.scale, 0 if outcome.is_finished else self.cuts + 1
        self._is_scale_known |= sum(bool(each.fit) for each in outcome.here) >= _TELLING
        scene = self._close(scene)
        return scene if outcome.is_finished else replace(scene, warnings=(*scene.warnings, _CUT))

    def _start_pose(self, frame: Frame, library: Library) -> Pose:
        """A correction serves only where it was measured, so errors do not pile up over a shift."""
        pose = self._hand_eye.expected(frame)
        loose = [o for o in (self._scene.objects if self._scene else ()) if not o.fixed]
        centres = np.reshape([item.body(library).centre for item in loose], (-1, 3))
        is_known = frame.camera.sees(transform(invert(pose), centres)).any()
        return pose if is_known or not self._is_posed else given_pose(frame)

    def _elsewhere(self, estimates: Sequence[Estimate]) -> Scene:
        """The last answer for these objects. If one has gone, the rest are to be looked at anew."""
        if self._scene is None:
            return Scene(np.eye(4), ())
        if self._taken & {item.id for item in self._scene.objects}:
            self._unsettled |= {each.id for each in estimates}
        return restated(self._scene, estimates)

    def _close(self, scene: Scene) -> Scene:
        self._scene = scene
        ids = {item.id for item in scene.objects}
        self._unsettled &= ids
        self._fits = {name: pose for name, pose in self._fits.items() if name in ids}
        self._taken.clear()
        return replace(scene, warnings=(*scene.warnings, *self._hand_eye.warnings()))


def _fits_in(scene: Scene, estimates: Sequence[Estimate]) -> dict[str, Pose]:
    """Of the poses that contacts only nudged. The search has overruled any other."""
    fitted = {each.id: each.body for each in estimates if each.fit}
    fits: dict[str, Pose] = {}
    for item in scene.objects:
        if body := fitted.get(item.id):
            fit = invert(item.world_from_object) @ body.pose
            is_nudged = Misalignment.of(fit, body.model.centre).metres < _NUDGED
            fits[item.id] = fit if is_nudged else np.eye(4)
    return fits
