"""Heaps of parcels: cuboids of any size, which no library holds."""

import numpy as np

from hidden_support_ros.objects.box import box_model
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import Heap, grow_heap

_COUNT = (4, 14)
_SMALLEST, _LARGEST = (0.06, 0.05, 0.025), (0.25, 0.17, 0.1)  # metres


def random_parcel(rng: np.random.Generator) -> ObjectModel:
    x, y, z = rng.uniform(_SMALLEST, _LARGEST).round(3).tolist()
    return box_model((x, y, z), is_cuboid=True)


def parcel_heap(rng: np.random.Generator) -> Heap:
    parcels = [random_parcel(rng) for _ in range(rng.integers(*_COUNT, endpoint=True))]
    with World() as world:
        *_, heap = grow_heap(world, parcels, rng)
    return heap
