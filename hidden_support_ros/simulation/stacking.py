"""Setting one object down on others, by geometry alone."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter

from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.model import Body

_COLUMN = 0.01  # metres: the side of a column in which heights are compared
_SAMPLES = 2000


def lift_to_clear(body: Body, heap: Sequence[Body], floor: float = 0.0) -> float:
    """How far up an object must go to be above the floor and all that is under it."""
    own = transform(body.pose, body.model.field.surface[:_SAMPLES, :3])
    corner = own[:, :2].min(axis=0) - _COLUMN
    columns = ((own[:, :2] - corner) / _COLUMN).astype(int)
    tops = np.full(columns.max(axis=0) + 2, floor)
    for other in heap:
        points = transform(other.pose, other.model.field.surface[:_SAMPLES, :3])
        cells = np.floor((points[:, :2] - corner) / _COLUMN).astype(int)
        within = ((cells >= 0) & (cells < tops.shape)).all(axis=1)
        np.maximum.at(tops, tuple(cells[within].T), points[within, 2])
    tops = maximum_filter(tops, size=3)
    return float((tops[tuple(columns.T)] - own[:, 2]).max())
