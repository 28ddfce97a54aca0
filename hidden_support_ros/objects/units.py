"""The unit of a mesh, which most mesh files do not state."""

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.errors import InputError

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}  # in metres
SIZE_RANGE = (0.005, 1.0)  # metres, along the longest side
# Of the bounding box. Even gold is lighter than this once inches or centimetres pass for metres.
_LEAST_DENSITY = 0.5  # kg/m³


def checked_scale(sides: Vector, mass: float, given: float | None) -> float:
    """Metres per unit of a mesh with this bounding box. If none is given, 1 must be plausible."""
    scale, length = 1.0 if given is None else given, float(sides.max())
    if not _in_range(length * scale):
        doubt = f"outside {SIZE_RANGE[0]} to {SIZE_RANGE[1]:g} m"
    elif given is None and mass < _LEAST_DENSITY * np.prod(sides):
        doubt = f"and at {mass:g} kg lighter than air"
    else:
        return scale
    # Several units usually fit, and only the user knows which size is the true one.
    offers = [
        f"--unit {name} if it is {1000 * length * metres:.4g} mm long"
        for name, metres in UNITS.items()
        if _in_range(length * metres)
    ]
    remedy = ", ".join([*offers, "or --scale" if offers else "--scale"])
    raise InputError(
        f"it would be {length * scale:.4g} m long, {doubt}; pass {remedy} with its unit in metres"
    )


def _in_range(size: float) -> bool:
    return SIZE_RANGE[0] <= round(size, 6) <= SIZE_RANGE[1]  # files round to 32 bits
