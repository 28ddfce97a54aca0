"""Faults that noise does not cover: of the calibration, the meshes, the sensor and a segmenter."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from zlib import crc32

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter

from hidden_support_ros._util.arrays import IdImage, Indices, Mask
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import make_pose, transform
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import Heap
from hidden_support_ros.simulation.views import View

_MAX_ERROR = 0.05  # of a scale
_EDGE = 0.005  # metres: a camera blends the two sides of a larger step
_BLOBS = 4  # at most
_BLOB_RADIUS = (0.006, 0.04)  # of the image's width
_MISTAKEN = 0.15  # the share of objects that a segmenter misses, or names wrongly
_BLACK, _BLACK_RETURNS = 0.12, 0.02  # a black floor's brightness, and its share of readings
_LINES_KEPT = (0.5, 0.9)  # of the rows, and of the columns


@dataclass(frozen=True)
class Faults:
    """Those of one frame. Each has its own random stream, so that none alters another."""

    names: tuple[str, ...] = ()
    seed: int = 0

    @classmethod
    def draw(cls, named: Collection[str], rng: np.random.Generator) -> "Faults":
        """The named ones, or if none is named, each with an even chance."""
        seed, coins = int(rng.integers(2**32)), rng.random(len(FAULTS)) < 0.5
        chosen = [name in named for name in FAULTS] if named else coins.tolist()
        return cls(tuple(name for name, has in zip(FAULTS, chosen, strict=True) if has), seed)

    def as_made(self, model: ObjectModel) -> ObjectModel:
        """The real object, whose class is a little larger or smaller than its mesh."""
        if "object_size" not in self.names:
            return model
        return _scaled(model, _scale_error(self._stream(f"size of {model.name}")))

    def remade(self, heap: Heap, fixtures: Heap) -> Heap:
        """The heap at rest again, with each object as it is made."""
        if "object_size" not in self.names:
            return heap
        with World(fixtures=fixtures) as world:
            for model, pose in heap:  # raised, so that what has grown is clear of its support
                lift = make_pose(translation=[0, 0, _MAX_ERROR * Body(model, pose).centre[2]])
                world.add(Body(self.as_made(model), lift @ pose))
            world.settle(max_seconds=2.0)
            return world.bodies

    def apply(self, frame: Frame, view: View) -> Frame:
        """`frame` is of that view, with instance masks and colour, and perhaps with noise."""
        for name, fault in _OF_IMAGES.items():
            frame = fault(frame, view, self._stream(name)) if name in self.names else frame
        return frame

    def _stream(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(purpose.encode())])


def _scale_error(rng: np.random.Generator) -> float:
    return 1 + rng.uniform(-_MAX_ERROR, _MAX_ERROR)


@lru_cache(maxsize=64)  # so that the copies of a class share one model
def _scaled(model: ObjectModel, factor: float) -> ObjectModel:
    """About its centre, so that its pose is also the best one for the mesh."""
    zoom, field = make_pose(factor * np.eye(3), (1 - factor) * model.centre), model.field
    surface = np.hstack([transform(zoom, field.surface[:, :3]), field.surface[:, 3:]])
    x, y, z = transform(zoom, np.array(field.origin)).tolist()
    return replace(
        model,
        inertia=model.inertia * factor**2,
        mesh=Mesh.of(transform(zoom, model.mesh.vertices), model.mesh.faces),
        hulls=tuple(transform(zoom, hull) for hull in model.hulls),
        field=field._replace(
            surface=surface.astype(np.float32), origin=(x, y, z), cell=factor * field.cell
        ),
    )


def _depth_scale(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    return replace(frame, depth=frame.depth * np.float32(_scale_error(rng)))


def _blended_edges(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    """Pixels at a step read the mean of their neighbours, and so fly between its two sides."""
    true, is_read = view.frame.depth, frame.depth > 0
    at_step = is_read & (maximum_filter(true, 3) - minimum_filter(true, 3) > _EDGE)
    depth, weights = frame.depth.copy(), uniform_filter(is_read.astype(np.float32), 3)
    depth[at_step] = uniform_filter(frame.depth, 3)[at_step] / weights[at_step]
    return replace(frame, depth=depth)


def _black_floor(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    """The tote's own floor, or else the table."""
    floor = view.floor_pixels
    lost = floor & (rng.random(floor.shape) > _BLACK_RETURNS)
    assert frame.color is not None
    color = np.where(floor[..., None], frame.color * _BLACK, frame.color).astype(np.uint8)
    return replace(frame, depth=frame.depth * ~lost, color=color)


def _hole_lines(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    """As when depth is registered to a finer image: some rows and columns get no reading."""
    kept = rng.uniform(*_LINES_KEPT)
    rows, columns = (
        np.diff(np.floor(kept * np.arange(count + 1) + rng.random())) > 0
        for count in frame.depth.shape
    )
    return replace(frame, depth=frame.depth * np.outer(rows, columns))


def _missed_instances(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    return _masked(frame, np.isin(_instances(frame), _mistaken(frame, rng)), 0, 0)


def _wrong_classes(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    for instance in _mistaken(frame, rng):
        pixels = _instances(frame) == instance
        if others := sorted(set(frame.label_names) - {int(frame.labels[pixels][0])}):
            frame = _masked(frame, pixels, int(rng.choice(others)), instance)
    return frame


def _false_blobs(frame: Frame, view: View, rng: np.random.Generator) -> Frame:
    """Ellipses of any class, on the objects or around them."""
    rows, columns = np.indices(frame.depth.shape)
    objects, width = np.argwhere(view.instances != NOTHING), frame.camera.width
    for number in range(rng.integers(1, _BLOBS, endpoint=True) if len(objects) else 0):
        row, column = rng.choice(objects) + rng.normal(0, 0.08 * width, 2)
        high, wide = width * rng.uniform(*_BLOB_RADIUS, 2)
        pixels = np.hypot((rows - row) / high, (columns - column) / wide) < 1
        label = int(rng.choice(sorted(frame.label_names)))
        frame = _masked(frame, pixels, label, len(view.bodies) + 1 + number)
    return frame


def _mistaken(frame: Frame, rng: np.random.Generator) -> Indices:
    """Some of the instances that show, and at least one."""
    shown = np.setdiff1d(_instances(frame), 0)
    return rng.permutation(shown)[: max(rng.binomial(len(shown), _MISTAKEN), 1)]


def _instances(frame: Frame) -> IdImage:
    assert frame.instances is not None
    return frame.instances


def _masked(frame: Frame, pixels: Mask, label: int, instance: int) -> Frame:
    labels, instances = frame.labels.copy(), _instances(frame).copy()
    labels[pixels], instances[pixels] = label, instance
    return replace(frame, labels=labels, instances=instances)


_OF_IMAGES: dict[str, Callable[[Frame, View, np.random.Generator], Frame]] = {
    "blended_edges": _blended_edges,
    "depth_scale": _depth_scale,
    "black_floor": _black_floor,
    "hole_lines": _hole_lines,
    "missed_instances": _missed_instances,
    "wrong_classes": _wrong_classes,
    "false_blobs": _false_blobs,
}
FAULTS = ("object_size", *_OF_IMAGES)
