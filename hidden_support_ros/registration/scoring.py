"""A pose's score: its likelihood, less the priors on its class, its place and its mask."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices, Pose, Sphere, Vector
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.cell.masks import ANY_CLASS, NO_MASK
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import Field, carry, point_at, relative
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.bins import Bin
from hidden_support_ros.registration.conflicts import Neighbours, Sight, Surroundings, intrusion
from hidden_support_ros.registration.evidence import Evidence
from hidden_support_ros.registration.furniture import furniture
from hidden_support_ros.registration.likelihood import Rendered, rendered
from hidden_support_ros.registration.pool import OVERLAP, Candidate

_EDGES, _UNEXPECTED_EDGES = 1.0, 1.5  # how much of the gain hangs on the outline
_UNKNOWN = 0.2  # the gain of a pixel that is left to an object of unknown shape
_TOLERANCE = 0.07  # of the radius, for a small object
_BEYOND = 0.005  # metres by which an object may leave the region
_FINEST = 0.002  # metres of ADD-S: no sensor makes closer poses different readings
_OVERRULED = 0.5  # the share of its gain that an object loses if it contradicts the masks
_UNLIKELY = (0.15, 0.4)  # the same, if other classes are likelier in this cell, or fill its bin
_COPY, _GLIMPSE = 0.4, 0.05  # the same, for a part in a bin that shows under this share of itself
_SEAM, _PRINT = 0.006, 0.6  # m² for a metre of a packed part's outline; edges that earn none
_UNNAMED = 0.01  # of its surface: what an object must explain if nothing foretells its class
_SPLIT = 0.15  # the cost of the part of its instance's mask that an object leaves unexplained
_FEW = 4  # classes of the user's own, all of which stay likely whatever fills a bin
_FOLLOWED = 1.1  # times its score, for an object that is where it was
_RESTING = 0.05  # more gain for an object on the floor, where the depth cannot tell two poses apart


class Shape(NamedTuple):
    """What the score reads of a class."""

    mesh: Mesh
    field: Field
    sphere: Sphere
    area: float

    @classmethod
    def of(cls, model: ObjectModel) -> "Shape":
        return cls(model.mesh, model.field, model.sphere, model.area)


class Terms(NamedTuple):
    """What the score of one class in one mask depends on, besides the pose."""

    mask: int
    tolerance: float
    weight: float  # of the gains; the next three change it
    edges: float
    resting: float
    copy: float
    seam: float
    cost: float  # of any such object
    instance: float  # the area of its instance mask
    region: Pose  # in the camera frame
    half_sides: Vector  # of the region


class Scorer:
    """Turns poses of one frame into candidates."""

    def __init__(self, seen: Observation, library: Library, bin_: Bin = Bin()) -> None:  # noqa: B008
        camera_from_table = invert(seen.table_from_camera)
        self.seen, self.bin, self.common = seen, bin_, bin_.classes
        built_in = Library.load()  # whoever adds objects of their own expects to see those
        own = [model for model in library if model.name not in built_in]
        few = own if len(own) <= _FEW else []
        self.likely = list(dict.fromkeys(self.common + few)) or own or list(library)
        evidence, cell = Evidence.of(seen), furniture(seen, self.likely, bin_.parts)
        self.evidence = evidence._replace(foreground=evidence.foreground & ~cell)
        self.fixtures = [box.moved(camera_from_table).body for box in seen.fixtures]
        self.library, self.named = library.serving(self.fixtures), library
        self.alone = Surroundings.of(seen, self.library, self.fixtures)
        region = seen.region or Box(np.eye(4), np.full(3, np.inf))
        self._region = camera_from_table @ region.pose, region.size / 2 + _BEYOND
        self.classes = seen.coarse(seen.masks.classes).ravel()
        surfaces = seen.surfaces
        pixels = np.flatnonzero(surfaces.foreground & (surfaces.ids > 0))
        ids, inverse = np.unique(surfaces.ids.ravel()[pixels], return_inverse=True)
        areas = np.bincount(inverse, surfaces.depth.ravel()[pixels] ** 2) / surfaces.camera.fx**2
        self._instances = dict(zip(ids.tolist(), areas.tolist(), strict=True))

    @property
    def least_area(self) -> float:
        """The largest patch that noise alone is likely to make: none at all in a clean image."""
        return 40 * max(self.seen.noise - 0.0005, 0) ** 2

    def tolerance(self, model: ObjectModel) -> float:
        """How far from its surface a pixel of this object may be."""
        return min(2 * self.seen.play, _TOLERANCE * model.radius) + 2.2 * self.seen.noise

    def resolution(self, model: ObjectModel) -> float:
        """The ADD-S under which two poses are one reading."""
        finest = max(2 * self.seen.play, _FINEST)
        return min(finest, _TOLERANCE * model.radius) + 1.2 * self.seen.noise

    def label_of(self, pixels: Indices) -> int:
        return int(median_low(self.classes[pixels[:: len(pixels) // 15 + 1]].tolist()))

    def candidate(self, body: Body, mask: int, label: int, name: str = "") -> Candidate:
        """`mask` and `label` are those of the pixels that it is meant to explain."""
        model, pose = body
        terms = self.terms(model, mask, label)
        image, score = scored(self.evidence, Shape.of(model), pose, terms, *self.alone)
        is_named = label == self.library.index(model)
        return Candidate(body, mask, image, score * (_FOLLOWED if name else 1), is_named, name)

    def terms(self, model: ObjectModel, mask: int, label: int) -> Terms:
        is_named, is_common = label == self.library.index(model), model in self.common
        in_bin = bool(self.common)
        is_open = label == ANY_CLASS or (label == NO_MASK and not self._instances)
        doubt = _OVERRULED * (not is_open) + _UNLIKELY[in_bin] * (model not in self.likely)
        return Terms(
            mask,
            self.tolerance(model),
            1.0 if is_named else 1.0 - doubt,
            _EDGES if mask or is_common else _UNEXPECTED_EDGES,
            0.0 if self.seen.floor.leeway else _RESTING,
            _COPY if in_bin and mask <= 0 else 0.0,
            _SEAM if self.bin.is_packed else 0.0,
            self.least_area + _UNNAMED * (not (is_named or is_common)) * model.area,
            self._instances.get(mask, 0.0),
            *self._region,
        )


@kernel
def scored(
    evidence: Evidence,
    shape: Shape,
    pose: Pose,
    terms: Terms,
    sight: Sight,
    neighbours: Neighbours,
    fields: Sequence[Field],
) -> tuple[Rendered, float]:
    mesh, field, sphere, area = shape
    image = rendered(evidence, mesh, sphere, pose, terms.mask, terms.tolerance)
    misplaced, lowest = intrusion(field, sphere, pose, sight, neighbours, fields)
    misplaced += _outside(field, pose, terms.region, terms.half_sides)
    weight = terms.weight - terms.edges * (1 - image.edges)
    weight += terms.resting * (abs(lowest) < 2 * sight.tolerance)
    weight -= terms.copy * np.exp(-image.area / (_GLIMPSE * area))  # or scraps replace whole parts
    score = weight * image.gains.sum() - _UNKNOWN * image.area - image.penalty - terms.cost
    # Or one wide face would do as well as two with a seam between them.
    score += terms.seam * image.outline * (image.edges - _PRINT)
    return image, score - OVERLAP * misplaced * area - _SPLIT * max(terms.instance - image.area, 0)


@inline_kernel
def _outside(field: Field, pose: Pose, region: Pose, half: Vector) -> float:
    """The share of the surface that is outside the region."""
    between, count, outside = relative(region, pose), min(32, len(field.surface)), 0
    for index in range(count):
        x, y, z = carry(between, point_at(field.surface, index, 0))
        outside += max(abs(x) - half[0], abs(y) - half[1], abs(z) - half[2]) > 0
    return outside / count
