"""What the `full` generator is told about the visible objects."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.geometry.voxels import Voxels
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import find_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.statics import imbalances

FIT_CHANNELS = 4
_GAPS = (0.003, 0.007)  # metres: a strict and a lenient idea of touching


def fit_channels(
    voxels: Voxels, bodies: Sequence[Body], library: Library
) -> Annotated[Floats, "x y z 4"]:
    """Channels last: the objects, where they touch, and how much support each lacks at each gap."""
    layout = Layout.of(bodies, library)
    contacts = find_contacts(layout, library)
    lacking = np.zeros((len(bodies) + 1, len(_GAPS)), np.float32)
    lacking[:-1] = np.sqrt([imbalances(layout, library, contacts, gap) for gap in _GAPS]).T
    nearest, second = voxels.occupancy
    own = lacking[voxels.owners[0]] * nearest[..., None]
    return np.concatenate([np.stack([nearest, second], -1), own], -1)
