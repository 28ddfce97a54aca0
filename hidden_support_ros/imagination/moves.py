"""The ways to change a scene. Each gives a few options, nudged into contact and rolled out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from hidden_support_ros._util.threads import THREADS, parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.imagination.proposals import propose_hidden, propose_poses
from hidden_support_ros.imagination.props import propose_props
from hidden_support_ros.imagination.refinement import Refiner
from hidden_support_ros.imagination.starts import catching_anchors
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.physics.contacts import FIRST, GAP, GROUND, NORMAL, SECOND, involving
from hidden_support_ros.unknown.growth import other_extents

_Draft = TypeVar("_Draft")

_NUDGED = 10  # of the proposals for one place
_MENDABLE = (
    0.6  # the share of its overlap and its own motion cost that a nudge may rid a proposal of
)
_SHIFTED = _TOUCHING = 0.003  # metres
_STRETCH = (0.2, 0.1)  # the cost of any stretch, and the metres that cost 1 more
_NEAR = 0.02  # metres
_SLIGHT = 0.0005  # metres
_BENEATH = 0.4  # a contact whose normal points farther up than this bears the object itself


@dataclass(frozen=True)
class Moves:
    """The neighbourhood of a hypothesis, for one frame."""

    seen: Observation
    refiner: Refiner
    rng: np.random.Generator
    density: Density | None = None  # until there is one, only visible objects can be moved
    box_cost: float | None = None  # of a guess, which is then a box and not of a class

    def nudge(self, hypothesis: Hypothesis, indices: Sequence[int]) -> Hypothesis:
        return self.priced(self.refiner.refine(hypothesis, indices), indices)

    def priced(self, hypothesis: Hypothesis, indices: Sequence[int]) -> Hypothesis:
        """With the data cost of these members worked out again."""
        members = (self._priced(m) if i in indices else m for i, m in enumerate(hypothesis.members))
        return replace(hypothesis, members=tuple(members))

    def reposed(
        self, hypothesis: Hypothesis, index: int, roll: bool = True
    ) -> Iterator[Hypothesis]:
        """With a visible object in another pose. Without `roll`, statics alone judges them."""
        proposed = propose_poses(
            hypothesis.members[index], hypothesis.without(index), self.seen, self.rng
        )
        options = _shortlist(hypothesis, index, [self._priced(member) for member in proposed])
        nudge, best = partial(self.nudge, indices=[index]), options[: _NUDGED // 2]
        return _rolled_out(nudge, best) if roll else iter(parallel_map(nudge, best))

    def additions(self, hypothesis: Hypothesis, slot: int) -> Iterator[Hypothesis]:
        """With one more hidden object, which another leans on."""
        assert self.density is not None
        anchors = catching_anchors(hypothesis, self.seen, self.density, self.rng)
        if not len(anchors):
            return iter(())
        if self.box_cost is None:
            proposed = propose_hidden(hypothesis, self.seen, self.density, anchors, self.rng)
            return self._with_one_of(hypothesis, proposed, slot)
        props = propose_props(hypothesis, self.seen, self.density, anchors, self.rng)
        proposed = [Estimate(b, "imagined", data_cost=self.box_cost + cost) for b, cost in props]
        return self._with_one_of(hypothesis.serving([body for body, _ in props]), proposed, slot)

    def _with_one_of(
        self, hypothesis: Hypothesis, proposed: Sequence[Estimate], slot: int
    ) -> Iterator[Hypothesis]:
        index = len(hypothesis.members)
        options = _shortlist(hypothesis, index, [replace(member, slot=slot) for member in proposed])

        def placed(option: Hypothesis) -> Hypothesis | None:
            hidden = self._hide(option, [index])
            return hidden if hidden and _takes_part(hidden, index) else None

        return _rolled_out(placed, options)

    def stretched(self, hypothesis: Hypothesis) -> Iterator[Hypothesis]:
        """With a cuboid that falls, or is near one that does, ending elsewhere out of sight."""
        bodies, changes = hypothesis.bodies, []
        spheres = np.array([body.sphere for body in bodies])
        falling = spheres[hypothesis.outcome.moves > hypothesis.tremor]
        gaps = cdist(spheres[:, :3], falling[:, :3]) - spheres[:, 3:] - falling[:, 3]
        for index in np.flatnonzero(hypothesis.stretchable & (gaps < _NEAR).any(axis=1)).tolist():
            member, others = hypothesis.members[index], bodies[:index] + bodies[index + 1 :]
            old = Box.of(member.body)
            for box in other_extents(old, self.seen, others, self.rng):
                change = float(np.abs(box.size - old.size).sum())
                cost = member.data_cost + _STRETCH[0] + change / _STRETCH[1]
                changes.append({index: replace(member, body=box.cuboid, data_cost=cost)})
        served = hypothesis.serving([new.body for change in changes for new in change.values()])
        options = sorted(parallel_map(served.changing, changes), key=attrgetter("cost"))
        return _rolled_out(lambda option: option, options[: _NUDGED // 2])

    def steadied(self, hypothesis: Hypothesis) -> Iterator[Hypothesis]:
        """With the visible objects that move set back a little, as the sensor's error allows."""
        motions, moves, *_ = hypothesis.outcome
        moving = np.flatnonzero(~hypothesis.hidden & (moves > hypothesis.tremor)).tolist()
        ways = motions / np.maximum(moves, hypothesis.tremor)[:, None]
        options = []
        for errors in (1, 2, 4) if moving else ():
            poses = hypothesis.layout.moved(-ways * errors * (_SLIGHT + hypothesis.noise / 2)).poses
            changes = {index: hypothesis.members[index].at(poses[index]) for index in moving}
            options.append(changes)
        if moving:
            fitted = {
                i: m.at(m.fit.pose)
                for i, m in enumerate(hypothesis.members)
                if m.fit and m.fit.is_certain
            }
            options.append(fitted)
        return _rolled_out(
            lambda changes: self.priced(hypothesis.changing(changes), list(changes)), options
        )

    def settled(self, hypothesis: Hypothesis) -> Iterator[Hypothesis]:
        """With the hidden objects where the simulation left them."""
        changes = {
            index: member.at(hypothesis.outcome.poses[index])
            for index, member in enumerate(hypothesis.members)
            if member.is_new_guess and hypothesis.outcome.moves[index] > _SHIFTED
        }
        options = [hypothesis.changing(changes)] if changes else []
        return _rolled_out(lambda option: self._hide(option, list(changes)), options)

    def _hide(self, hypothesis: Hypothesis, indices: Sequence[int]) -> Hypothesis | None:
        """With these hidden objects nudged, unless the camera would then see one."""
        # A box is made to fit.
        hypothesis = self.nudge(
            hypothesis, [i for i in indices if not hypothesis.bodies[i].model.box]
        )
        return (
            None if any(self.seen.would_show(hypothesis.bodies[i]) for i in indices) else hypothesis
        )

    def _priced(self, member: Estimate) -> Estimate:
        if member.body.model.box:  # the generator knows no such shape
            return member
        data_cost = self.refiner.misfit(member) if member.fit else 0.0
        if self.density and (
            member.kind == "hidden" or (member.fit and member.fit.is_barely_visible)
        ):
            data_cost += float(self.density.data_cost(member.body.model, member.body.pose[None])[0])
        return replace(member, data_cost=data_cost)


def _rolled_out(
    make: Callable[[_Draft], Hypothesis | None], drafts: Sequence[_Draft]
) -> Iterator[Hypothesis]:
    """Options are dear, so only as many are made ahead as there are threads to make them."""

    def finish(draft: _Draft) -> Hypothesis | None:
        option = make(draft)
        return option and option.rolled_out()

    for first in range(0, len(drafts), THREADS):
        yield from filter(None, parallel_map(finish, drafts[first : first + THREADS]))


def _takes_part(hypothesis: Hypothesis, index: int) -> bool:
    """A simulation can change its outcome for an object that does nothing, so it is not asked."""
    own = involving(hypothesis.contacts, np.arange(len(hypothesis.members)) == index)
    shared = hypothesis.contacts[own & (hypothesis.contacts[:, SECOND] != GROUND)]
    pushes = shared[:, NORMAL + 2] * np.where(shared[:, FIRST] == index, 1, -1)
    return bool(((shared[:, GAP] < _TOUCHING) & (pushes < _BENEATH)).any())


def _shortlist(hypothesis: Hypothesis, index: int, members: Sequence[Estimate]) -> list[Hypothesis]:
    def optimistic_cost(option: Hypothesis) -> float:
        return option.cost - _MENDABLE * float(
            option.motion_costs[option.hidden].sum() + option.overlaps.sum()
        )

    def tried(member: Estimate) -> tuple[float, Hypothesis]:
        option = hypothesis.changing({index: member})
        return optimistic_cost(option), option

    return [
        option for _, option in sorted(parallel_map(tried, members), key=itemgetter(0))[:_NUDGED]
    ]
