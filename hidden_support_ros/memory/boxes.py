"""Unknown boxes from frame to frame: an old one stays while it fits, so noise changes nothing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from hidden_support_ros._util.arrays import Flags
from hidden_support_ros.memory.tracking import STRAY
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.leftovers import MARGIN, MAX_BOXES, Leftovers, boxed

_log = logging.getLogger(__name__)

_KEPT = 0.85  # the share of an object that its old boxes must hold
_REFUTED = (0.15, 0.75)  # the emptiness of an old box that holds no points, and some


def track_boxes(
    left: Leftovers, room: Room, earlier: Sequence[Estimate], rng: np.random.Generator
) -> list[Estimate]:
    """The earlier boxes that stay, and new ones around the points that they do not hold."""
    old = [each for each in earlier if each.kind == "unknown"]
    kept: list[Estimate] = []
    if old:
        kept, taken = _still_there(old, left, room)
        left = left.without(taken)
    if earlier:  # more is asked of a new box, so that noise does not make one come and go
        left = left._replace(least=2 * left.least)
    new = list(islice(boxed(left, room, rng), MAX_BOXES - len(kept)))
    staying = {each.id for each in kept}
    return kept + _with_old_ids(new, [each for each in old if each.id not in staying])


def _still_there(
    old: Sequence[Estimate], left: Leftovers, room: Room
) -> tuple[list[Estimate], Flags]:
    """The boxes that still hold what they held or are out of sight, and their points."""
    boxes, patches = [Box.of(each.body) for each in old], left.patches()
    holds = np.array([box.contains(left.points, MARGIN + room.seen.noise) for box in boxes])
    covered = (np.bincount(patches, holds.any(axis=0)) / np.bincount(patches))[patches]
    kept, taken = [], np.zeros(len(left.points), bool)
    for each, box, own in zip(old, boxes, holds, strict=True):
        shows = bool(own.sum() >= left.least / 2)
        if shows and not each.fixed and covered[own].mean() < _KEPT:
            _log.debug("forgot %s: what it held has moved", each)
        elif room.emptiness(box) >= _REFUTED[shows]:
            _log.debug("forgot %s: its place is seen empty", each)
        else:
            kept.append(replace(each, origin="seen" if shows else "remembered"))
            taken |= own
    return kept, taken


def _with_old_ids(new: list[Estimate], lost: Sequence[Estimate]) -> list[Estimate]:
    for old in lost:
        gaps = [np.inf if e.id else math.dist(e.body.centre, old.body.centre) for e in new]
        if min(gaps, default=np.inf) < STRAY:
            nearest = int(np.argmin(gaps))
            new[nearest] = replace(new[nearest], id=old.id)
    return new
