"""Which pixels to propose poses for next, and of which classes."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np
from scipy import ndimage

from hidden_support_ros._util.arrays import Indices, Mask, Vector
from hidden_support_ros.cell.masks import ANY_CLASS, NO_MASK
from hidden_support_ros.cell.surfaces import SMOOTH
from hidden_support_ros.geometry.field import within
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.likelihood import window_around
from hidden_support_ros.registration.pool import Candidate
from hidden_support_ros.registration.proposals import Seed
from hidden_support_ros.registration.scoring import Scorer

_BATCH = 0.25  # of the largest region: smaller ones wait until their neighbours are in place
_PLENTY = 0.1  # the share of an object's surface from which its pose is soon found
_LEAST = 0.008  # the same, below which pixels with no label cannot tell its class
_SCRAP = 0.002  # the same, below which they are no second object in one mask
_CUT = 0.25  # of its width: how much of a wall lies along the border of the image
_FRINGE = 1.5  # tolerances from an object, within which a pixel is that object's error


class Seeds:
    """Each pixel is tried until a search from it finds nothing."""

    def __init__(self, scorer: Scorer, rng: np.random.Generator) -> None:
        seen, classes = scorer.seen, scorer.classes.reshape(scorer.seen.surfaces.ids.shape)
        self._scorer, self._surfaces, self._rng = scorer, seen.surfaces, rng
        self._models = list(scorer.named)
        self._likely = scorer.likely
        is_open = (classes == ANY_CLASS) | ((classes == NO_MASK) & (not seen.masks.is_complete))
        # A mask on the floor is a spill, unless its object could be that thin.
        thin = np.array([_thickness(model) < 2 * seen.tolerance for model in self._models])
        on_floor = np.append(thin, [False, thin.any(), False])[classes]
        self.left: Mask = (
            scorer.evidence.foreground & (is_open | (classes >= 0)) & (seen.raised | on_floor)
        )
        pixels = np.flatnonzero(self.left)
        points = self._surfaces.at(pixels)
        self.left.flat[pixels] = seen.is_sought(points, self._surfaces.ids.ravel()[pixels] != 0)
        self._pixels = np.flatnonzero(self.left)
        self._points = self._surfaces.at(self._pixels)
        self._tiled, self._has_masks = np.zeros_like(self.left), self._surfaces.ids.any()
        self._split = np.zeros_like(self.left)
        self._near: dict[Candidate, Indices] = {}

    def batch(self, chosen: Sequence[Candidate]) -> list[Seed]:
        """The largest regions that are left, except those that a larger one's object may cover."""
        left = self.left.copy()
        for each in chosen:
            left.flat[self.near(each)] = False
        seeds: list[Seed] = []
        taken: list[tuple[int, Vector, float]] = []
        largest = 0
        for region in self._surfaces.regions(left):
            if len(region) < _BATCH * largest:
                break
            if self._is_scrap(region, chosen) or not (found := list(self._seeds(region))):
                self.give_up(region)
                continue
            largest = largest or len(region)
            for seed in found:
                middle = self._surfaces.at(seed.pixels[:16]).mean(axis=0)
                radius = median(model.radius for model in seed.models)
                if (
                    len(found) > 1
                    or seed.is_flush
                    or all(m != seed.mask or np.linalg.norm(middle - p) > r for m, p, r in taken)
                ):
                    seeds.append(seed)
                    taken.append((seed.mask, middle, 1.5 * radius))
        return seeds

    def labelled(self, count: int) -> list[Seed]:
        """Of the largest regions that have a class, and none of them flush."""
        self._tiled[:] = True
        left = self.left & (self._scorer.classes.reshape(self.left.shape) >= 0)
        return [
            seed for region in self._surfaces.regions(left)[:count] for seed in self._seeds(region)
        ]

    def fail(self, seed: Seed) -> None:
        """What has no mask and is no one object may yet be several smaller ones that touch."""
        if seed.mask or seed.is_part or self._split.ravel()[seed.pixels].mean() > 0.5:
            self.give_up(seed.pixels)
        self._split.flat[seed.pixels] = True

    def give_up(self, pixels: Indices) -> None:
        self.left.flat[pixels] = False

    def near(self, candidate: Candidate) -> Indices:
        """The pixels that it explains, or that are too near it to be another object."""
        if candidate not in self._near:
            close = self.within(
                candidate.body, _FRINGE * self._scorer.tolerance(candidate.body.model)
            )
            close = np.append(close, candidate.image.pixels)
            self._near[candidate] = np.append(close, self._behind(candidate, close))
        return self._near[candidate]

    def _behind(self, candidate: Candidate, close: Indices) -> Indices:
        """The other pixels of its mask in its outline that read beyond it: blended edges."""
        surfaces, (model, pose) = self._surfaces, candidate.body
        window, top, left = window_around(surfaces.camera, model.sphere, pose)
        part, others = (
            np.s_[top : top + window.height, left : left + window.width],
            self.left.copy(),
        )
        others.flat[close] = False
        behind = others[part] & (surfaces.ids[part] == candidate.mask)
        if behind.any():
            depth = render(window, [(model.coarse_mesh, pose)]).depth
            behind &= surfaces.depth[part] > ndimage.minimum_filter(depth, 3)
        rows, columns = np.nonzero(behind)
        return (top + rows) * surfaces.camera.width + left + columns

    def within(self, body: Body, reach: float) -> Indices:
        return self._pixels[within(body.model.field, body.pose, self._points, reach)]

    def on(self, body: Body) -> Indices:
        """The pixels near a body that have the commonest mask among them."""
        pixels = self.within(body, 2 * self._scorer.tolerance(body.model))
        labels = self._scorer.classes[pixels]
        pixels = pixels[(labels < 0) | (labels == self._scorer.library.index(body.model))]
        masks = self._surfaces.ids.ravel()[pixels]
        ids, counts = np.unique(masks, return_counts=True)
        return pixels[masks == ids[counts.argmax()]] if len(ids) else pixels

    def seed(self, pixels: Indices, models: Sequence[ObjectModel], effort: float) -> Seed:
        mask = int(self._surfaces.ids.flat[pixels[0]])
        return Seed(
            self._rng.permutation(pixels), mask, self._scorer.label_of(pixels), models, effort
        )

    def classes_for(self, pixels: Indices, among: Sequence[ObjectModel] = ()) -> list[ObjectModel]:
        """Those that so much of could tell apart, and that are large enough if any is."""
        area, points = (
            self._surfaces.area(pixels),
            self._surfaces.at(pixels[:: len(pixels) // 100 + 1]),
        )
        least = _SCRAP if self._scorer.common else _LEAST
        models = [model for model in among or self._models if area > least * model.area]
        span = np.ptp(points, axis=0).max()
        large = [model for model in models if 2 * model.radius > span and area < model.area / 2]
        return large or models

    def _seeds(self, region: Indices) -> Iterator[Seed]:
        area, label = self._surfaces.area(region), self._scorer.label_of(region)
        models = [self._models[label]] if label >= 0 else self.classes_for(region, self._likely)
        if area <= self._scorer.least_area or not models:
            return
        if self._split.ravel()[region].mean() > 0.5:
            models = [m for m in self._likely if not self._is_one_object(region, [m])]
            if not models:
                return
        elif self._is_one_object(region, models):
            is_plenty = label >= 0 and area > _PLENTY * models[0].area
            yield self.seed(region, models, 1 / 3 if is_plenty else 1)
            return
        mask = self._surfaces.ids.flat[region[0]]
        # A segmenter misses an object but not a whole layer, and what leaves the image is a wall.
        if mask == 0 and (self._has_masks or self._is_background(region)):
            return
        if mask <= 0 and self._tiled.ravel()[region].mean() < 0.5:
            self._tiled.flat[region] = True
            yield self.seed(region, models, 0)._replace(is_flush=True)
            yield from self._faces(region, models)
            is_narrow = label >= 0 or len(self._likely) < len(self._models)
            if is_narrow and self._is_one_object(region, others := self.classes_for(region)):
                yield self.seed(region, others, 1)
            return
        # Objects that are flush make one region, and only its corners fix where one of them ends.
        points = self._surfaces.at(region)
        corner = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()]
        gaps = np.linalg.norm(points - corner, axis=1)
        for radius in sorted({round(model.radius, 2) for model in models})[:: len(models) // 3 + 1]:
            own = [model for model in models if model.radius >= radius - 0.005]
            yield self.seed(region[gaps <= 1.3 * radius], own, 1)._replace(is_part=True)

    def _is_scrap(self, region: Indices, chosen: Sequence[Candidate]) -> bool:
        """A few pixels by an object of their own mask are the sensor's error, and no twin of it."""
        area, mask = self._surfaces.area(region), self._surfaces.ids.flat[region[0]]
        return any(
            np.linalg.norm(each.body.centre - self._surfaces.at(region[:1]))
            < 1.5 * each.body.model.radius
            for each in chosen
            if each.mask == mask and area < _SCRAP * each.body.model.area
        )

    def _faces(self, region: Indices, models: Sequence[ObjectModel]) -> Iterator[Seed]:
        """Objects that only touch part at the creases of their region, convex ones too."""
        smooth = np.zeros_like(self.left)
        smooth.flat[region] = self._surfaces.bends.ravel()[region] == SMOOTH
        for face in self._surfaces.regions(smooth, 12):
            own = [m for m in models if self._surfaces.area(face) > 2 * _LEAST * m.area]
            if self._is_one_object(face, own):
                yield self.seed(face, own, 1)._replace(is_part=True)

    def _is_background(self, region: Indices) -> bool:
        return not self._scorer.seen.region and self._surfaces.border_share(region) > _CUT

    def _is_one_object(self, region: Indices, models: Sequence[ObjectModel]) -> bool:
        area, sample = (
            self._surfaces.area(region),
            self._surfaces.at(region[:: len(region) // 200 + 1]),
        )
        span = np.ptp(sample, axis=0).max()
        return any(area < 0.45 * model.area and span < 2 * model.radius for model in models)


def _thickness(model: ObjectModel) -> float:
    return float(2 * (model.resting_poses[0] @ np.append(model.centre, 1))[2])
