"""Instances that are cuboids of a size that no class has: no pose need be sought for them."""

import logging
from functools import lru_cache
from itertools import permutations
from typing import Literal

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
_SCALE_ERROR = 0.05
_ROUNDED = 0.7  # the share of its bounding box that any object spans along two of its axes
_SKIN, _BOXY = 0.005, 0.75  # metres from its bounding box, and the share of a box's surface there
_FEW = 12  # pixels
_TELLING = 0.025  # metres: a narrower strip of a round object is flat too


def mark_parcels(seen: Observation, library: Library) -> None:
    """Name them as of no class in the masks. Among many, one that shows too little is one too."""
    ids = seen.surfaces.ids
    unnamed = (ids > 0) & (seen.coarse(seen.masks.classes) == ANY_CLASS) & seen.raised
    if not unnamed.any():
        return
    regions: dict[int, list[Indices]] = {}
    for region in seen.surfaces.regions(unnamed, _FEW):
        regions.setdefault(int(ids.flat[region[0]]), []).append(region)
    verdicts = {
        mask: _verdict(fit_cuboid(seen, np.concatenate(own)), seen, library)
        for mask, own in regions.items()
    }
    parcels, known, open_ = (
        [mask for mask, own in verdicts.items() if own == verdict]
        for verdict in ("parcel", "class", "either")
    )
    if parcels := parcels + open_ * (len(parcels) > len(known)):
        _log.debug("sought no pose for %d instances: no class is such a cuboid", len(parcels))
        seen.masks.classes[np.isin(seen.masks.ids, parcels)] = OTHER_CLASS


def _verdict(
    cuboid: Cuboid | None, seen: Observation, library: Library
) -> Literal["parcel", "class", "either"]:
    """By its least and greatest size, against each class's bounding box in each order."""
    if cuboid is None:
        return "class"
    if np.median(cuboid.size) < _TELLING:
        return "either"
    sides, is_boxy = map(np.array, zip(*map(_bounding, library), strict=True))
    sides = sides[:, _ORDERS]
    slack = seen.tolerance / 2 + seen.pixel + _SCALE_ERROR * sides
    filled = np.where(is_boxy, 1, _ROUNDED)[:, None, None] * sides
    has_room = (largest_size(cuboid, seen) > filled - slack).sum(axis=2) >= 2 + is_boxy[:, None]
    possible = (cuboid.size < sides + slack).all(axis=2) & has_room
    if not possible.any():
        return "parcel"
    alike = (cuboid.size > sides - slack).sum(axis=2) >= 2
    return "class" if (possible & alike)[is_boxy].any() else "either"


@lru_cache(maxsize=512)
def _bounding(model: ObjectModel) -> tuple[Vector, bool]:
    """The sides of its least bounding box, and whether it is much like that box."""
    box_from_object, sides = oriented_bounds(model.coarse_mesh.vertices, angle_digits=0)
    own = transform(box_from_object, model.field.surface[:500, :3])
    skin = min(_SKIN, 0.1 * sides.min())
    return sides, bool(((sides / 2 - np.abs(own)).min(axis=1) < skin).mean() > _BOXY)
