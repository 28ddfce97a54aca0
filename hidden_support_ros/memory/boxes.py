"""Unknown boxes from frame to frame: an old one stays while it fits, so noise changes nothing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.memory.motion import gap, pairs
from hidden_support_ros.memory.prior import Prior
from hidden_support_ros.memory.rule import Judge
from hidden_support_ros.objects.box import Box, distances_to
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.cuboids import fit_leniently
from hidden_support_ros.unknown.leftovers import MARGIN, MAX_BOXES, Thing, boxed, find_leftovers
from hidden_support_ros.unknown.outlines import bound_outlines

_log = logging.getLogger(__name__)

_KEPT = 0.85  # the share of an object that its old boxes must hold
_MISSED = 0.05  # the share of its readings that may be off a cuboid's faces
_HOLLOW = 0.75  # the emptiness that refutes a box with points in it
_CUBE_TURNS = Rotation.create_group("O").as_matrix().round()


def track_boxes(
    seen: Observation, found: Sequence[Estimate], prior: Prior, rng: np.random.Generator
) -> list[Estimate]:
    """The earlier boxes that stay, and new ones around what they and the `found` objects leave."""
    room = Room.of(seen, found, prior.library)
    things = find_leftovers(room)
    old = [each for each in prior.estimates if each.body.model.box and each.origin != "imagined"]
    judge = prior.judge([each for each in found if each.origin == "seen"])
    kept = [each for box in old if (each := _still_there(box, old, things, judge))]
    if not prior.is_same_view:
        kept = [each for each in kept if not _is_outdated(each, things, judge)]
    kept = [each for each in kept if each.origin == "seen" or each.id not in prior.taken]
    for each in kept:
        things = _without(things, each, seen)
    if prior.estimates:  # more is asked of a new box, so that noise does not make one come and go
        things = [each._replace(least=2 * each.least) for each in things]
    things = [each for each in things if len(each.pixels) >= each.least]
    room = Room.of(seen, [*found, *kept], prior.library) if kept and things else room
    new = list(islice(boxed(things, room, rng), max(MAX_BOXES - len(kept), 0)))
    new += bound_outlines(room, [*found, *kept, *new]) if seen.range else ()
    staying = {each.id for each in kept}
    lost = [each for each in old if each.id not in staying]
    for index, before in pairs(new, lost, prior.may_have_moved):
        new[index] = _as_before(new[index], before)
    judge = prior.judge([each for each in [*found, *kept, *new] if each.origin == "seen"])
    return [each for each in kept if each.origin == "seen" or not judge.is_displaced(each)] + new


def _still_there(
    estimate: Estimate, old: Sequence[Estimate], things: Sequence[Thing], judge: Judge
) -> Estimate | None:
    """A box that still holds what it held is seen. To any other, the rule applies."""
    box, margin = Box.of(estimate.body), MARGIN + judge.seen.noise
    # Points beside a covered box are those of its cover.
    inset = -judge.seen.tolerance / 2 if judge.sighting(estimate.body).covered > 0.9 else margin
    counts = [np.count_nonzero(box.contains(each.points, inset)) for each in things]
    if not any(count >= each.least / 2 for count, each in zip(counts, things, strict=True)):
        return judge.verdict(estimate)
    thing = things[int(np.argmax(counts))]
    if not (estimate.fixed and (thing.is_bare or thing.is_cut)):
        held = np.any([Box.of(each.body).contains(thing.points, margin) for each in old], axis=0)
        if estimate.fixed or held.mean() < _KEPT:
            _log.debug("refitted %s: what it held has moved, or shows whole", estimate)
            return None
    if judge.room.emptiness(box) >= _HOLLOW:
        _log.debug("forgot %s: its place is seen empty, or taken", estimate)
        return None
    return replace(estimate, origin="seen", out_of_view=False)


def _without(things: Sequence[Thing], kept: Estimate, seen: Observation) -> list[Thing]:
    """A box takes the points in and around it, but a cuboid none of another instance's."""
    box, margin = Box.of(kept.body), MARGIN + seen.noise
    is_shaped = kept.body.model.is_cuboid and kept.origin == "seen"
    own = _main_of(kept.body, things, seen).mask if is_shaped and things else 0
    is_other = (own > 0 and each.mask > 0 and each.mask != own for each in things)
    return [
        each if other else each.without(box.contains(each.points, margin))
        for each, other in zip(things, is_other, strict=True)
    ]


def _main_of(body: Body, things: Sequence[Thing], seen: Observation) -> Thing:
    return max(things, key=lambda each: np.sum(distances_to(body, each.points) < seen.tolerance))


def _is_outdated(estimate: Estimate, things: Sequence[Thing], judge: Judge) -> bool:
    """Whether a cuboid misses what now shows of it, or a box bounds what now shows as a cuboid."""
    if estimate.origin != "seen" or estimate.fixed:
        return False
    body, seen = estimate.body, judge.seen
    main = _main_of(body, things, seen)
    own = [each for each in things if each is main or each.mask == main.mask > 0]
    if body.model.is_cuboid:
        gaps = distances_to(body, np.vstack([each.points for each in own]))
        return bool((np.abs(gaps) > seen.tolerance).mean() > _MISSED or judge.is_exposed(body))
    if main.mask <= 0 or main.is_labelled:
        return False
    cuboid = fit_leniently(seen, np.concatenate([each.pixels for each in own]))
    return bool(cuboid and cuboid.is_telling)


def _as_before(new: Estimate, old: Estimate) -> Estimate:
    """With the old id. One that is the same but for noise keeps its very pose too."""
    is_inside = Box.of(old.body).contains(Box.of(new.body).corners, MARGIN).all()
    if is_inside and gap(new.body, old.body) < MARGIN and not new.body.model.is_cuboid:
        return replace(new, id=old.id, body=old.body)
    return replace(new, id=old.id, body=_with_axes_like(new.body, old.body))


def _with_axes_like(body: Body, other: Body) -> Body:
    """The same box, described by the one of its 24 frames that is nearest to another's."""
    turns = body.pose[:3, :3] @ _CUBE_TURNS
    best = (turns * other.pose[:3, :3]).sum(axis=(1, 2)).argmax()
    box = Box(make_pose(turns[best], body.centre), Box.of(body).size @ np.abs(_CUBE_TURNS[best]))
    return box.cuboid if body.model.is_cuboid else box.body
