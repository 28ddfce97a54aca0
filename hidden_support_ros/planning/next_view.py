"""Where to look next: the camera pose that would settle most doubt."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices, Points, Pose, Values, Vector
from hidden_support_ros.cell.empty_space import EmptySpace
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import NextViewConfig
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert, look_at, transform, unit
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import NextView, Scene

_SAMPLES, _VOXELS = 96, 192  # points of one object, and of the occupancy
_TELLING = 0.08  # the share of an object that settles most of the doubt about it
_SURE = 0.7  # a visible object that is less sure is in doubt
_AZIMUTHS, _PIXELS = 16, 96
_FAMILIAR = np.radians(12)  # a view so near one that was taken adds little
_LEAST_GAIN = 0.02
_USUAL_VOLUME = 4e-4  # m^3, of an object
_APART = 0.35  # metres: one view cannot serve doubts that are farther apart


class _Doubt(NamedTuple):
    points: Points  # where a reading would settle it
    weight: float


def next_view(
    scene: Scene,
    seen: Observation,
    taken: Sequence[Pose],
    library: Library,
    config: NextViewConfig,
) -> NextView | None:
    """The pose of the highest gain = Σ weight (1 - exp(-share of the doubt in sight / 0.08)).

    All is in the table's frame. `taken` are the poses that the camera has had.
    """
    if not (doubts := list(_doubts(scene, library))):
        return None
    main = max(doubts, key=lambda doubt: doubt.weight).points.mean(axis=0)
    doubts = [d for d in doubts if np.linalg.norm(d.points.mean(axis=0) - main) < _APART]
    bodies = [item.body(library) for item in scene.objects if item.origin != "imagined"]
    loose = [item.body(library).centre for item in scene.objects if not item.fixed]
    sight = _Sight(doubts, bodies + [box.body for box in seen.fixtures], np.array(loose), config)
    before = unit(np.array([pose[:3, 3] for pose in taken]) - sight.target)

    def tried(azimuth: float, elevation: float) -> tuple[float, float, float]:
        way = _direction(azimuth, elevation)
        apart = np.arccos(np.clip(before @ way, -1, 1)).min()
        return sight.gain(way) * -np.expm1(-((apart / _FAMILIAR) ** 2)), azimuth, elevation

    low, high = np.radians([config.min_elevation, config.max_elevation])
    step, rise = 2 * np.pi / _AZIMUTHS, (high - low) / 3
    rings = [(low, 1), (low + rise, 2), (low + 2 * rise, 4), (high, 8)]
    best = max(tried(n * step, up) for up, every in rings for n in range(0, _AZIMUTHS, every))
    nearby = product(
        best[1] + step * np.array([-1, 1]) / 3, {best[2], max(best[2] - rise / 2, low)}
    )
    gain, azimuth, elevation = max(best, *(tried(*angles) for angles in nearby))
    if gain < _LEAST_GAIN:
        return None
    return NextView(sight.pose(_direction(azimuth, elevation)), float(gain))


def _doubts(scene: Scene, library: Library) -> Iterator[_Doubt]:
    """Guesses, objects that show too little, and where else the generator expects something."""

    def surface(body: Body) -> Points:
        return transform(body.pose, body.model.field.surface[:_SAMPLES, :3])

    is_open = False
    for item in scene.objects:
        if item.origin == "imagined":
            is_open = True
            yield _Doubt(surface(item.body(library)), scene.weight * max(item.probability, 0.5))
        elif item.unexplained:
            is_open, points = True, surface(item.body(library))
            yield _Doubt(points * [1, 1, 0.5], 0.5)  # half way down to the floor
        elif not item.size and item.probability < _SURE:
            yield _Doubt(surface(item.body(library)), (1 - item.probability) / 2)
    for other in scene.alternatives:
        for item in other.unlike(scene):
            if item.origin == "imagined":
                yield _Doubt(surface(item.body(library)), other.weight / 2)
    if (grid := scene.hidden_occupancy) and (total := grid.probabilities.sum()):
        expected = min(total * grid.voxel**3 / _USUAL_VOLUME, 1)
        if is_open or expected > 0.5:
            odds = grid.probabilities**2
            drawn = np.random.default_rng(0).choice(len(odds), _VOXELS, p=odds / odds.sum())
            yield _Doubt(grid.positions[drawn], float(expected))


class _Sight:
    """Renders what is known to be there, to tell how much of each doubt a camera would see."""

    def __init__(
        self,
        doubts: Sequence[_Doubt],
        bodies: Sequence[Body],
        centres: Points,
        config: NextViewConfig,
    ) -> None:
        self._points = np.vstack([doubt.points for doubt in doubts])
        self._sizes: Indices = np.array([len(doubt.points) for doubt in doubts])
        self._weights: Values = np.array([doubt.weight for doubt in doubts])
        self._config, self._mesh = config, _as_one(bodies)
        self.target = np.average([d.points.mean(axis=0) for d in doubts], 0, self._weights)
        self._radius = np.quantile(np.linalg.norm(self._points - self.target, axis=1), 0.95) + 0.01
        self._offsets = centres - self.target

    def pose(self, way: Vector) -> Pose:
        """As near as the settings allow to the target, and to every object."""
        least, along = self._config.min_range, self._offsets @ way
        room = least**2 - (self._offsets**2).sum(axis=1) + along**2
        clear = (along + np.sqrt(room.clip(min=0)))[room > 0].max(initial=least)
        distance = min(max(clear, 3 * self._radius), self._config.max_range)
        return look_at(self.target + distance * way, self.target)

    def gain(self, way: Vector) -> float:
        camera_from_table = invert(self.pose(way))
        focal = _PIXELS / 2 * transform(camera_from_table, self.target)[2] / self._radius
        camera = Camera(focal, focal, _PIXELS / 2, _PIXELS / 2, _PIXELS, _PIXELS)
        depth = render(camera, [(self._mesh, camera_from_table)]).depth
        in_sight = EmptySpace(camera, depth, camera_from_table, -0.002).contains(self._points)
        shares = (
            np.add.reduceat(in_sight, self._sizes.cumsum() - self._sizes, dtype=float) / self._sizes
        )
        return float(self._weights @ -np.expm1(-shares / _TELLING))


def _as_one(bodies: Sequence[Body]) -> Mesh:
    meshes = [body.model.coarse_mesh for body in bodies]
    firsts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    vertices = [transform(body.pose, body.model.coarse_mesh.vertices) for body in bodies]
    faces = [mesh.faces + first for mesh, first in zip(meshes, firsts, strict=False)]
    return Mesh.of(np.vstack(vertices), np.vstack(faces))


def _direction(azimuth: float, elevation: float) -> Vector:
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
