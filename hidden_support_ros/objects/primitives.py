"""Objects that a few lengths describe. Each is centred on its origin."""

from collections.abc import Sequence

import numpy as np
import trimesh

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.units import checked_scale

_THINNEST = 0.001  # metres
_SECTIONS = 72  # of a cylinder, which then strays from round by 0.1% of its radius


def box(sides: Sequence[float], mass: float, scale: float | None) -> trimesh.Trimesh:
    return trimesh.creation.box(_in_metres(sides, mass, scale))


def cylinder(lengths: Sequence[float], mass: float, scale: float | None) -> trimesh.Trimesh:
    """Of a diameter and a height. Its axis is z."""
    diameter, _, height = _in_metres([lengths[0], *lengths], mass, scale)
    return trimesh.creation.cylinder(diameter / 2, height, _SECTIONS)


def _in_metres(lengths: Sequence[float], mass: float, scale: float | None) -> Vector:
    sides = np.array(lengths, float)
    if not (np.isfinite(sides) & (sides > 0)).all():
        raise InputError("each length must be a positive number")
    sides *= checked_scale(sides, mass, scale)
    if sides.min().round(6) < _THINNEST:
        raise InputError(
            f"it would be {1000 * sides.min():.3g} mm thin; the least is {1000 * _THINNEST:g} mm"
        )
    return sides
