"""Heaps built as in section 3 of the paper: drop an object, let all come to rest, repeat."""

from collections.abc import Iterator, Sequence

import numpy as np

from hidden_support_ros._util.arrays import Floats, Matrix3, Pose
from hidden_support_ros.geometry.poses import about_z, make_pose, random_rotations
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.stacking import lift_to_clear

Heap = list[Body]  # in the table's frame

_DROP_DEVIATION = (0.015, 0.06)  # metres: the range, over heaps, of the deviation of the drop point
_DROP_HEIGHT = 0.005
_SETTLING_SECONDS = 2.0
_PROOF_ATTEMPTS = 4
_WALL = 0.008  # metres


def grow_heap(
    world: World, models: Sequence[ObjectModel], rng: np.random.Generator
) -> Iterator[Heap]:
    """The heap after each drop of a randomly turned object."""
    deviation = rng.uniform(*_DROP_DEVIATION)
    world.reset()
    for count, model in enumerate(models, start=1):
        _drop(world, model, random_rotations(rng, 1)[0], rng.normal(0, deviation, 2))
        yield _proven(world) if count == len(models) else world.bodies


def random_models(
    library: Library, count: int, rng: np.random.Generator, replace: bool = True
) -> list[ObjectModel]:
    return [library[name] for name in rng.choice(library.names, count, replace=replace)]


def covered_heap(
    world: World, library: Library, rng: np.random.Generator, under: Sequence[ObjectModel] = ()
) -> Heap:
    """The objects `under`, or one to three, on the table, and a broad one laid over the first."""
    broad = sorted(library, key=lambda model: -model.area)
    cover = broad[rng.integers(min(3, len(broad)))]
    world.reset()
    under = under or random_models(library, int(rng.choice([1, 1, 2, 3])), rng)
    for index, model in enumerate(under):
        resting = model.resting_poses[rng.integers(len(model.resting_poses))]
        _drop(world, model, _yawed(resting, rng), rng.normal(0, 0.08 * (index > 0), 2))
    flat = cover.resting_poses[rng.integers(min(2, len(cover.resting_poses)))]
    _drop(world, cover, _yawed(flat, rng), world.bodies[0].centre[:2] + rng.normal(0, 0.02, 2))
    return _proven(world)


def random_bin(rng: np.random.Generator) -> Heap:
    """The four walls of an open bin around the origin."""
    sides, height = rng.uniform(0.26, 0.42, 2).round(3), round(rng.uniform(0.1, 0.2), 3)
    return bin_walls(sides, height, rng.uniform(0, np.pi))


def bin_walls(inside: Floats, height: float, turn: float = 0.0) -> Heap:
    """Four walls around a rectangle at the origin, whose two sides are `inside`."""
    return [
        Box(
            about_z(turn + quarter * np.pi / 2)
            @ make_pose(translation=[(inside[quarter % 2] + _WALL) / 2, 0, height / 2]),
            np.array([_WALL, inside[1 - quarter % 2] + 2 * _WALL, height]),
        ).body
        for quarter in range(4)
    ]


def held_above(
    heap: Heap, model: ObjectModel, rotation: Matrix3, xy: Floats, floor: float = 0.0
) -> Body:
    """With its centre over `xy`, ready to be dropped."""
    pose = make_pose(rotation, np.append(xy, 0) - rotation @ model.centre)
    pose[2, 3] += lift_to_clear(Body(model, pose), heap, floor) + _DROP_HEIGHT
    return Body(model, pose)


def _yawed(pose: Pose, rng: np.random.Generator) -> Floats:
    return (about_z(rng.uniform(0, 2 * np.pi)) @ pose)[:3, :3]


def _drop(world: World, model: ObjectModel, rotation: Matrix3, xy: Floats) -> None:
    heap = world.bodies
    # Most of the time goes into the new object's tumble, which is far cheaper on a fixed heap.
    world.reset(heap, fixed=True)
    world.add(held_above(heap + world.fixtures, model, rotation, xy))
    world.settle(_SETTLING_SECONDS)
    world.reset(world.bodies)
    world.settle(_SETTLING_SECONDS)


def _proven(world: World) -> Heap:
    """The heap once it stands with no drag. A slow collapse can pass for rest at first."""
    for _ in range(_PROOF_ATTEMPTS):
        heap = world.bodies
        world.reset(heap)
        if world.stands(seconds=1.0, limit=0.004):
            return heap
        world.settle(_SETTLING_SECONDS)
    return world.bodies
