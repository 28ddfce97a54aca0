"""What is kept from frame to frame, so that ids, poses and guesses stay until they are refuted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from hidden_support_ros.arrays import Floats
from hidden_support_ros.findings import Finding, Names
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.perception.table import Table
from hidden_support_ros.perception.visible import Fit
from hidden_support_ros.physics.contacts import FIRST, GAP, SECOND, find_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.scene import Scene, SceneObject

# Metres.
_STRAY = 0.15  # the farthest that an object may have moved and keep its id
_DISPLACED = 0.008  # an overlap with a visible object that refutes a hidden one
_STILL = 0.002  # plus the noise: a change of pose that is none

# Of the image, and of the object: more than a new guess may show, or noise would refute it in time.
_REFUTING = (5 * HIDDEN_SHARE, 0.03)
_REAL = 0.7  # a visible object that is less sure than this is not remembered
_COVERED = 0.95  # the probability that an object is where it was last seen


class Memory:
    """Pass the same one with each frame of one camera.

    The camera may move if the frames give its pose. If they do not, it is taken to stand still.
    """

    def __init__(self) -> None:
        self.names = Names()
        self._scene: Scene | None = None
        self._is_posed = False
        self._noise = 0.0

    def keep(self, scene: Scene, frame: Frame, seen: Observation) -> None:
        self._scene = scene if scene.objects else None
        self._is_posed, self._noise = frame.world_from_camera is not None, seen.noise

    def recall(self, frame: Frame) -> Scene | None:
        """The last scene, with this frame's camera."""
        if self._scene is None or self._is_posed != (frame.world_from_camera is not None):
            return None
        if frame.world_from_camera is None:
            return self._scene
        return replace(self._scene, world_from_camera=frame.world_from_camera)

    def table(self, frame: Frame) -> Table | None:
        """Where it was: in a frame with no labelled object it cannot be found."""
        if (past := self.recall(frame)) is None or past.world_from_table is None:
            return None
        return Table(invert(past.world_from_table) @ past.world_from_camera, self._noise)


def expected(past: Scene | None, seen: Observation, library: Library) -> list[Finding]:
    """The objects of the last scene, in the new table's frame."""
    if past is None:
        return []
    table_from_world = seen.table_from_camera @ invert(past.world_from_camera)
    return [
        Finding(
            item.kind,
            item.body(library).moved(table_from_world),
            item.probability,
            item.classes,
            id=item.id,
            fixed=item.fixed,
        )
        for item in past.objects
    ]


def identify(fits: Sequence[Fit], known: Sequence[Finding], seen: Observation) -> list[Fit]:
    """An object that was lost gives its id and its turn to the nearest new one of its class.

    One that has stayed keeps its very pose.
    """
    followed = {fit.id for fit in fits}
    lost = [old for old in known if old.id not in followed and not old.classes]
    new = [index for index, fit in enumerate(fits) if not fit.id]
    gaps = np.reshape(
        [[_gap(fits[i].body, old.body) for old in lost] for i in new], (len(new), len(lost))
    )
    named = list(fits)
    for row, column in zip(*linear_sum_assignment(gaps), strict=True):
        if gaps[row, column] < _STRAY:
            fit, old = fits[new[row]], lost[column]
            named[new[row]] = replace(fit, id=old.id, body=_turned_like(fit.body, old.body.pose))
    bodies = {old.id: old.body for old in known}
    return [
        replace(fit, body=bodies[fit.id])
        if fit.id and _has_stayed(fit, bodies[fit.id], seen)
        else fit
        for fit in named
    ]


def unrefuted(
    known: Sequence[Finding], fits: Sequence[Fit], seen: Observation, library: Library
) -> list[Finding]:
    """Of the objects not in view now, those whose place is neither seen empty nor taken."""
    in_view = {fit.id for fit in fits}
    sure = (old for old in known if old.kind == "hidden" or _is_real(old))
    unseen = [
        old for old in sure if old.id not in in_view and not seen.would_show(old.body, *_REFUTING)
    ]
    if not unseen:
        return []
    layout = Layout.of([*(fit.body for fit in fits), *(old.body for old in unseen)], library)
    contacts = find_contacts(layout, library, np.arange(len(layout.classes)) >= len(fits))
    deep = contacts[(contacts[:, GAP] < -_DISPLACED) & (contacts[:, SECOND] < len(fits))]
    return [
        old if old.kind == "hidden" else _covered(old)
        for index, old in enumerate(unseen, start=len(fits))
        if index not in deep[:, FIRST]
    ]


def is_unchanged(known: Sequence[Finding], fits: Sequence[Fit], others: Sequence[Finding]) -> bool:
    """Whether the last scene still explains the frame."""
    now = {fit.id: ("visible", fit.body) for fit in fits} | {
        other.id: (other.kind, other.body) for other in others
    }
    return now.keys() == {old.id for old in known} and all(
        now[old.id][0] == old.kind and now[old.id][1] is old.body for old in known
    )


def without_refuted_doubts(past: Scene, seen: Observation, library: Library) -> Scene:
    """The same scene, less the alternatives and the occupancy that this view rules out."""
    table_from_world = seen.table_from_camera @ invert(past.world_from_camera)

    def is_refuted(item: SceneObject) -> bool:
        body = item.body(library).moved(table_from_world)
        return item.kind == "hidden" and seen.would_show(body, *_REFUTING)

    kept = tuple(a for a in past.alternatives if not any(map(is_refuted, a.unlike(past))))
    if grid := past.hidden_occupancy:
        unseen = ~seen.shows_empty(transform(table_from_world, grid.positions))
        grid = grid._replace(centres=grid.centres[unseen], probabilities=grid.probabilities[unseen])
    return replace(past, alternatives=kept, hidden_occupancy=grid)


def _is_real(old: Finding) -> bool:
    return old.kind == "visible" and old.probability > _REAL


def _covered(old: Finding) -> Finding:
    return old._replace(kind="hidden", probability=_COVERED * old.probability)


def _has_stayed(fit: Fit, before: Body, seen: Observation) -> bool:
    """Judged across the surface that shows: along it, a fit slides with the noise."""
    points = transform(seen.table_from_camera, fit.target.points[:100])
    now, then = (signed_distances(model.field, pose, points) for model, pose in (fit.body, before))
    slid = fit.is_certain and _gap(fit.body, before) > 2 * (_STILL + seen.noise)
    return bool(np.abs(now - then).mean() < _STILL + seen.noise and not slid)


def _gap(body: Body, other: Body) -> float:
    return (
        float(np.linalg.norm(body.centre - other.centre)) if body.model is other.model else _STRAY
    )


def _turned_like(body: Body, pose: Floats) -> Body:
    """Of the poses that look the same, the nearest to another."""
    poses = body.pose @ body.model.symmetries
    return Body(body.model, poses[(poses[:, :3, :3] * pose[:3, :3]).sum(axis=(1, 2)).argmax()])
