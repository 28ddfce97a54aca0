"""Every candidate of a frame, what each pair of them costs, and the present choice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    Bools,
    Flags,
    Indices,
    Points,
    Pose,
    Poses,
    Sphere,
    Values,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import Field, apply, apply_inverse, dot, probe, surface_gap
from hidden_support_ros.objects.library import Library, Shapes
from hidden_support_ros.objects.model import Body
from hidden_support_ros.objects.orientations import look_alikes
from hidden_support_ros.registration.choice import Couplings, choose
from hidden_support_ros.registration.conflicts import add_overlap
from hidden_support_ros.registration.likelihood import Rendered

OVERLAP = 0.5  # the cost of a square metre of surface inside another object
GOOD = 0.8  # the quality of a fit that nothing much speaks against
_OUTLINED = 0.75  # the mean edge strength around such a fit
_TELLING = 0.1  # the share of an object's surface that fixes its pose
_SHARED = 1.5  # the cost of a pixel that two objects explain: once, and more as they must overlap
_PACKED = 0.2  # of the lesser gain: the reward for two copies that lie face to face
_GAP, _ASKEW, _SLID = 0.005, 0.003, 0.15  # where that ends: metres, metres of ADD-S, and radii
_EXCLUDED = 3  # times their scores, which outweighs all such rewards
_SAMPLES = 96
_TURNS = 12  # of a round object's symmetries, which a scan has only roughly


@dataclass(frozen=True, eq=False)
class Candidate:
    """One reading of some pixels."""

    body: Body  # in the camera frame
    mask: int  # the id of the mask that it shows in
    image: Rendered
    score: float  # in square metres
    is_named: bool  # whether its mask has the label of its class
    id: str = ""  # if it was followed from an earlier frame

    @property
    def quality(self) -> float:
        """1 where every pixel agrees exactly and none speaks against it."""
        return float(self.image.gains.sum() - self.image.penalty) / max(self.image.area, 1e-12)

    @property
    def is_sound(self) -> bool:
        """Enough of the object shows to fix its pose, and its pixels agree."""
        return self.image.area > _TELLING * self.body.model.area and self.quality > GOOD

    @property
    def is_certain(self) -> bool:
        """Little speaks against it either, and it ends at edges."""
        image = self.image
        return self.is_sound and image.penalty < 0.05 * image.area and image.edges > _OUTLINED

    def __str__(self) -> str:
        return (
            f"{self.body.model.name} at {self.body.centre.round(3)} from the camera: it explains "
            f"{1e4 * self.image.area:.1f} cm², {1e4 * self.image.penalty:.1f} speak against it, "
            f"and it scores {1e4 * self.score:.1f}"
        )


class _Images(NamedTuple):
    """The pixels and gains of all candidates, end to end."""

    totals: Values
    starts: Indices
    pixels: Indices
    gains: Values


class Pool:
    """Candidates are only ever added. The choice among them is mended after each batch."""

    def __init__(self, library: Library, slack: float) -> None:
        """Overlaps up to `slack` metres deep cost nothing."""
        self._library, self._slack = library, slack
        self.candidates: list[Candidate] = []
        self.scores, self.is_chosen = np.zeros(0), np.zeros(0, bool)
        self.couplings = np.zeros((0, 0))
        self._classes, self._poses = np.zeros(0, np.int64), np.zeros((0, 4, 4))
        self._pixels, self._gains = np.zeros(0, np.int32), np.zeros(0, np.float32)
        self._starts = np.zeros(1, np.int64)
        self._value = 0.0

    @property
    def chosen(self) -> list[Candidate]:
        return [self.candidates[index] for index in np.flatnonzero(self.is_chosen)]

    @property
    def packed(self) -> Bools:
        """Which pairs of the chosen lie face to face."""
        return np.asarray(self.couplings[np.ix_(self.is_chosen, self.is_chosen)] < 0)

    def add(self, found: Iterable[Candidate]) -> None:
        if not (new := [each for each in found if each.score > 0 and len(each.image.pixels)]):
            return
        old, count = len(self.candidates), len(self.candidates) + len(new)
        self.candidates += new
        self.scores = np.append(self.scores, [each.score for each in new])
        self.is_chosen = np.append(self.is_chosen, np.zeros(len(new), bool))
        self._classes = np.append(self._classes, [self._library.index(c.body.model) for c in new])
        self._poses = np.concatenate([self._poses, [each.body.pose for each in new]])
        sizes = np.cumsum([len(each.image.pixels) for each in new])
        self._starts = np.append(self._starts, self._starts[-1] + sizes)
        self._pixels = np.concatenate([self._pixels, *(each.image.pixels for each in new)])
        self._gains = np.concatenate([self._gains, *(each.image.gains for each in new)])
        couplings = np.zeros((count, count))
        couplings[:old, :old] = self.couplings
        totals = np.add.reduceat(self._gains, self._starts[:-1]).astype(float)
        images = _Images(totals, self._starts, self._pixels, self._gains)
        shapes, fields = self._library.shapes, self._library.fields
        _couple(
            couplings,
            old,
            self.scores,
            images,
            self._classes,
            self._poses,
            shapes,
            fields,
            self._slack,
        )
        self.couplings = couplings
        allowed = np.ones(count, bool)
        self.is_chosen, self._value = choose(self.scores, couplings, self.is_chosen, allowed)

    def alike(self, index: int, tolerance: float) -> Flags:
        """The candidates that are the same reading as this one, to within an ADD-S."""
        field = self.candidates[index].body.model.field
        return _alike(field, self._classes, self._poses, index, tolerance)

    def rivals(self, index: int, tolerance: float) -> list[Pose]:
        """The other poses of the same reading: those that were found, and its symmetries."""
        model, pose = self.candidates[index].body
        found = self.alike(index, tolerance) & ~self.is_chosen
        return [*self._poses[found], *pose @ look_alikes(model)[1:_TURNS]]

    def claimed(self, size: int) -> Flags:
        """Which of an image's pixels the chosen candidates explain."""
        claimed = np.zeros(size, bool)
        claimed[self._pixels[np.repeat(self.is_chosen, np.diff(self._starts))]] = True
        return claimed

    def margin(self, index: int, tolerance: float) -> float:
        """What the choice would lose without this reading."""
        allowed = ~self.alike(index, tolerance)
        near = np.flatnonzero(self.is_chosen | (allowed & (self.couplings[index] != 0)))
        couplings = self.couplings[np.ix_(near, near)]
        return (
            self._value
            - choose(self.scores[near], couplings, self.is_chosen[near], allowed[near])[1]
        )


@kernel
def _alike(field: Field, classes: Indices, poses: Poses, index: int, tolerance: float) -> Flags:
    alike = classes == classes[index]
    for other in np.flatnonzero(alike):
        alike[other] = surface_gap(field, poses[index], poses[other], tolerance) < tolerance
    return alike


@kernel
def _couple(
    couplings: Couplings,
    first: int,
    scores: Values,
    images: _Images,
    classes: Indices,
    poses: Poses,
    shapes: Shapes,
    fields: Sequence[Field],
    slack: float,
) -> None:
    """Fill the rows and columns from `first` on."""
    (totals, starts, pixels, gains), spheres, areas = images, shapes.spheres, shapes.areas
    centres, system = np.empty((len(poses), 3)), np.zeros((6, 7))
    for i in range(len(poses)):
        x, y, z, _ = spheres[classes[i]]
        centres[i] = apply(poses[i], x, y, z)
    image = np.zeros(pixels.max() + 1, np.float32)
    for i in range(first, len(poses)):
        own, field = pixels[starts[i] : starts[i + 1]], fields[classes[i]]
        image[own] = gains[starts[i] : starts[i + 1]]
        for j in range(i):
            if _distance(centres, i, j) > spheres[classes[i], 3] + spheres[classes[j], 3]:
                continue
            cost, lesser = 0.0, min(totals[i], totals[j])
            for entry in range(starts[j], starts[j + 1]):
                cost += min(image[pixels[entry]], gains[entry])
            # Two readings of the same pixels exclude each other, whatever else they would earn.
            if cost > lesser / 2:
                cost = _EXCLUDED * (scores[i] + scores[j])
            else:
                cost *= _SHARED
                other = fields[classes[j]]
                count = add_overlap(system, field, poses[i], other, poses[j], _SAMPLES, slack, 0.0)
                cost += OVERLAP * count / _SAMPLES * min(areas[classes[i]], areas[classes[j]])
                if classes[i] == classes[j]:
                    packing = _packing(field, spheres[classes[i]], poses[i], poses[j])
                    cost -= _PACKED * lesser * packing
            couplings[i, j] = couplings[j, i] = cost
        image[own] = 0


@kernel
def _packing(field: Field, sphere: Sphere, first: Pose, second: Pose) -> float:
    """From 0 to 1: how nearly two copies are turned alike, and lie face to face."""
    x, y, z, radius = sphere
    a, b = apply(first, x, y, z), apply(second, x, y, z)
    u, v, w = apply_inverse(first, (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2)
    gap, nx, ny, nz = probe(field, u, v, w)
    way = (u - x, v - y, w - z)
    aside = dot(way, way) - dot(way, (nx, ny, nz)) ** 2
    misfit = (gap / _GAP) ** 2 + aside / (_SLID * radius) ** 2
    if misfit >= 1:
        return 0.0
    onto = second.copy()
    for axis in range(3):
        onto[axis, 3] += a[axis] - b[axis]
    return float(max(1 - misfit - (surface_gap(field, first, onto, _ASKEW) / _ASKEW) ** 2, 0.0))


@inline_kernel
def _distance(points: Points, i: int, j: int) -> float:
    x, y, z = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1], points[i, 2] - points[j, 2]
    return float(np.sqrt(x * x + y * y + z * z))
