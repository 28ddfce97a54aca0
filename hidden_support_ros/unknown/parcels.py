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
from hidden_support_ros.unknown.cuboids import Cuboid, fit_cuboid
from hidden_support_ros.unknown.growth import largest_size

_log = logging.getLogger(__name__)

_ORDERS = np.array(list(permutations(range(3))))
_SCALE_ERROR, _GROSS_ERROR = 0.05, 0.3
_ROUNDED = 0.7  # the share of its bounding box that any object spans along two of its axes
_SQUARE, _BOXY = 0.95, 0.7  # the cosine to an axis, and the share of a box's normals within it
_MANY = 3  # cuboids like no class, which are then likelier parcels than glimpses
_FEW = 12  # pixels
_TELLING = 0.025  # metres: a narrower strip of a round object is flat too


class _Verdict(NamedTuple):
    """On one instance, by its least and greatest size against each class's in each order."""

    is_possible: bool  # as some class, even with a poor mask
    is_plausible: bool  # the same, with a good one
    is_alike: bool  # it is no cuboid, or two of its sides are those of a class at about its scale
    is_same: bool  # it is no cuboid, or all three are, at that very scale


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
    verdicts = [_verdict(fit_cuboid(seen, own), seen, library) for own in pixels]
    possible, plausible, alike, same = np.array(verdicts, bool).reshape(-1, 4).T
    areas = np.array([len(own) for own in pixels])
    are_many = not plausible.all() or np.count_nonzero(~alike) >= _MANY
    parcels = np.array(list(regions), int)[~possible]
    if are_many and areas[~alike].sum() > areas[alike].sum():
        parcels = np.setdiff1d(ids[unnamed], list(compress(regions, same)))
    if len(parcels):
        _log.debug("sought no pose for %d instances: no class is such a cuboid", len(parcels))
        seen.masks.classes[np.isin(seen.masks.ids, parcels)] = OTHER_CLASS


def _verdict(cuboid: Cuboid | None, seen: Observation, library: Library) -> _Verdict:
    if cuboid is None:
        return _Verdict(True, True, True, True)
    if np.median(cuboid.size) < _TELLING:
        return _Verdict(True, True, False, False)
    inner, outer, is_boxy = map(np.array, zip(*map(_sides, library), strict=True))
    size, largest, found = cuboid.size, largest_size(cuboid, seen), []
    for error, sides in ((_GROSS_ERROR, 2), (_SCALE_ERROR, 2), (0, 3)):
        slack = seen.noise + seen.pixel + error * outer
        least, most = (inner - slack)[:, _ORDERS], (outer + slack)[:, _ORDERS]
        has_room = (largest > least).sum(axis=2) >= 2 + is_boxy[:, None]
        possible = (size < most).all(axis=2) & has_room
        alike = possible & ((size > least).sum(axis=2) >= sides) & is_boxy[:, None]
        found.append((bool(possible.any()), bool(alike.any())))
    return _Verdict(found[0][0], *found[1], found[2][1])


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
