"""Totes on a table, of parts that are poured in or goods that are packed in rows and layers."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Pose, Vector
from hidden_support_ros.geometry.poses import about_z, make_pose, random_rotations, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import Heap, bin_walls, held_above
from hidden_support_ros.simulation.parts import PACKED, POURED, SIZES
from hidden_support_ros.simulation.views import random_viewpoint

Supply = Callable[[str], ObjectModel]  # from a part's name to the object that goes in

_LENGTHS = (0.15, 0.6)  # metres
_PARTS_ALONG = 4.7  # about so many fit a tote's length
_POURED_COUNT = (25, 50)
_HANDFUL = 9  # parts that fall together
_FALL_SECONDS, _SETTLING_SECONDS = 0.2, 1.5
_TIME_STEP = 1 / 480  # or a falling sheet would pass its own thickness in one step
_GAP = 0.0015  # metres between packed goods, at most
_LAYERS = 3
_PICKED = 0.5  # of the top layer, at most


class Tote(NamedTuple):
    """Around the table's origin, with its length along x."""

    inside: Vector  # its length, width and depth
    floor: float  # the height of its own floor over the table

    @property
    def fixtures(self) -> list[Body]:
        """The floor and four walls."""
        sides, raised = self.inside[:2], make_pose(translation=[0, 0, self.floor / 2])
        floor = Box(raised, np.append(sides, self.floor)).body
        return [floor, *bin_walls(sides, self.floor + self.inside[2])]

    @property
    def part_size(self) -> str:
        """The key of `SIZES` that suits it."""
        wanted = self.inside[0] / _PARTS_ALONG
        return min(SIZES, key=lambda size: abs(np.log(SIZES[size] / wanted)))

    def viewpoint(self, rng: np.random.Generator) -> Pose:
        """Steep enough to see in, and as near as a camera would be mounted."""
        length = self.inside[0]
        return random_viewpoint(rng, (60, 89), (0.3 + length, 0.3 + 1.6 * length), 0.05 * length)


def random_tote(rng: np.random.Generator) -> Tote:
    length = np.exp(rng.uniform(*np.log(_LENGTHS)))
    inside = length * np.array([1, rng.uniform(0.62, 0.8), rng.uniform(0.4, 0.52)])
    return Tote(inside.round(3), round(rng.uniform(0.004, 0.02), 3))


def pour_parts(tote: Tote, supply: Supply, rng: np.random.Generator) -> Heap:
    """Copies of one part, or in a third of totes a mix of two."""
    shapes = rng.choice(POURED, rng.choice([1, 1, 2]), replace=False)
    models = [supply(f"{shape}_{tote.part_size}") for shape in shapes]
    return pour(tote, models, int(rng.integers(*_POURED_COUNT, endpoint=True)), rng)


def pour(tote: Tote, models: Sequence[ObjectModel], count: int, rng: np.random.Generator) -> Heap:
    with World(time_step=_TIME_STEP, fixtures=tote.fixtures) as world:
        heap: Heap = []
        for rotation in random_rotations(rng, count):
            model = models[int(rng.integers(len(models)))]
            xy = rng.uniform(-1, 1, 2) * (tote.inside[:2] / 2 - 1.2 * model.radius)
            heap.append(held_above(heap, model, rotation, xy, tote.floor))
            world.add(heap[-1])
            if len(heap) % _HANDFUL == 0:
                world.settle(_FALL_SECONDS)
                heap = world.bodies
        world.settle(_SETTLING_SECONDS)
        # One that bounced out is gone.
        return [b for b in world.bodies if (np.abs(b.centre[:2]) < tote.inside[:2] / 2).all()]


def pack_goods(tote: Tote, supply: Supply, rng: np.random.Generator) -> Heap:
    """One kind of goods, or two in a half of the tote each. Some of the top layer are gone."""
    shapes = rng.choice(PACKED, rng.choice([1, 1, 2]))
    room = tote.inside / [len(shapes), 1, 1]
    heap: Heap = []
    for place, shape in enumerate(shapes):
        # Cans stand, since rows of lying ones would roll. A carton lies on any face.
        axes = np.eye(3)[rng.choice(np.array(list(permutations(range(3)))))]
        turn = axes * np.linalg.det(axes) if shape == "carton" else np.eye(3)
        body = Body(supply(f"{shape}_{tote.part_size}"), make_pose(turn))
        corner = [place * room[0] - tote.inside[0] / 2, -room[1] / 2, tote.floor]
        heap += [own.moved(make_pose(translation=corner)) for own in _stack(body, room, rng)]
    return heap


def _stack(body: Body, room: Vector, rng: np.random.Generator) -> Heap:
    """Copies of a body, from the origin out to the corner `room`."""
    vertices = transform(body.pose, body.model.mesh.vertices)
    size, middle = np.ptp(vertices, axis=0), (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    gap = rng.uniform(0, _GAP)
    pitch = size + gap * np.array([1, 1, 0])
    counts = (room // pitch).astype(int)
    counts[2] = rng.integers(1, np.clip(counts[2], 1, _LAYERS), endpoint=True)
    cells = np.argwhere(np.ones(counts))
    top = np.flatnonzero(cells[:, 2] == counts[2] - 1)
    picked = rng.choice(top, int(rng.uniform(0, _PICKED) * len(top)), replace=False)
    centred = body.moved(make_pose(translation=-middle))
    heap = []
    for cell in np.delete(cells, picked, axis=0):
        slack = np.append(rng.uniform(-gap, gap, 2) / 4, 0)
        yaw = about_z(
            rng.uniform(-gap, gap) / 2 / float(size[:2].max())
        )  # with the slack, half the gap
        heap.append(centred.moved(make_pose(translation=(cell + 0.5) * pitch + slack) @ yaw))
    return heap
