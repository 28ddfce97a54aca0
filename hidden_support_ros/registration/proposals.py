"""Candidate poses for a region of the image, from many cheap starts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices, Mask, Poses, Vector
from hidden_support_ros.geometry.icp import Target, align
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.climbing import DRAWS, climb
from hidden_support_ros.registration.conflicts import Outline, Surroundings
from hidden_support_ros.registration.funnel import (
    Stage,
    Survivors,
    funnel,
    paired_starts,
    spun_starts,
)
from hidden_support_ros.registration.likelihood import rendered
from hidden_support_ros.registration.pool import Candidate
from hidden_support_ros.registration.scoring import Scorer, Shape
from hidden_support_ros.registration.tiling import tiles

_ANCHORS = 12
_POINTS = 400
_CLAIMED = np.iinfo(np.int32).min  # as the id of a mask
_USUAL_RADIUS = 0.05  # metres: for a smaller object, ICP reaches less far

_KEPT, _KEPT_TO_CLIMB = 4, 12  # distinct poses from one search
_CLIMBS = ((6, 12), (3, 40))  # how many of the best climb on, and by how many steps
_CROWD = 0.6  # the power of the number of classes by which the starts grow


class Seed(NamedTuple):
    """Pixels that are likely of one object."""

    pixels: Indices  # in random order
    mask: int
    label: int
    models: Sequence[ObjectModel]  # that it may be
    effort: float  # times the configured starts
    is_part: bool = False  # of a region that holds several objects
    is_flush: bool = False  # it is too large for one object


class Proposer:
    """Searches among the objects that are settled, and the pixels that those leave."""

    def __init__(self, scorer: Scorer, settled: Sequence[Candidate], starts: int) -> None:
        self._scorer, self._surfaces, self._starts = scorer, scorer.seen.surfaces, starts
        bodies = scorer.fixtures + [each.body for each in settled]
        self._around = Surroundings.of(scorer.seen, scorer.library, bodies)
        self._ids = self._surfaces.ids.copy()
        for each in settled:
            self._ids.flat[each.image.pixels] = _CLAIMED
        self._evidence = scorer.evidence._replace(ids=self._ids)
        self._free: Mask = self._surfaces.foreground & (self._ids != _CLAIMED)

    def around(self, seed: Seed, rng: np.random.Generator) -> list[Candidate]:
        return self._scored(self._searched(seed, _KEPT, rng), seed)

    def reposed(self, body: Body, seed: Seed, rng: np.random.Generator) -> list[Candidate]:
        """A closer look: more poses are kept, and the best of them climb the score."""
        bodies = [Body(body.model, body.pose.copy())]
        bodies += self._bodies(self._searched(seed, _KEPT_TO_CLIMB, rng))
        for count, steps in ((len(bodies), 0), *_CLIMBS):
            scores = [
                self._climb(each, seed.mask, seed.label, steps, rng) for each in bodies[:count]
            ]
            bodies[:count] = [bodies[index] for index in np.argsort(scores)[::-1]]
        return [self._scorer.candidate(each, seed.mask, seed.label) for each in bodies[:5]]

    def tiled(self, seed: Seed, rng: np.random.Generator) -> list[Candidate]:
        """Each tile is drawn onto the pixels beneath it, which tilts it but does not slide it."""
        scorer, found = self._scorer, []
        tolerance = max(map(scorer.tolerance, seed.models))
        for body in tiles(self._surfaces, scorer.evidence, seed.pixels, seed.models, tolerance):
            model, pose = body
            pixels = rendered(
                scorer.evidence, model.mesh, model.sphere, pose, seed.mask, 1.5 * tolerance
            ).pixels
            if len(pixels):
                align(
                    model.field,
                    pose,
                    self.target(rng.choice(pixels, 64)),
                    1.5 * tolerance,
                    tolerance,
                    3,
                )
                found.append(scorer.candidate(body, seed.mask, seed.label))
        return found

    def climbed(self, candidate: Candidate, rng: np.random.Generator) -> list[Candidate]:
        """One of an earlier search, drawn onto its pixels by this one's finer score."""
        (model, pose), pixels = candidate.body, candidate.image.pixels
        body, reach = Body(model, pose.copy()), self._scorer.tolerance(model)
        align(model.field, body.pose, self.target(rng.choice(pixels, 100)), 2 * reach, reach, 3)
        if not candidate.id:  # what is followed keeps its pose
            self._climb(body, candidate.mask, self._scorer.label_of(pixels), _CLIMBS[0][1], rng)
        return [self.rescored(candidate, body)]

    def rescored(self, candidate: Candidate, body: Body) -> Candidate:
        """Another pose for about the same pixels."""
        label = self._scorer.label_of(candidate.image.pixels)
        return self._scorer.candidate(body, candidate.mask, label, candidate.id)

    def in_rows(self, rows: Iterable[tuple[Candidate, Vector]]) -> Iterator[Candidate]:
        """Copies that carry each row of packed parts on, for as long as they fit."""
        for first, step in rows:
            each, shift = replace(first, id=""), make_pose(translation=step)
            while (
                each := self.rescored(each, each.body.moved(shift))
            ).score > 0 and each.image.area:
                yield each

    def turned(self, candidate: Candidate, seed: Seed, rng: np.random.Generator) -> list[Candidate]:
        """The object spun in place to take in the seed too: a mug's handle is no second mug."""
        model = candidate.body.model
        pixels = rng.permutation(np.concatenate([candidate.image.pixels, seed.pixels]))
        starts, reach = spun_starts(candidate.body), self._scorer.tolerance(model)
        stages = (
            Stage(len(starts), 4, 48, 32, 3 * reach, reach),
            Stage(10, 6, 300, 128, 2 * reach, reach),
            Stage(3, 0, 400, 128, reach, reach),
        )
        return self._refined(model, starts, pixels, stages, seed)

    def polished(self, body: Body, seed: Seed, name: str = "") -> list[Candidate]:
        """A pose that is about right, drawn onto the seed."""
        reach = self._scorer.tolerance(body.model)
        stages = [Stage(1, 6, _POINTS, 200, 2 * reach, reach)]
        return self._refined(body.model, body.pose[None], seed.pixels, stages, seed, name)

    def target(self, pixels: Indices) -> Target:
        points = self._surfaces.at(pixels[:_POINTS])
        return Target(points, self._surfaces.area(pixels), seen_from_origin=True)

    def _climb(
        self, body: Body, mask: int, label: int, steps: int, rng: np.random.Generator
    ) -> float:
        terms, draws = (
            self._scorer.terms(body.model, mask, label),
            rng.random((steps, DRAWS)),
        )
        return climb(self._evidence, Shape.of(body.model), body.pose, terms, draws, *self._around)

    def _searched(self, seed: Seed, kept: int, rng: np.random.Generator) -> Survivors:
        """Starts come from the seed, but all free pixels near it count: a face may be split."""
        scorer, library = self._scorer, self._scorer.library
        # Classes compete in one funnel, so each further one costs less than the last.
        starts = max(round(self._starts * seed.effort * len(seed.models) ** _CROWD), 50)
        anchors = self._surfaces.oriented(seed.pixels[: round(_ANCHORS * max(seed.effort, 0.5))])
        each = -(-starts // len(seed.models))
        poses = np.concatenate([paired_starts(model, anchors, each, rng) for model in seed.models])
        classes = np.repeat([library.index(model) for model in seed.models], each)
        largest = max(seed.models, key=lambda model: model.radius)
        reach, far = scorer.tolerance(largest), 0.015 * min(largest.radius / _USUAL_RADIUS, 1)
        far = max(far, reach)
        rough = (
            Stage(len(poses), 0, 16, 0, far, far),
            Stage(starts // 5, 2, 16, 0, 1.3 * far, 0.8 * far),
            Stage(starts // 8, 0, 24, 24, 0.7 * far, 0.7 * far),
        )
        kept += int(np.log2(len(seed.models)))
        fine = (
            Stage(max(starts // 50, kept + 1), 7, 64, 48, far, reach),
            Stage(kept, 9, 160, 128, 2 * reach, reach, distinct=reach / 2),
        )
        outline = self._outline(seed.mask)
        found = funnel(
            library, classes, poses, self.target(seed.pixels), scorer.alone, rough, outline
        )
        # With no label, what is near is mostly other objects, which would favour large classes.
        pixels = self._nearby(seed, largest, rng) if len(seed.models) == 1 else seed.pixels
        return funnel(library, *found[:2], self.target(pixels), self._around, fine, outline)

    def _refined(
        self,
        model: ObjectModel,
        poses: Poses,
        pixels: Indices,
        stages: Sequence[Stage],
        seed: Seed,
        name: str = "",
    ) -> list[Candidate]:
        scorer, surfaces = self._scorer, self._surfaces
        outline = Outline(surfaces.camera, surfaces.depth, surfaces.ids, seed.mask)
        found = funnel(
            scorer.library, model, poses, self.target(pixels), scorer.alone, stages, outline
        )
        return self._scored(found, seed, name)

    def _scored(self, found: Survivors, seed: Seed, name: str = "") -> list[Candidate]:
        bodies = self._bodies(found)
        return [self._scorer.candidate(each, seed.mask, seed.label, name) for each in bodies]

    def _bodies(self, found: Survivors) -> list[Body]:
        library = self._scorer.library
        models = [library[library.names[index]] for index in found.classes.tolist()]
        return list(map(Body, models, found.poses))

    def _outline(self, mask: int) -> Outline:
        return Outline(self._surfaces.camera, self._surfaces.depth, self._ids, mask)

    def _nearby(self, seed: Seed, model: ObjectModel, rng: np.random.Generator) -> Indices:
        pixels = np.flatnonzero(self._free & (self._ids == seed.mask))
        offsets = self._surfaces.at(pixels) - self._surfaces.at(seed.pixels[:32]).mean(axis=0)
        near = pixels[np.einsum("ij,ij->i", offsets, offsets) < (2 * model.radius) ** 2]
        return rng.permutation(near) if len(near) else seed.pixels
