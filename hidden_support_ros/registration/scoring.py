"""A pose's score: its likelihood, less the priors on its class, its place and its mask."""

from statistics import median_low

import numpy as np

from hidden_support_ros._util.arrays import Indices
from hidden_support_ros.cell.masks import ANY_CLASS, NO_MASK
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.conflicts import Surroundings, intrusion
from hidden_support_ros.registration.evidence import Evidence
from hidden_support_ros.registration.likelihood import rendered
from hidden_support_ros.registration.pool import OVERLAP, Candidate

_NAMED_EDGES, _UNNAMED_EDGES = 1.0, 1.5  # how much of the gain hangs on the outline
_UNKNOWN = 0.2  # the gain of a pixel that is left to an object of unknown shape
_TOLERANCE = 0.07  # of the radius, for a small object
_OVERRULED = 0.5  # the share of its gain that an object loses if it contradicts the masks
_UNNAMED = 0.01  # of its surface: what an object must explain if no label names it
_SPLIT = 0.15  # the cost of the part of its instance's mask that an object leaves unexplained
_FOLLOWED = 1.1  # times its score, for an object that is where it was
_RESTING = 0.05  # more gain for an object on the floor, where the depth cannot tell two poses apart


class Scorer:
    """Turns poses of one frame into candidates."""

    def __init__(self, seen: Observation, library: Library) -> None:
        camera_from_table = invert(seen.table_from_camera)
        self.seen, self.evidence = seen, Evidence.of(seen)
        self.fixtures = [box.moved(camera_from_table).body for box in seen.fixtures]
        self.library, self.named = library.serving(self.fixtures), library
        self.alone = Surroundings.of(seen, self.library, self.fixtures)
        self._region = seen.region and seen.region.moved(camera_from_table)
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
        return min(0.004, _TOLERANCE * model.radius) + 2.2 * self.seen.noise

    def label_of(self, pixels: Indices) -> int:
        return int(median_low(self.classes[pixels[:: len(pixels) // 15 + 1]].tolist()))

    def candidate(self, body: Body, mask: int, label: int, name: str = "") -> Candidate:
        """`mask` and `label` are those of the pixels that it is meant to explain."""
        model, pose = body
        image = rendered(self.evidence, model.mesh, model.sphere, pose, mask, self.tolerance(model))
        is_named = label == self.library.index(model)
        weight = 1 - (_NAMED_EDGES if mask else _UNNAMED_EDGES) * (1 - image.edges)
        if not (is_named or label == ANY_CLASS or (label == NO_MASK and not self._instances)):
            weight -= _OVERRULED
        misplaced, lowest = intrusion(model.field, model.sphere, pose, *self.alone)
        if self._region:
            inside = self._region.contains(transform(pose, model.field.surface[:32, :3]), 0.005)
            misplaced += 1 - inside.mean()
        if not self.seen.floor.leeway and abs(lowest) < 2 * self.seen.tolerance:
            weight += _RESTING
        score = weight * float(image.gains.sum()) - _UNKNOWN * image.area
        score -= image.penalty + self.least_area
        score -= (OVERLAP * misplaced + _UNNAMED * (not is_named)) * model.area
        score -= _SPLIT * max(self._instances.get(mask, 0) - image.area, 0)
        return Candidate(body, mask, image, score * (_FOLLOWED if name else 1), is_named, name)
