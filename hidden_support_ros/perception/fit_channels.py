"""What the `full` generator is told about the visible objects."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.geometry.voxels import Voxels
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.statics import Contacts, imbalance

FIT_CHANNELS = 4
GAPS = (0.003, 0.007)  # metres: a strict and a lenient idea of touching


def imbalances(bodies: Sequence[Body], contacts: Sequence[Contacts]) -> Floats:
    """A row per object and a column per gap."""
    shares = [
        [imbalance(body, own, gap) for gap in GAPS]
        for body, own in zip(bodies, contacts, strict=True)
    ]
    return np.array(shares, np.float32).reshape(-1, len(GAPS))


def fit_channels(voxels: Voxels, unbalanced: Floats) -> Floats:
    """Channels last: the objects, where they touch, and how much support each lacks at each gap."""
    nearest, second = voxels.occupancy
    lacking = np.vstack([np.sqrt(unbalanced), np.zeros_like(GAPS, np.float32)])[voxels.owners[0]]
    return np.concatenate([np.stack([nearest, second], -1), lacking * nearest[..., None]], -1)
