"""Poses of the visible objects: propose for what is unexplained, choose jointly, and repeat."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Flags
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.estimate import Estimate, Fit
from hidden_support_ros.objects.library import Library
from hidden_support_ros.registration.bins import Bin
from hidden_support_ros.registration.confidence import cues_of, shipped_calibration
from hidden_support_ros.registration.polish import best_fit, fine_target
from hidden_support_ros.registration.pool import GOOD, Candidate, Pool
from hidden_support_ros.registration.proposals import Proposer, Seed
from hidden_support_ros.registration.rows import open_rows
from hidden_support_ros.registration.scale import best_scale
from hidden_support_ros.registration.scoring import Scorer
from hidden_support_ros.registration.seeds import Seeds

_log = logging.getLogger(__name__)
_Search = Callable[[np.random.Generator], list[Candidate]]

_TELLING = 1e-3  # m^2: a region whose shape can refute its label
_EXISTS = 0.5  # the probability that an object with no label needs, or its pixels go to a box
_FLAT = 0.9  # the length of the mean normal of what is all one face
_PASSES = 2
_MAX_ROUNDS = 120


def fit_visible(
    seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
) -> list[Estimate]:
    """At the frame's own scale, and with nothing known of earlier frames."""
    return Registration(seen, library, config, rng).finish()


class Registration:
    """The search for one frame's visible objects, around one pool of candidates."""

    def __init__(
        self, seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
    ) -> None:
        self._config, self._rng = config, rng
        self._start(seen, library, Bin())

    def scale(self, frame: Frame) -> float:
        """By the first objects found, so that little is lost if the search must start again."""
        self.explain(rounds=1)
        return best_scale(frame, self.scorer.named, self.pool.chosen, self.scorer, self._seeds)

    def finish(self) -> list[Estimate]:
        self.search()
        return self.estimates()

    def search(self) -> None:
        self.explain()
        self.specialise()
        before: list[Candidate] = []
        for _ in range(_PASSES):
            if self.scorer.bin.is_packed:
                self.pool.add(self._proposer([]).in_rows(open_rows(self.pool)))
            now = self.pool.chosen
            self.reconsider(np.array([each not in before for each in now], bool))
            self.explain()
            before = now

    def specialise(self) -> None:
        """In a bin of identical parts, start again from the fits and with what they tell."""
        seen, chosen, earlier = self._seen, self.pool.chosen, self.pool.candidates
        if all(each.id for each in chosen) or not (bin_ := Bin.of(self.pool, seen)).parts:
            return
        self._start(replace(seen, play=bin_.play), self.scorer.named, bin_)
        proposer = self._proposer([])
        self._run([partial(proposer.climbed, each) for each in chosen])
        self.pool.add(
            proposer.rescored(each, each.body)
            for each in earlier
            if each.body.model in self.scorer.common and not each.id
        )
        self.explain()

    def follow(self, known: Sequence[Estimate]) -> None:
        """A guess that comes into view is a new object, and is not followed."""
        proposer, camera_from_table = self._proposer([]), invert(self._seen.table_from_camera)
        found = []
        for old in (old for old in known if old.kind != "unknown" and old.origin != "imagined"):
            body = old.body.moved(camera_from_table)
            if len(pixels := self._seeds.on(body)):
                found += proposer.polished(body, self._seeds.seed(pixels, [body.model], 0), old.id)
        self.pool.add(each for each in found if each.quality > GOOD / 2)

    def explain(self, rounds: int = _MAX_ROUNDS) -> None:
        """Largest first, so that objects that show little are placed among known neighbours."""
        for _ in range(rounds):
            before = self.pool.chosen
            if not (seeds := self._seeds.batch(before)):
                return
            proposer = self._proposer([each for each in before if each.is_certain])
            searches = [partial(self._search, proposer, seed) for seed in seeds]
            for seed in seeds:
                searches += [
                    partial(proposer.turned, each, seed) for each in self._beside(seed, before)
                ]
            self._run(searches)
            self._give_up_on_failures(seeds, before)
            if len(self.pool.chosen) > (limit := self._config.max_objects):
                raise InputError(f"over {limit} objects are in view; raise fit.max_objects")

    def reconsider(self, is_new: Flags) -> None:
        """Search again for each doubtful object that is new or has a new neighbour."""
        chosen, searches = self.pool.chosen, list[_Search]()
        spheres = np.reshape([each.body.sphere for each in chosen], (-1, 4))
        gaps = cdist(spheres[:, :3], spheres[:, :3]) - spheres[:, 3:] - spheres[:, 3]
        near, is_disturbed = gaps < spheres[:, 3:], (gaps < 0) @ is_new
        certain = np.array([each.is_certain for each in chosen], bool)
        scores = np.array([each.score for each in chosen])
        np.fill_diagonal(near, False)
        for index, each in enumerate(chosen):
            is_copy = each.body.model in self.scorer.common
            is_settled = certain[index] and not (is_copy and self._is_flat(each))
            if is_settled or each.id or not is_disturbed[index]:
                continue
            is_clean = each.quality > GOOD and each.image.penalty < 0.02 * each.image.area
            seed = self._seeds.seed(each.image.pixels, [each.body.model], 0.7 if is_clean else 2)
            if seed.label < 0:
                models = self._seeds.classes_for(seed.pixels, self.scorer.likely)
                seed = seed._replace(models=list(dict.fromkeys([*models, *seed.models])), effort=1)
            settled = compress(chosen, near[index] & (certain | (scores > each.score)))
            proposer = self._proposer(list(settled))
            search = partial(proposer.reposed, each.body) if is_copy else proposer.around
            searches.append(partial(search, seed))
        self._run(searches)

    def estimates(self) -> list[Estimate]:
        calibration, jobs = shipped_calibration(), []
        claimed = self.pool.claimed(self._seen.surfaces.ids.size)
        for index, cues in cues_of(self.pool, self.scorer).items():
            each = self.pool.candidates[index]
            if not (each.is_named or each.id) and calibration.exists.probability(cues) < _EXISTS:
                _log.debug("dropped %s, but it is likelier something unknown", each)
                continue
            _log.debug("accepted %s", each)
            network = calibration.named if each.is_named else calibration.unnamed
            jobs.append((index, network.probability(cues), self._rng.spawn(1)[0]))
        return parallel_map(lambda job: self._estimate(claimed, *job), jobs)

    def _start(self, seen: Observation, library: Library, bin_: Bin) -> None:
        self._seen, self.scorer = seen, Scorer(seen, library, bin_)
        # No pose is surer than about half a pixel, however fine the depth.
        self.pool = Pool(self.scorer.library, max(seen.tolerance + seen.play, 1.2 * seen.pixel) / 2)
        self._seeds = Seeds(self.scorer, self._rng)
        self._turned: set[Candidate] = set()

    def _estimate(
        self, claimed: Flags, index: int, probability: float, rng: np.random.Generator
    ) -> Estimate:
        seen, each = self._seen, self.pool.candidates[index]
        pixels, tolerance = each.image.pixels, self.scorer.tolerance(each.body.model)
        beside = self._seeds.within(each.body, 2 * tolerance)
        target = fine_target(
            seen,
            np.append(
                pixels, beside[~claimed[beside] & (seen.surfaces.ids.ravel()[beside] == each.mask)]
            ),
            each.mask,
            rng,
        )
        # What is followed must not flip from frame to frame.
        rivals = [] if each.id else self.pool.rivals(index, self.scorer.resolution(each.body.model))
        body = best_fit(self.scorer, each.body, rivals, target).moved(seen.table_from_camera)
        count, is_certain = len(pixels) * seen.stride**2, each.is_certain
        anchors = seen.surfaces.oriented(rng.permutation(pixels)[: 0 if is_certain else 48])
        is_barely_visible = count < HIDDEN_SHARE * seen.depth.size
        fit = Fit(body.pose, target, anchors, each.mask, count, is_certain, is_barely_visible)
        doubt = "overruled" if not each.is_named and self.scorer.label_of(pixels) >= 0 else ""
        return Estimate(body, "seen", probability, fit, each.id, doubt=doubt)

    def _is_flat(self, candidate: Candidate) -> bool:
        """It shows little but one face, which leaves open where the rest of it is."""
        normals = self._seen.surfaces.normals.reshape(-1, 3)[candidate.image.pixels]
        return bool(np.linalg.norm(normals.mean(axis=0)) > _FLAT)

    def _search(self, proposer: Proposer, seed: Seed, rng: np.random.Generator) -> list[Candidate]:
        """With as much effort as it takes. A region that its class does not fit may be another."""
        if seed.is_flush:
            return proposer.tiled(seed, rng)
        found, area = proposer.around(seed, rng), self._seen.surfaces.area(seed.pixels)

        def is_settled() -> bool:
            best = max(found, key=lambda each: each.score)
            return best.quality > GOOD and best.image.area > 0.85 * area

        if seed.label < 0 or len(seed.models) > 1:
            if area > _TELLING and not seed.is_part and not is_settled():
                models = self._seeds.classes_for(seed.pixels) or seed.models
                found += proposer.around(
                    seed._replace(models=models, effort=1.5 * seed.effort), rng
                )
            return found
        if is_settled():
            return found
        found += proposer.around(seed._replace(effort=2), rng)
        is_refuted = area > _TELLING and max(each.score for each in found) < area / 3
        if is_refuted and not seed.is_part and (others := self._seeds.classes_for(seed.pixels)):
            found += proposer.around(seed._replace(models=others, effort=1), rng)
        return found

    def _beside(self, seed: Seed, chosen: Sequence[Candidate]) -> list[Candidate]:
        """The objects that a turn could bring onto the seed. Each is turned only once."""
        place = self._seen.surfaces.at(seed.pixels[:16]).mean(axis=0)
        area = self._seen.surfaces.area(seed.pixels)
        beside = [
            each
            for each in chosen
            if each.mask == seed.mask
            and each not in self._turned
            and area < each.image.area / 2
            and np.linalg.norm(each.body.centre - place) < 1.2 * each.body.model.radius
        ]
        beside = sorted(beside, key=lambda each: np.linalg.norm(each.body.centre - place))[:1]
        self._turned.update(beside)
        return beside

    def _give_up_on_failures(self, seeds: Sequence[Seed], before: Sequence[Candidate]) -> None:
        explained = np.zeros(self._seen.surfaces.ids.size, bool)
        for each in self.pool.chosen:
            if each not in before:
                explained[self._seeds.near(each)] = True
        for seed in seeds:
            if not seed.is_flush and explained[seed.pixels].mean() < 0.1:
                _log.debug("dropped %d pixels: no pose explains them", len(seed.pixels))
                self._seeds.fail(seed)

    def _run(self, searches: Sequence[_Search]) -> None:
        """Each has its own random numbers, so that the answer does not depend on the threads."""
        jobs = list(zip(searches, self._rng.spawn(len(searches)), strict=True))
        self.pool.add(
            each for found in parallel_map(lambda job: job[0](job[1]), jobs) for each in found
        )

    def _proposer(self, settled: Sequence[Candidate]) -> Proposer:
        return Proposer(self.scorer, settled, self._config.starts)
