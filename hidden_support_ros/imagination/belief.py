"""What the search's hypotheses say together: probabilities, classes, alternatives, occupancy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE, Evidence
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.objects.model import Body, voxels_of
from hidden_support_ros.scene import Occupancy

_TEMPERATURE = 1.5  # costs are noisy, so they count for less than log probabilities
ALTERNATIVES = 3
_MIN_WEIGHT = 0.03
_ELSEWHERE = 0.02  # metres: an object this far off makes another scene
_CLASS_MIX = (0.15, 0.45, 0.4)  # the search, the generator, and any class: both are too sure
_SEARCH_SHARE = 0.4  # of the occupancy that the generator leaves, where a scene has an object
_MIN_OCCUPANCY = 0.1
_ISOLATED = 3.0  # times `HIDDEN_DISTANCE`: a hidden object farther off says nothing of this one


@dataclass(frozen=True, eq=False)
class Belief:
    """The best hypothesis of a search, with the others that it met."""

    best: Hypothesis
    verified: Sequence[Hypothesis]
    ranked: Sequence[Hypothesis]
    density: Density

    @cached_property
    def hypotheses(self) -> list[tuple[float, Hypothesis]]:
        """Distinct scenes with weights that sum to one, the best first."""
        distinct = [self.best]
        for hypothesis in sorted(self.verified, key=lambda hypothesis: hypothesis.cost):
            if len(distinct) <= ALTERNATIVES and not any(_alike(hypothesis, d) for d in distinct):
                distinct.append(hypothesis)
        costs = np.maximum([hypothesis.cost for hypothesis in distinct], self.best.cost)
        kept = softmax(-costs / _TEMPERATURE) >= _MIN_WEIGHT
        weights = softmax(-costs[kept] / _TEMPERATURE).tolist()
        return list(
            zip(weights, (s for s, keep in zip(distinct, kept, strict=True) if keep), strict=True)
        )

    @cached_property
    def evidence(self) -> dict[int, Evidence]:
        """For each new guess in the best scene, by its index."""
        guesses = (i for i, m in enumerate(self.best.members) if m.is_new_guess)
        return {index: self._evidence(index) for index in guesses}

    def classes(self, body: Body) -> dict[str, float]:
        """What a hidden object there might be, likeliest first. A box names no class."""
        if body.model.box:
            return {}
        votes, shares = self._votes(body), self.density.class_shares(body, self.best.library)
        voted = sum(votes[name] for name in shares)
        mixed = {
            name: float(np.dot(_CLASS_MIX, [votes[name] / voted, share, 1 / len(shares)]))
            for name, share in shares.items()
        }
        return dict(sorted(mixed.items(), key=lambda entry: -entry[1]))

    def occupancy(self, seen: Observation) -> Occupancy:
        """In the table's frame, and never in space seen empty."""
        grid, filled = self.density.grid, self.density.total.astype(float)
        for weight, hypothesis in self.hypotheses:
            if hidden := [member.body for member in hypothesis.members if member.kind == "hidden"]:
                inside = voxels_of(hidden, grid).occupancy[0] > 0.5
                filled = filled + _SEARCH_SHARE * weight * inside * (1 - self.density.total)
        voxels = np.nonzero(filled >= _MIN_OCCUPANCY)
        centres = grid.positions(np.column_stack(voxels))
        unseen = ~seen.shows_empty(centres)
        return Occupancy(np.eye(4), grid.voxel, centres[unseen], filled[voxels][unseen])

    def _evidence(self, index: int) -> Evidence:
        body = self.best.members[index].body
        others = self.best.without(index)
        gaps = np.linalg.norm(others.layout.centres(others.library) - body.centre, axis=1)
        return Evidence(
            log_centres=float(self.density.agreement(body.model, body.pose[None])[0, 2]),
            log_concentration=float(np.log(self.density.concentration(body.centre))),
            isolation=float((gaps[others.hidden] / HIDDEN_DISTANCE).min(initial=_ISOLATED)),
            need=float(np.arcsinh(others.rolled_out().cost - self._rolled_out.cost)),
        )

    @cached_property
    def _rolled_out(self) -> Hypothesis:
        return self.best.rolled_out()

    @cached_property
    def _ballots(self) -> list[tuple[float, list[Body], Floats]]:
        """Each option's weight, hidden objects and their centres."""
        options = [self.best, *self.ranked]
        weights = softmax([-max(option.cost, self.best.cost) / _TEMPERATURE for option in options])
        hidden = [[m.body for m in option.members if m.kind == "hidden"] for option in options]
        centres = [np.reshape([body.centre for body in bodies], (-1, 3)) for bodies in hidden]
        return list(zip(weights.tolist(), hidden, centres, strict=True))

    def _votes(self, body: Body) -> dict[str, float]:
        """By class, the weight of the options that have a hidden object near this one."""
        votes: dict[str, float] = defaultdict(float)
        for weight, bodies, centres in self._ballots:
            gaps = np.linalg.norm(centres - body.centre, axis=1)
            if gaps.min(initial=np.inf) < HIDDEN_DISTANCE:
                votes[bodies[gaps.argmin()].model.name] += weight
        return votes


def _alike(first: Hypothesis, second: Hypothesis) -> bool:
    return len(first.members) == len(second.members) and all(
        any(
            (body.model is other.model or bool(body.model.box and other.model.box))
            and np.linalg.norm(body.centre - other.centre) < _ELSEWHERE
            for other in second.bodies
        )
        for body, doubtful in zip(first.bodies, first.doubtful, strict=True)
        if doubtful
    )
