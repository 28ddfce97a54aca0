"""Where to look next: the camera pose that would settle most doubt."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Indices, Points, Pose, Poses, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.config import NextViewConfig
from hidden_support_ros.geometry.field import Field, apply_inverse, dot, probe
from hidden_support_ros.geometry.poses import look_at, transform, unit
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library, Shapes
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.scene import NextView, Scene

_SAMPLES, _VOXELS = 48, 96  # points of one object, and of the occupancy
_TELLING = 0.08  # the share of an object that settles most of the doubt about it
_SURE = 0.7  # a visible object that is less sure is in doubt
_AZIMUTHS = 16
_GRAZING = 0.001  # metres: a ray that passes so near an object is stopped
_FAMILIAR = np.radians(12)  # a view so near one that was taken adds little
_LEAST_GAIN = 0.02
_USUAL_VOLUME = 4e-4  # m^3, of an object
_APART = 0.35  # metres: one view cannot serve doubts that are farther apart


class _Doubt(NamedTuple):
    points: Points  # where a reading would settle it
    weight: float


def next_view(
    scene: Scene,
    fixtures: Sequence[Box],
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
    bodies += [box.body for box in fixtures]
    sight = _Sight(doubts, bodies, library, np.reshape(loose, (-1, 3)), config)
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
    eye = sight.eye(_direction(azimuth, elevation))
    return NextView(look_at(eye, sight.target), float(gain))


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
        expected = min(float(total) * grid.voxel**3 / _USUAL_VOLUME, 1.0)
        if is_open or expected > 0.5:
            odds = grid.probabilities**2
            drawn = np.random.default_rng(0).choice(len(odds), _VOXELS, p=odds / odds.sum())
            yield _Doubt(grid.positions[drawn], expected)


class _Sight:
    """Casts rays through what is known to be there, to tell how much of each doubt would show."""

    def __init__(
        self,
        doubts: Sequence[_Doubt],
        bodies: Sequence[Body],
        library: Library,
        centres: Points,
        config: NextViewConfig,
    ) -> None:
        self._points = np.vstack([doubt.points for doubt in doubts])
        self._sizes: Indices = np.array([len(doubt.points) for doubt in doubts])
        self._weights: Values = np.array([doubt.weight for doubt in doubts])
        self._config, self._library = config, library.serving(bodies)
        self._layout = Layout.of(bodies, self._library)
        self.target = np.average([d.points.mean(axis=0) for d in doubts], 0, self._weights)
        self._radius = np.quantile(np.linalg.norm(self._points - self.target, axis=1), 0.95) + 0.01
        self._offsets = centres - self.target

    def eye(self, way: Vector) -> Vector:
        """As near as the settings allow to the target, and to every object."""
        least, along = self._config.min_range, self._offsets @ way
        room = least**2 - (self._offsets**2).sum(axis=1) + along**2
        clear = (along + np.sqrt(room.clip(min=0)))[room > 0].max(initial=least)
        distance = np.clip(3 * self._radius, clear, self._config.max_range)
        return np.asarray(self.target + distance * way)

    def gain(self, way: Vector) -> float:
        layout, library = self._layout, self._library
        bodies = layout.classes, layout.poses, library.shapes, library.fields
        in_sight = _in_sight(self._points, self.eye(way), *bodies)
        counts = np.add.reduceat(in_sight, self._sizes.cumsum() - self._sizes, dtype=float)
        return float(self._weights @ -np.expm1(-counts / self._sizes / _TELLING))


@kernel
def _in_sight(
    points: Points,
    eye: Vector,
    classes: Indices,
    poses: Poses,
    shapes: Shapes,
    fields: Sequence[Field],
) -> Flags:
    """Sphere tracing from each point to the eye, within the sphere around each body."""
    in_sight = np.ones(len(points), np.bool_)
    for body in range(len(classes)):
        field, pose = fields[classes[body]], poses[body]
        cx, cy, cz, radius = shapes.spheres[classes[body]]
        hx, hy, hz = shapes.halves[classes[body]]
        ex, ey, ez = apply_inverse(pose, eye[0], eye[1], eye[2])
        for index in np.flatnonzero(in_sight):
            x, y, z = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
            way, offset = (ex - x, ey - y, ez - z), (cx - x, cy - y, cz - z)
            length = np.sqrt(dot(way, way))
            middle = dot(offset, way) / length
            half = np.sqrt(max(radius**2 + middle**2 - dot(offset, offset), 0))
            along = max(middle - half, 3 * _GRAZING)
            while along < min(middle + half, length) and in_sight[index]:
                share = along / length
                u, v, w = x + share * way[0], y + share * way[1], z + share * way[2]
                # A large box's own field is too coarse.
                gap = max(abs(u) - hx, abs(v) - hy, abs(w) - hz) if hx else probe(field, u, v, w)[0]
                in_sight[index] = gap > _GRAZING
                along += gap + _GRAZING
    return in_sight


def _direction(azimuth: float, elevation: float) -> Vector:
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
