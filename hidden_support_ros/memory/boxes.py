"""Unknown boxes from frame to frame: an old one stays while it fits, so noise changes nothing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from hidden_support_ros.memory.tracking import STRAY
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.leftovers import MARGIN, MAX_BOXES, Thing, boxed
from hidden_support_ros.unknown.outlines import bound_outlines

_log = logging.getLogger(__name__)

_KEPT = 0.85  # the share of an object that its old boxes must hold
_REFUTED = (0.15, 0.75)  # the emptiness of an old box that holds no points, and some


def track_boxes(
    things: list[Thing],
    room: Room,
    found: Sequence[Estimate],
    earlier: Sequence[Estimate],
    rng: np.random.Generator,
) -> list[Estimate]:
    """The earlier boxes that stay, and new ones around what they and the `found` objects leave."""
    old = [each for each in earlier if each.kind == "unknown"]
    kept = [each for box in old if (each := _still_there(box, old, things, room))]
    for box in (Box.of(each.body) for each in kept):
        things = [
            each.without(box.contains(each.points, MARGIN + room.seen.noise)) for each in things
        ]
    if earlier:  # more is asked of a new box, so that noise does not make one come and go
        things = [each._replace(least=2 * each.least) for each in things]
    things = [each for each in things if len(each.pixels) >= each.least]
    new = list(islice(boxed(things, room, rng), max(MAX_BOXES - len(kept), 0)))
    new += bound_outlines(room, [*found, *kept, *new]) if room.seen.range else ()
    staying = {each.id for each in kept}
    return kept + _with_old_ids(new, [each for each in old if each.id not in staying])


def _still_there(
    estimate: Estimate, old: Sequence[Estimate], things: Sequence[Thing], room: Room
) -> Estimate | None:
    """A box stays if it still holds what it held, or is out of sight."""
    box, margin = Box.of(estimate.body), MARGIN + room.seen.noise
    counts = [np.count_nonzero(box.contains(each.points, margin)) for each in things]
    shows = any(count >= each.least / 2 for count, each in zip(counts, things, strict=True))
    if shows and not estimate.fixed:
        points = things[int(np.argmax(counts))].points
        if np.any([Box.of(o.body).contains(points, margin) for o in old], axis=0).mean() < _KEPT:
            _log.debug("forgot %s: what it held has moved", estimate)
            return None
    if room.emptiness(box) >= _REFUTED[shows] or not (shows or room.is_out_of_sight(box)):
        _log.debug("forgot %s: its place is seen empty, or taken", estimate)
        return None
    return replace(estimate, origin="seen" if shows else "remembered")


def _with_old_ids(new: list[Estimate], lost: Sequence[Estimate]) -> list[Estimate]:
    """A box that is the same but for noise keeps its very pose too."""
    for old in lost:
        gaps = [np.inf if e.id else math.dist(e.body.centre, old.body.centre) for e in new]
        if min(gaps, default=np.inf) < STRAY:
            nearest = int(np.argmin(gaps))
            first, second = Box.of(old.body), Box.of(new[nearest].body)
            is_same = first.contains(second.corners, MARGIN).all() and min(gaps) < MARGIN
            new[nearest] = replace(
                new[nearest], id=old.id, body=(old if is_same else new[nearest]).body
            )
    return new
