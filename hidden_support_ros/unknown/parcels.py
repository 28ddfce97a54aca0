"""Instances that are cuboids of a size that no class has: no pose need be sought for them."""

import logging
from functools import lru_cache
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np
from trimesh.bounds import oriented_bounds

from hidden_support_ros._util.arrays import Indices, Vector
from hidden_support_ros.cell.masks import ANY_CLASS, OTHER_CLASS
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.unknown.cuboids import Cuboid, fit_cuboid, fit_leniently
from hidden_support_ros.unknown.growth import largest_size

_log = logging.getLogger(__name__)

_ORDERS = np.array(list(permutations(range(3))))
_SCALE_ERROR, _GROSS_ERROR = 0.05, 0.3
_ROUNDED = 0.7  # the share of its bounding box that any object spans along two of its axes
_SQUARE, _BOXY = 0.95, 0.7  # the cosine to an axis, and the share of a box's normals within it
_WEAK = 0.3  # the vote of a likeness that many parcels have by chance
_LEAD = 0.15  # that parcels need: worn cartons in real totes come close to a draw
_MANY = 3  # cuboids like no class, which are then likelier parcels than glimpses
_FEW = 12  # pixels
_TELLING = 0.025  # metres: a narrower strip of a round object is flat too


class _Verdict(NamedTuple):
    """On one instance, by its least and greatest size against each class's in each order."""

    is_possible: bool  # as some class, even with a poor mask
    is_plausible: bool  # the same, with a good one
    is_same: bool  # it is no cuboid, or all three of its sides are those of a class
    vote: float  # from 1 for a frame of parcels to -1 for one of classes


def mark_parcels(seen: Observation, library: Library) -> None:
    """Name them as of no class in the masks. Among parcels, one in doubt is a parcel too."""
    ids = seen.surfaces.ids
    unnamed = (ids > 0) & (seen.coarse(seen.masks.classes) == ANY_CLASS) & seen.raised
    if not unnamed.any():
        return
    regions: dict[int, list[Indices]] = {}
    for region in seen.surfaces.regions(unnamed, _FEW):
        regions.setdefault(int(ids.flat[region[0]]), []).append(region)
    pixels = [np.concatenate(own) for own in regions.values()]
    verdicts = [_judged(own, seen, library) for own in pixels]
    possible, plausible, same, votes = np.array(verdicts, float).reshape(-1, 4).T
    are_many = not plausible.all() or np.count_nonzero(votes > 0) >= _MANY
    parcels = np.array(list(regions), int)[possible == 0]
    if are_many and np.average(votes, weights=[len(own) for own in pixels]) > _LEAD:
        parcels = np.setdiff1d(ids[unnamed], list(compress(regions, same)))
    if len(parcels):
        _log.debug("sought no pose for %d instances: no class is such a cuboid", len(parcels))
        seen.masks.classes[np.isin(seen.masks.ids, parcels)] = OTHER_CLASS


def _judged(pixels: Indices, seen: Observation, library: Library) -> _Verdict:
    if cuboid := fit_cuboid(seen, pixels):
        return _verdict(cuboid, seen, library)
    if cuboid := fit_leniently(seen, pixels):  # as the top of a can may
        *_, is_same, vote = _verdict(cuboid, seen, library)
        return _Verdict(True, True, is_same, -1 if vote < 0 else -_WEAK)
    return _Verdict(True, True, True, -1)


def _verdict(cuboid: Cuboid, seen: Observation, library: Library) -> _Verdict:
    if np.median(cuboid.size) < _TELLING:
        return _Verdict(True, True, False, 1)
    inner, outer, is_boxy = map(np.array, zip(*map(_sides, library), strict=True))
    size, largest = cuboid.size, largest_size(cuboid, seen)

    def likeness(error: float) -> int:
        """The most sides that it shares with a class, or -1 if it can be no class at all."""
        slack = seen.noise + seen.pixel + error * outer
        least, most = (inner - slack)[:, _ORDERS], (outer + slack)[:, _ORDERS]
        has_room = (largest > least).sum(axis=2) >= 2 + is_boxy[:, None]
        # A small can passes for a square prism, whose sides are its diameter.
        across = np.abs(size - np.median(outer, axis=1)[:, None]) < slack.min(axis=1)[:, None]
        round_ = 2 * (across.sum(axis=1, keepdims=True) >= 2)
        shared = np.where(is_boxy[:, None], (size > least).sum(axis=2), round_)
        return int(shared[(size < most).all(axis=2) & has_room].max(initial=-1))

    exact, near, gross = map(likeness, (0, _SCALE_ERROR, _GROSS_ERROR))
    vote = -1 if exact >= 2 else -_WEAK if near >= 2 else 1
    return _Verdict(gross >= 0, near >= 0, exact == 3, vote)


@lru_cache(maxsize=512)
def _sides(model: ObjectModel) -> tuple[Vector, Vector, bool]:
    """Of the least and the greatest cuboid that may be fitted to it, and whether it is boxy."""
    box_from_object, outer = oriented_bounds(model.coarse_mesh.vertices, angle_digits=0)
    surface = model.field.surface[:500]
    own, normals = transform(box_from_object, surface[:, :3]), surface[:, 3:]
    square = np.abs(normals @ box_from_object[:3, :3].T) > _SQUARE
    if square.any(axis=1).mean() < _BOXY or not square.any(axis=0).all():
        return _ROUNDED * outer, outer, False
    inner = [2 * np.quantile(np.abs(own[square[:, axis], axis]), 0.25) for axis in range(3)]
    return np.array(inner), outer, True
