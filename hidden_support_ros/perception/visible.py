"""Poses of the visible objects: fit the largest unexplained patch, remove what that explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hidden_support_ros.arrays import Ints
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.perception.conflicts import Surroundings
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.perception.patches import Unexplained
from hidden_support_ros.perception.search import CONFLICT_COST, Stage, paired_starts, search

_ANCHORS = 12
_SECOND_EFFORT = 2  # times the configured starts, when the first fit is in doubt
_FINAL_EFFORT = 5  # for a fit still in doubt once its neighbours are in place
_MAX_FRINGE = 0.012  # metres that a mask may spill past its object
_SPECK = 2e-5  # m^2: evidence that makes a fit as likely right as wrong
_MAX_FAILURES = 40  # patches that fit nothing, which bounds the time that a broken mask takes
_MAX_SPECKS = 2000
_MOSTLY = 0.6


@dataclass(frozen=True, eq=False)
class _Fit:
    body: Body  # in the camera frame
    explained: float  # m^2 of the image, at the object's range
    conflict: float  # m^2 of its surface
    pixels: Ints  # that lie on it

    @property
    def is_plausible(self) -> bool:
        return len(self.pixels) > 0 and self.explained > CONFLICT_COST * self.conflict

    @property
    def is_certain(self) -> bool:
        """Enough of the object shows to fix its pose, and nothing speaks against that pose."""
        return self.explained > 0.1 * self.body.model.area and self.conflict < 0.02 * self.explained

    @property
    def probability(self) -> float:
        return self.explained / (self.explained + CONFLICT_COST * self.conflict / 2 + _SPECK)


def fit_visible(
    seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
) -> list[Finding]:
    fitter = _Fitter(seen, library, config, rng)
    return [
        Finding("visible", fit.body.moved(seen.table_from_camera), fit.probability)
        for fit in fitter.reconsider(fitter.explain_patches())
    ]


class _Fitter:
    def __init__(
        self, seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
    ) -> None:
        self.seen, self.library, self.config, self.rng = seen, library, config, rng
        self.open = Unexplained(seen, rng)
        self.alone = Surroundings.of(seen, library)

    def explain_patches(self) -> list[_Fit]:
        """Largest first, so that objects that show little are placed among known neighbours."""
        patches = {index: self.open.largest_patch(index) for index in self.open.of_class}
        fits: list[_Fit] = []
        failures = specks = 0
        while patches and failures < _MAX_FAILURES and specks < _MAX_SPECKS:
            index = max(patches, key=lambda index: len(patches[index]))
            patch, model = patches.pop(index), self.library[self.library.names[index]]
            if self.open.area(patch) <= self._noise_area():
                continue
            if not self._is_new(patch, fits) or self._is_scrap(patch, model, fits):
                specks += 1
                self.open.remove(index, patch)
            elif (fit := self._fit(model, patch, fits)).is_plausible:
                fits.append(fit)
                self.open.remove(index, fit.pixels, min(2 * self.seen.tolerance, _MAX_FRINGE))
            else:
                failures += 1
                self.open.remove(index, patch)
            if len(fits) > self.config.max_objects:
                limit = self.config.max_objects
                raise InputError(f"over {limit} objects are in view; raise fit.max_objects")
            patches[index] = self.open.largest_patch(index)
        return fits

    def reconsider(self, fits: list[_Fit]) -> list[_Fit]:
        """Search again for each doubtful object, now that its neighbours are in place.

        It may take back pixels from later doubtful fits of its class, which a wrong pose left over.
        """
        done: list[_Fit] = []
        waiting = list(fits)
        while waiting:
            fit = waiting.pop(0)
            if not fit.is_certain:
                model = fit.body.model
                twins = [f for f in waiting if f.body.model is model and not f.is_certain]
                claims = self.rng.permutation(np.concatenate([f.pixels for f in [fit, *twins]]))
                around = self._among(done + [f for f in waiting if f.is_certain])
                again = self._search(model, fit.pixels, claims, around, _FINAL_EFFORT, fit)
                if np.isin(fit.pixels, again.pixels).mean() > _MOSTLY and again.is_plausible:
                    fit = again
                    taken = [f for f in twins if np.isin(f.pixels, fit.pixels).mean() > _MOSTLY]
                    waiting = [f for f in waiting if f not in taken]
            done.append(fit)
        return done

    def _fit(self, model: ObjectModel, patch: Ints, others: Sequence[_Fit]) -> _Fit:
        nearby = self.open.near(self.library.index(model), patch, 2 * model.radius)
        # A doubtful neighbour may be misplaced, and must not keep a real object out.
        around = self._among([other for other in others if other.is_certain])
        fit = self._search(model, patch, nearby, around, 1)
        if fit.explained > 0.7 * self.open.area(patch) and fit.conflict < 0.05 * fit.explained:
            return fit
        return self._search(model, patch, nearby, around, _SECOND_EFFORT, fit)

    def _search(
        self,
        model: ObjectModel,
        patch: Ints,
        nearby: Ints,
        around: Surroundings,
        effort: int,
        rival: _Fit | None = None,
    ) -> _Fit:
        """Starts come from the patch, but all nearby pixels count: an occluder may split a face."""
        starts, reach = self.config.starts * effort, 0.004 + 2.2 * self.seen.noise
        anchors = self.open.anchors(self.rng.choice(patch, _ANCHORS * effort))
        rough = (
            Stage(starts, 0, 16, 0, 0.015, 0.015),
            Stage(starts // 5, 2, 16, 0, 0.02, 0.012),
            Stage(starts // 8, 0, 24, 24, 0.01, 0.01),
        )
        poses = paired_starts(model, anchors, starts, self.rng)
        poses = search(model, poses, self.open.target(patch), self.alone, rough).poses
        target = self.open.target(nearby)
        middle = Stage(starts // 50, 7, 64, 48, 0.015, reach)
        poses = search(model, poses, target, around, [middle]).poses[: 2 + effort]
        if rival:
            poses = np.concatenate([poses, [rival.body.pose]])
        fine = (
            Stage(len(poses), 9, 250, 200, 2 * reach, reach),
            Stage(1, 6, 1000, 400, reach, reach),
        )
        best = search(model, poses, target, around, fine)
        body = Body(model, best.poses[0])
        pixels = nearby[self.open.on_surface(nearby, body, reach)]
        return _Fit(body, float(best.explained[0]), float(best.conflict[0]), pixels)

    def _among(self, fits: Sequence[_Fit]) -> Surroundings:
        return Surroundings.of(self.seen, self.library, [fit.body for fit in fits])

    def _noise_area(self) -> float:
        """The largest patch that noise alone is likely to make: none at all in a clean image."""
        return 40 * max(self.seen.noise - 0.0005, 0) ** 2

    def _is_scrap(self, patch: Ints, model: ObjectModel, fits: Sequence[_Fit]) -> bool:
        """A few pixels near a fit of their class are that fit's error, and no further object."""
        return self.open.area(patch) < _SPECK and any(
            np.linalg.norm(fit.body.centre - self.open.points[patch[0]]) < 2 * model.radius
            for fit in fits
            if fit.body.model is model
        )

    def _is_new(self, patch: Ints, fits: Sequence[_Fit]) -> bool:
        """False for a patch that is only a wrong label on the table or on a fitted object."""
        sample, tolerance = patch[:200], self.seen.tolerance
        new = transform(self.seen.table_from_camera, self.open.points[sample])[:, 2] > tolerance
        for fit in fits:
            if not new.any():
                break
            new &= ~self.open.on_surface(sample, fit.body, tolerance)
        return bool(new.mean() > 0.25)
