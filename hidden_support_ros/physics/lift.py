"""The motion by which an object is picked: along a straight line, without turning."""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Vector

DISTANCE = 0.15  # metres
SPEED = 0.15  # metres per second
MAX_TILT = np.radians(60)  # from straight up
MOVED = 0.01  # metres: another object whose centre ends farther away has been disturbed
AFTERMATH = 0.4  # seconds after the lift, for what it dropped to land


class Lift(NamedTuple):
    body: int  # an index
    direction: Vector  # of unit length
