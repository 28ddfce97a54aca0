"""The ways to change a scene. Each gives a few options, nudged into contact and rolled out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TypeVar

import numpy as np

from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis, Member
from hidden_support_ros.imagination.proposals import propose_hidden, propose_rivals
from hidden_support_ros.imagination.refinement import Refiner
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.physics.contacts import FIRST, GAP, GROUND, NORMAL, SECOND, involving
from hidden_support_ros.threads import THREADS, spread

_Draft = TypeVar("_Draft")

_NUDGED = 10  # of the proposals for one place
_MENDABLE = 0.6  # the share of its overlap and its own unrest that a nudge may rid a proposal of
_SHIFTED = _TOUCHING = 0.003  # metres
_SLIGHT = 0.0005  # metres
_BENEATH = 0.4  # a contact whose normal points farther up than this bears the object itself


@dataclass(frozen=True)
class Moves:
    seen: Observation
    refiner: Refiner
    rng: np.random.Generator
    density: Density | None = None  # until there is one, only visible objects can be moved

    def nudge(self, scene: Hypothesis, indices: Sequence[int]) -> Hypothesis:
        return self.priced(self.refiner.refine(scene, indices), indices)

    def priced(self, scene: Hypothesis, indices: Sequence[int]) -> Hypothesis:
        """With the surprise of these members worked out again."""
        members = (self._priced(m) if i in indices else m for i, m in enumerate(scene.members))
        return replace(scene, members=tuple(members))

    def rivals(self, scene: Hypothesis, index: int, roll: bool = True) -> Iterator[Hypothesis]:
        """With a visible object in another pose. Without `roll`, statics alone judges them."""
        proposed = propose_rivals(scene.members[index], scene.without(index), self.seen, self.rng)
        options = _promising(scene, index, [self._priced(member) for member in proposed])
        nudge, best = partial(self.nudge, indices=[index]), options[: _NUDGED // 2]
        return _rolled_out(nudge, best) if roll else iter(spread(nudge, best))

    def additions(self, scene: Hypothesis, slot: int) -> Iterator[Hypothesis]:
        """With one more hidden object, which another leans on."""
        assert self.density is not None
        index, proposed = (
            len(scene.members),
            propose_hidden(scene, self.seen, self.density, self.rng),
        )
        options = _promising(scene, index, [replace(member, slot=slot) for member in proposed])

        def placed(option: Hypothesis) -> Hypothesis | None:
            hidden = self._hide(option, [index])
            return hidden if hidden and _takes_part(hidden, index) else None

        return _rolled_out(placed, options)

    def steadied(self, scene: Hypothesis) -> Iterator[Hypothesis]:
        """With the visible objects that move set back a little, as the sensor's error allows."""
        motions, moves, *_ = scene.outcome
        moving = np.flatnonzero(~scene.hidden & (moves > scene.tremor)).tolist()
        ways = motions / np.maximum(moves, scene.tremor)[:, None]
        options = []
        for errors in (1, 2, 4) if moving else ():
            poses = scene.layout.moved(-ways * errors * (_SLIGHT + scene.noise / 2)).poses
            changes = {index: scene.members[index].at(poses[index]) for index in moving}
            options.append(changes)
        if moving:
            fitted = {
                i: m.at(m.fit.body.pose)
                for i, m in enumerate(scene.members)
                if m.fit and m.fit.is_certain
            }
            options.append(fitted)
        return _rolled_out(
            lambda changes: self.priced(scene.changing(changes), list(changes)), options
        )

    def settled(self, scene: Hypothesis) -> Iterator[Hypothesis]:
        """With the hidden objects where the simulation left them."""
        changes = {
            index: member.at(scene.outcome.poses[index])
            for index, member in enumerate(scene.members)
            if member.is_guess and scene.outcome.moves[index] > _SHIFTED
        }
        options = [scene.changing(changes)] if changes else []
        return _rolled_out(lambda option: self._hide(option, list(changes)), options)

    def _hide(self, scene: Hypothesis, indices: Sequence[int]) -> Hypothesis | None:
        """With these hidden objects nudged, unless the camera would then see one."""
        scene = self.nudge(scene, indices)
        return None if any(self.seen.would_show(scene.bodies[i]) for i in indices) else scene

    def _priced(self, member: Member) -> Member:
        surprise = self.refiner.misfit(member) if member.fit else 0.0
        if self.density and (member.is_hidden or (member.fit and member.fit.is_glimpse)):
            surprise += float(self.density.surprise(member.body.model, member.body.pose[None])[0])
        return replace(member, surprise=surprise)


def _rolled_out(
    make: Callable[[_Draft], Hypothesis | None], drafts: Sequence[_Draft]
) -> Iterator[Hypothesis]:
    """Options are dear, so only as many are made ahead as there are threads to make them."""

    def finish(draft: _Draft) -> Hypothesis | None:
        option = make(draft)
        return option and option.rolled_out()

    for first in range(0, len(drafts), THREADS):
        yield from filter(None, spread(finish, drafts[first : first + THREADS]))


def _takes_part(scene: Hypothesis, index: int) -> bool:
    """A simulation can change its outcome for an object that does nothing, so it is not asked."""
    own = involving(scene.contacts, np.arange(len(scene.members)) == index)
    shared = scene.contacts[own & (scene.contacts[:, SECOND] != GROUND)]
    pushes = shared[:, NORMAL + 2] * np.where(shared[:, FIRST] == index, 1, -1)
    return bool(((shared[:, GAP] < _TOUCHING) & (pushes < _BENEATH)).any())


def _promising(scene: Hypothesis, index: int, members: Sequence[Member]) -> list[Hypothesis]:
    def promise(option: Hypothesis) -> float:
        return option.cost - _MENDABLE * (
            option.unrest[option.hidden].sum() + option.overlaps.sum()
        )

    def tried(member: Member) -> tuple[float, Hypothesis]:
        option = scene.changing({index: member})
        return promise(option), option

    return [option for _, option in sorted(spread(tried, members), key=itemgetter(0))[:_NUDGED]]
