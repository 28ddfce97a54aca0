"""Fitting one object to one patch, with as much effort as it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hidden_support_ros._util.arrays import Indices, Poses
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import FitConfig
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.conflicts import Surroundings
from hidden_support_ros.registration.funnel import (
    CONFLICT_COST,
    Candidates,
    Stage,
    funnel,
    paired_starts,
    spun_starts,
)
from hidden_support_ros.registration.patches import Unexplained

ANCHORS = 12
_CERTAIN = 0.1  # the share of an object's surface that fixes its pose
_FIRST_EFFORT = 1 / 3  # times the configured starts
_SECOND_EFFORT = 2  # when the first fit is in doubt
SPECK = 2e-5  # m^2: evidence that makes a fit as likely right as wrong
MOSTLY = 0.6
_TELLING = 1e-3  # m^2: a patch whose shape can refute its label
# Shares of such a patch, and the conflict allowed with each. Real sensors make conflicts, and twins
# that touch make one patch, of which each explains only a part.
_GOOD_ENOUGH = ((0.85, 2.0), (0.5, 0.4), (0.25, 0.06))
_MAX_RIVALS = 12  # classes tried for such a patch


@dataclass(frozen=True, eq=False)
class PatchFit:
    body: Body  # in the camera frame
    explained: float  # m^2 of the image, at the object's range
    conflict: float  # m^2 of its surface
    pixels: Indices  # that lie on it
    id: str = ""

    def __str__(self) -> str:
        areas = (
            f"explains {1e4 * self.explained:.1f} cm², with {1e4 * self.conflict:.1f} in conflict"
        )
        return f"{self.body.model.name}: it {areas}"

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

    def accounts_for(self, patch: Indices, share: float, conflict: float) -> bool:
        """Whether it has this share of the patch, and no more conflict for its area than this."""
        is_clear = self.conflict <= conflict * self.explained
        return bool(is_clear and np.isin(patch[:200], self.pixels).mean() >= share)

    @property
    def probability(self) -> float:
        return self.explained / (self.explained + CONFLICT_COST * self.conflict / 2 + SPECK)


class Fitter:
    def __init__(
        self, seen: Observation, library: Library, config: FitConfig, rng: np.random.Generator
    ) -> None:
        self.seen, self.library, self.config, self.rng = seen, library, config, rng
        self.open = Unexplained(seen, rng)
        self.alone = Surroundings.of(seen, library)
        self._reach = 0.004 + 2.2 * seen.noise  # metres from a surface, of a pixel that is on it

    def _turn_to_take_in(
        self, patch: Indices, model: ObjectModel, fits: Sequence[PatchFit]
    ) -> tuple[PatchFit, PatchFit] | None:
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
                if gain > MOSTLY * len(patch) and turned.conflict <= fit.conflict + SPECK:
                    return fit, replace(turned, id=fit.id)
        return None

    def _explain(
        self, labelled: ObjectModel, patch: Indices, others: Sequence[PatchFit]
    ) -> PatchFit | None:
        """A large patch that its own class does not fit has a wrong label, or is of no class."""
        fit = self._fit(labelled, patch, others)
        if self.open.area(patch) > _TELLING and not fit.accounts_for(patch, 0.9, 0.25):
            if (other_fit := self._of_another_class(fit, patch, others)) is not None:
                return other_fit
            if not any(fit.accounts_for(patch, *terms) for terms in _GOOD_ENOUGH):
                return None
        return fit if fit.is_plausible else None

    def _of_another_class(
        self, fit: PatchFit, patch: Indices, others: Sequence[PatchFit]
    ) -> PatchFit | None:
        area, span = self.open.area(patch), np.ptp(self.open.points[patch[:200]], axis=0).max()
        # One must be large enough for the patch, and show enough of itself to be told by it.
        models = [m for m in self.library if 2.2 * m.radius > span and 0.08 < area / m.area < 0.6]
        models.sort(key=lambda model: abs(np.log(area / model.area / 0.22)))
        around = self._among([other for other in others if other.is_certain])
        tried = (self._register(model, patch, patch, around, 1) for model in models[:_MAX_RIVALS])
        sound = (other_fit for other_fit in tried if other_fit.accounts_for(patch, 0.9, 0.08))
        best = max(sound, key=lambda other_fit: other_fit.merit, default=None)
        return best if best and best.merit > 1.1 * fit.merit else None

    def _fit(self, model: ObjectModel, patch: Indices, others: Sequence[PatchFit]) -> PatchFit:
        nearby = self.open.near(self.library.index(model), patch, 2 * model.radius)
        # A doubtful neighbour may be misplaced, and must not keep a real object out.
        around = self._among([other for other in others if other.is_certain])
        fit = None
        if self.open.area(patch) > _CERTAIN * model.area:  # so much of it is soon found
            fit = self._register(model, patch, nearby, around, _FIRST_EFFORT)
            if fit.is_certain and fit.accounts_for(patch, 0.95, 0.02):
                return fit
        fit = self._register(model, patch, nearby, around, 1, fit)
        if fit.explained > 0.7 * self.open.area(patch) and fit.conflict < 0.05 * fit.explained:
            return fit
        return self._register(model, patch, nearby, around, _SECOND_EFFORT, fit)

    def _register(
        self,
        model: ObjectModel,
        patch: Indices,
        nearby: Indices,
        around: Surroundings,
        effort: float,
        other_fit: PatchFit | None = None,
    ) -> PatchFit:
        """Starts come from the patch, but all nearby pixels count: an occluder may split a face."""
        # Two funnels, however many threads there are, so that the answer does not depend on them.
        starts, reach = max(round(self.config.starts * effort / 2), 50), self._reach
        anchors = self.open.anchors(self.rng.choice(patch, round(ANCHORS * effort)))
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

        def half(poses: Poses) -> Candidates:
            poses = funnel(model, poses, own, self.alone, rough).poses
            return funnel(model, poses, target, around, fine)

        halves = np.split(paired_starts(model, anchors, 2 * starts, self.rng), 2)
        poses = [found.poses[0] for found in parallel_map(half, halves)]
        poses += [other_fit.body.pose] if other_fit else []
        last = (Stage(len(poses), 0, 250, 200, reach, reach), Stage(1, 6, 1000, 400, reach, reach))
        return self._polish(model, np.array(poses), nearby, around, last)

    def _polish(
        self,
        model: ObjectModel,
        poses: Poses,
        nearby: Indices,
        around: Surroundings,
        stages: Sequence[Stage],
    ) -> PatchFit:
        best = funnel(model, poses, self.open.target(nearby), around, stages)
        body = Body(model, best.poses[0])
        pixels = nearby[self.open.on_surface(nearby, body, self._reach)]
        return PatchFit(body, float(best.explained[0]), float(best.conflict[0]), pixels)

    def _among(self, fits: Sequence[PatchFit]) -> Surroundings:
        return Surroundings.of(self.seen, self.library, [fit.body for fit in fits])
