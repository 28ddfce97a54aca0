"""Poses of the visible objects: fit the largest unexplained patch, remove what that explains."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hidden_support_ros._util.arrays import Indices
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.estimate import Estimate, Fit
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.registration.fitting import ANCHORS, MOSTLY, SPECK, Fitter, PatchFit
from hidden_support_ros.registration.funnel import Stage

_log = logging.getLogger(__name__)

_FINAL_EFFORT = 3  # for a fit still in doubt once its neighbours are in place
_MAX_FRINGE = 0.012  # metres that a mask may spill past its object
_MAX_FAILURES = 40  # patches that fit nothing, which bounds the time that a broken mask takes
_MAX_SPECKS = 2000
_FOLLOWED = 0.5  # the most conflict of an object that has stayed, against the area it explains


def fit_visible(
    seen: Observation,
    library: Library,
    config: FitConfig,
    rng: np.random.Generator,
    known: Sequence[Estimate] = (),
) -> list[Estimate]:
    """Objects `known` from an earlier frame are looked for where they were, before any search."""
    fitter = _SceneFitter(seen, library, config, rng)
    return [
        Estimate(
            fit.body.moved(seen.table_from_camera),
            "seen",
            fit.probability,
            Fit(
                seen.table_from_camera @ fit.body.pose,
                fitter.open.target(fit.pixels),
                fitter.open.anchors(fit.pixels[: 0 if fit.is_certain else 4 * ANCHORS]),
                len(fit.pixels),
                fit.is_certain,
                len(fit.pixels) < HIDDEN_SHARE * seen.depth.size,
            ),
            fit.id,
        )
        for fit in fitter.reconsider(fitter.explain_patches(fitter.follow(known)))
    ]


class _SceneFitter(Fitter):
    """Which patches to fit, and in which order."""

    def follow(self, known: Sequence[Estimate]) -> list[PatchFit]:
        """The objects that are about where they were. A guess that comes into view is a new one."""
        fits, camera_from_table = [], invert(self.seen.table_from_camera)
        for old in (old for old in known if old.kind != "unknown"):
            model, pose = before = old.body.moved(camera_from_table)
            index = self.library.index(model)
            if old.origin == "imagined" or not len(
                pixels := self.open.on(index, before, 2 * self._reach)
            ):
                continue
            stage = Stage(1, 6, 250, 200, 2 * self._reach, self._reach)
            fit = self._polish(model, pose[None], pixels, self.alone, [stage])
            if fit.conflict < _FOLLOWED * fit.explained and len(fit.pixels) > MOSTLY * len(pixels):
                fits.append(replace(fit, id=old.id))
                self._claim(fit, index)
        return fits

    def explain_patches(self, followed: Sequence[PatchFit]) -> list[PatchFit]:
        """Largest first, so that objects that show little are placed among known neighbours."""
        patches = {index: self.open.largest_patch(index) for index in self.open.of_class}
        fits = list(followed)
        failures = specks = 0
        while patches and failures < _MAX_FAILURES and specks < _MAX_SPECKS:
            index = max(patches, key=lambda index: len(patches[index]))
            patch, model = patches.pop(index), self.library[self.library.names[index]]
            if self.open.area(patch) <= self._noise_area():
                continue
            if not self._is_new(patch, fits) or self._is_scrap(patch, model, fits):
                _log.debug(
                    "dropped %d pixels of %s: they are on or by a fit", len(patch), model.name
                )
                specks += 1
                self.open.remove(index, patch)
            elif turned := self._turn_to_take_in(patch, model, fits):
                fits[fits.index(turned[0])] = turned[1]
                self._claim(turned[1], index)
            elif fit := self._explain(model, patch, fits):
                _log.debug("accepted %s", fit)
                fits.append(fit)
                self._claim(fit, index)
            else:
                _log.debug("dropped %d pixels of %s: no pose fits them", len(patch), model.name)
                failures += 1
                self.open.remove(index, patch)
            if len(fits) > self.config.max_objects:
                limit = self.config.max_objects
                raise InputError(f"over {limit} objects are in view; raise fit.max_objects")
            patches[index] = self.open.largest_patch(index)
        return fits

    def reconsider(self, fits: list[PatchFit]) -> list[PatchFit]:
        """Search again for each doubtful object, now that its neighbours are in place.

        It may take back pixels from later doubtful fits of its class, which a wrong pose left over.
        """
        done: list[PatchFit] = []
        waiting = list(fits)
        while waiting:
            fit = waiting.pop(0)
            if not (fit.is_certain or fit.id):
                model = fit.body.model
                twins = [f for f in waiting if f.body.model is model and not f.is_certain]
                claims = self.rng.permutation(np.concatenate([f.pixels for f in [fit, *twins]]))
                around = self._among(done + [f for f in waiting if f.is_certain])
                again = self._register(model, fit.pixels, claims, around, _FINAL_EFFORT, fit)
                if np.isin(fit.pixels, again.pixels).mean() > MOSTLY and again.is_plausible:
                    fit = again
                    taken = [f for f in twins if np.isin(f.pixels, fit.pixels).mean() > MOSTLY]
                    waiting = [f for f in waiting if f not in taken]
            done.append(fit)
        return done

    def _claim(self, fit: PatchFit, label: int) -> None:
        self.open.remove(label, fit.pixels, min(2 * self.seen.tolerance, _MAX_FRINGE))

    def _noise_area(self) -> float:
        """The largest patch that noise alone is likely to make: none at all in a clean image."""
        return 40 * max(self.seen.noise - 0.0005, 0) ** 2

    def _is_scrap(self, patch: Indices, model: ObjectModel, fits: Sequence[PatchFit]) -> bool:
        """A few pixels near a fit of their class are that fit's error, and no further object."""
        return self.open.area(patch) < SPECK and any(
            np.linalg.norm(fit.body.centre - self.open.points[patch[0]]) < 2 * model.radius
            for fit in fits
            if fit.body.model is model
        )

    def _is_new(self, patch: Indices, fits: Sequence[PatchFit]) -> bool:
        """False for a patch that is only a wrong label on the table or on a fitted object."""
        sample, tolerance = patch[:200], self.seen.tolerance
        new = transform(self.seen.table_from_camera, self.open.points[sample])[:, 2] > tolerance
        for fit in fits:
            if not new.any():
                break
            new &= ~self.open.on_surface(sample, fit.body, tolerance)
        return bool(new.mean() > 0.25)
