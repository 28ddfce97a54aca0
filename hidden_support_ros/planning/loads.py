"""How the objects of a heap at rest press on each other."""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Floats, Values
from hidden_support_ros.physics.contacts import GAP, GROUND, NORMAL, pairs
from hidden_support_ros.physics.dynamics import Heap

_TOUCH = 0.003  # metres: the gap at which a burden has fallen to 1/e

Table = Annotated[Floats, "object other"]


class Loads(NamedTuple):
    heap: Heap
    forces: Table  # between the two, over the other's weight
    carried: Table  # the share of the other's weight that the object bears
    burdens: Table  # 1.5 if the other touches it from above, 0.5 from the side, 0 from below

    @classmethod
    def of(cls, heap: Heap) -> "Loads":
        contacts, up, count = heap.contacts, heap.objects.up, len(heap.poses) + 1
        first, second = pairs(contacts).T
        forces, burdens = np.zeros((count, count, 3)), np.zeros((count, count))
        np.add.at(forces, (second, first), heap.forces)
        forces = (forces - forces.transpose(1, 0, 2))[:GROUND, :GROUND] / heap.objects.masses[
            :, None
        ]
        rises, nearness = contacts[:, NORMAL:GAP] @ up, np.exp(-contacts[:, GAP].clip(0) / _TOUCH)
        np.maximum.at(burdens, (second, first), (0.5 + rises) * nearness)
        np.maximum.at(burdens, (first, second), (0.5 - rises) * nearness)
        return cls(heap, np.linalg.norm(forces, axis=2), forces @ up, burdens[:GROUND, :GROUND])

    def without(self, index: int) -> "Loads":
        return Loads.of(self.heap.without(index))

    def bearing(self, upper: int) -> Values:
        """The force with which each object holds this one up, over its weight."""
        return np.asarray(self.forces[:, upper] * (self.carried[:, upper] > 0))
