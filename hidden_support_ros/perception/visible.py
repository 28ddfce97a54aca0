"""Poses of the visible objects: fit the largest unexplained patch, remove what that explains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hidden_support_ros.arrays import Floats, Ints
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.icp import Target
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.perception.conflicts import Surroundings
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.perception.patches import Unexplained
from hidden_support_ros.perception.search import (
    CONFLICT_COST,
    Candidates,
    Stage,
    paired_starts,
    search,
    spun_starts,
)
from hidden_support_ros.threads import spread

_ANCHORS = 12
_CERTAIN = 0.1  # the share of an object's surface that fixes its pose
_FIRST_EFFORT = 1 / 3  # times the configured starts
_SECOND_EFFORT = 2  # when the first fit is in doubt
_FINAL_EFFORT = 3  # for a fit still in doubt once its neighbours are in place
_MAX_FRINGE = 0.012  # metres that a mask may spill past its object
_SPECK = 2e-5  # m^2: evidence that makes a fit as likely right as wrong
_MAX_FAILURES = 40  # patches that fit nothing, which bounds the time that a broken mask takes
_MAX_SPECKS = 2000
_MOSTLY = 0.6
_TELLING = 1e-3  # m^2: a patch whose shape can refute its label
_MAX_RIVALS = 12  # classes tried for such a patch
_FOLLOWED = 0.5  # the most conflict of an object that has stayed, against the area it explains


@dataclass(frozen=True, eq=False)
class Fit:
    """A visible object, and the evidence for it."""

    body: Body  # in the table's frame
    probability: float
    is_certain: bool
    is_glimpse: bool  # it shows no more pixels than an object that counts as hidden may
    pixel_count: int
    target: Target  # its pixels, in the camera frame
    anchors: Floats  # some of them with their normals, unless the fit is certain
    id: str  # if it was followed from an earlier frame


@dataclass(frozen=True, eq=False)
class _Fit:
    body: Body  # in the camera frame
    explained: float  # m^2 of the image, at the object's range
    conflict: float  # m^2 of its surface
    pixels: Ints  # that lie on it
    id: str = ""

    @property
    def is_plausible(self) -> bool:
        return len(self.pixels) > 0 and self.explained > CONFLICT_COST * self.conflict

    @property
    def is_certain(self) -> bool:
        """Enough of the object shows to fix its pose, and nothing speaks against that pose."""
        return (
            self.explained > _CERTAIN * self.body.model.area
            and self.conflict < 0.02 * self.explained
        )

    @property
    def merit(self) -> float:
        return self.explained - 2 * self.conflict

    def accounts_for(self, patch: Ints, share: float, conflict: float) -> bool:
        """Whether it has this share of the patch, and no more conflict for its area than this."""
        is_clear = self.conflict <= conflict * self.explained
        return bool(is_clear and np.isin(patch[:200], self.pixels).mean() >= share)

    @property
    def probability(self) -> float:
        return self.explained / (self.explained + CONFLICT_COST * self.conflict / 2 + _SPECK)


def fit_visible(
    seen: Observation,
    library: Library,
    config: FitConfig,
    rng: np.random.Generator,
    known: Sequence[Finding] = (),
) -> list[Fit]:
    """Objects `known` from an earlier frame are looked for where they were, before any search."""
    fitter = _Fitter(seen, library, config, rng)
    return [
        Fit(
            fit.body.moved(seen.table_from_camera),
            fit.probability,
            fit.is_certain,
            len(fit.pixels) < HIDDEN_SHARE * seen.depth.size,
            len(fit.pixels),
            fitter.open.target(fit.pixels),
            fitter.open.anchors(fit.pixels[: 0 if fit.is_certain else 4 * _ANCHORS]),
            fit.id,
        )
        for fit in fitter.reconsider(fitter.explain_patches(fitter.follow(known)))
    ]


class _Fitter:
    def __init__(
        self, seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
    ) -> None:
        self.seen, self.library, self.config, self.rng = seen, library, config, rng
        self.open = Unexplained(seen, rng)
        self.alone = Surroundings.of(seen, library)
        self._reach = 0.004 + 2.2 * seen.noise  # metres from a surface, of a pixel that is on it

    def follow(self, known: Sequence[Finding]) -> list[_Fit]:
        """The objects that are about where they were. A guess that comes into view is a new one."""
        fits, camera_from_table = [], invert(self.seen.table_from_camera)
        for old in (old for old in known if old.kind != "unknown"):
            model, pose = before = old.body.moved(camera_from_table)
            index = self.library.index(model)
            if old.classes or not len(pixels := self.open.on(index, before, 2 * self._reach)):
                continue
            stage = Stage(1, 6, 250, 200, 2 * self._reach, self._reach)
            fit = self._polish(model, pose[None], pixels, self.alone, [stage])
            if fit.conflict < _FOLLOWED * fit.explained and len(fit.pixels) > _MOSTLY * len(pixels):
                fits.append(replace(fit, id=old.id))
                self._claim(fit, index)
        return fits

    def explain_patches(self, followed: Sequence[_Fit]) -> list[_Fit]:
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
                specks += 1
                self.open.remove(index, patch)
            elif turned := self._turn_to_take_in(patch, model, fits):
                fits[fits.index(turned[0])] = turned[1]
                self._claim(turned[1], index)
            elif fit := self._explain(model, patch, fits):
                fits.append(fit)
                self._claim(fit, index)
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
            if not (fit.is_certain or fit.id):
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

    def _turn_to_take_in(
        self, patch: Ints, model: ObjectModel, fits: Sequence[_Fit]
    ) -> tuple[_Fit, _Fit] | None:
        """A fit, and a turn of it that explains the patch too: a mug's handle is no second mug."""
        place = self.open.points[patch[0]]
        for fit in fits:
            if (
                fit.body.model is model
                and np.linalg.norm(fit.body.centre - place) < 1.3 * model.radius
            ):
                pixels = self.rng.permutation(np.concatenate([fit.pixels, patch]))
                starts = spun_starts(fit.body)
                stages = (
                    Stage(len(starts), 4, 48, 32, 0.015, self._reach),
                    Stage(8, 6, 300, 200, 2 * self._reach, self._reach),
                    Stage(2, 6, 1000, 400, self._reach, self._reach),
                )
                turned = self._polish(model, starts, pixels, self.alone, stages)
                gain = len(turned.pixels) - len(fit.pixels)
                if gain > _MOSTLY * len(patch) and turned.conflict <= fit.conflict + _SPECK:
                    return fit, replace(turned, id=fit.id)
        return None

    def _explain(self, labelled: ObjectModel, patch: Ints, others: Sequence[_Fit]) -> _Fit | None:
        """A large patch that its own class does not fit has a wrong label, or is of no class."""
        fit = self._fit(labelled, patch, others)
        if self.open.area(patch) > _TELLING and not fit.accounts_for(patch, 0.9, 0.25):
            if (rival := self._of_another_class(fit, patch, others)) is not None:
                return rival
            # Twins that touch make one patch, of which each explains a part with no conflict.
            if not (fit.accounts_for(patch, 0.5, 0.4) or fit.accounts_for(patch, 0.25, 0.06)):
                return None
        return fit if fit.is_plausible else None

    def _of_another_class(self, fit: _Fit, patch: Ints, others: Sequence[_Fit]) -> _Fit | None:
        area, span = self.open.area(patch), np.ptp(self.open.points[patch[:200]], axis=0).max()
        # One must be large enough for the patch, and show enough of itself to be told by it.
        models = [m for m in self.library if 2.2 * m.radius > span and 0.08 < area / m.area < 0.6]
        models.sort(key=lambda model: abs(np.log(area / model.area / 0.22)))
        around = self._among([other for other in others if other.is_certain])
        tried = (self._search(model, patch, patch, around, 1) for model in models[:_MAX_RIVALS])
        sound = (rival for rival in tried if rival.accounts_for(patch, 0.9, 0.08))
        best = max(sound, key=lambda rival: rival.merit, default=None)
        return best if best and best.merit > 1.1 * fit.merit else None

    def _fit(self, model: ObjectModel, patch: Ints, others: Sequence[_Fit]) -> _Fit:
        nearby = self.open.near(self.library.index(model), patch, 2 * model.radius)
        # A doubtful neighbour may be misplaced, and must not keep a real object out.
        around = self._among([other for other in others if other.is_certain])
        fit = None
        if self.open.area(patch) > _CERTAIN * model.area:  # so much of it is soon found
            fit = self._search(model, patch, nearby, around, _FIRST_EFFORT)
            if fit.is_certain and fit.accounts_for(patch, 0.95, 0.02):
                return fit
        fit = self._search(model, patch, nearby, around, 1, fit)
        if fit.explained > 0.7 * self.open.area(patch) and fit.conflict < 0.05 * fit.explained:
            return fit
        return self._search(model, patch, nearby, around, _SECOND_EFFORT, fit)

    def _search(
        self,
        model: ObjectModel,
        patch: Ints,
        nearby: Ints,
        around: Surroundings,
        effort: float,
        rival: _Fit | None = None,
    ) -> _Fit:
        """Starts come from the patch, but all nearby pixels count: an occluder may split a face."""
        # Two funnels, however many threads there are, so that the answer does not depend on them.
        starts, reach = max(round(self.config.starts * effort / 2), 50), self._reach
        anchors = self.open.anchors(self.rng.choice(patch, round(_ANCHORS * effort)))
        own, target = self.open.target(patch), self.open.target(nearby)
        rough = (
            Stage(starts, 0, 16, 0, 0.015, 0.015),
            Stage(starts // 5, 2, 16, 0, 0.02, 0.012),
            Stage(starts // 8, 0, 24, 24, 0.01, 0.01),
        )
        fine = (
            Stage(starts // 50, 7, 64, 48, 0.015, reach),
            Stage(1 + int(effort / 2), 9, 250, 200, 2 * reach, reach),
        )

        def funnel(poses: Floats) -> Candidates:
            poses = search(model, poses, own, self.alone, rough).poses
            return search(model, poses, target, around, fine)

        halves = np.split(paired_starts(model, anchors, 2 * starts, self.rng), 2)
        poses = [found.poses[0] for found in spread(funnel, halves)] + (
            [rival.body.pose] if rival else []
        )
        last = (Stage(len(poses), 0, 250, 200, reach, reach), Stage(1, 6, 1000, 400, reach, reach))
        return self._polish(model, np.array(poses), nearby, around, last)

    def _polish(
        self,
        model: ObjectModel,
        poses: Floats,
        nearby: Ints,
        around: Surroundings,
        stages: Sequence[Stage],
    ) -> _Fit:
        best = search(model, poses, self.open.target(nearby), around, stages)
        body = Body(model, best.poses[0])
        pixels = nearby[self.open.on_surface(nearby, body, self._reach)]
        return _Fit(body, float(best.explained[0]), float(best.conflict[0]), pixels)

    def _claim(self, fit: _Fit, label: int) -> None:
        self.open.remove(label, fit.pixels, min(2 * self.seen.tolerance, _MAX_FRINGE))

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
