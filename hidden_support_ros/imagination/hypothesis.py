"""A complete scene that might be the true one, and what it costs to believe in it.

Costs are roughly negative log probabilities, so they add, and only their differences matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Bools, Floats, kernel
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.perception.visible import Fit
from hidden_support_ros.physics.contacts import (
    FIRST,
    GAP,
    SECOND,
    Contacts,
    find_contacts,
    involving,
    renew_contacts,
)
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.rollout import roll_out
from hidden_support_ros.physics.statics import Statics, equilibrium, shoved, slack_for
from hidden_support_ros.threads import lazy

# Metres. The first two grow with the sensor's noise.
_OVERLAP = 0.0015  # that costs nothing: hulls and scans differ by as much
_TREMOR = 0.006  # a move that says little
_COLLAPSE = 0.06  # a move that is as bad as any
_PUSH = 0.01  # the most that statics is pushed the way that a simulation went

_UNREST, _FRAGILITY = 0.7, 0.8  # the weights of these among the costs


@dataclass(frozen=True, eq=False)
class Member:
    body: Body  # in the table's frame
    fit: Fit | None = None  # what the camera sees of it, if it is visible
    surprise: float = 0.0  # the cost of this pose, by the depth or by the generator
    pinned: bool = False  # it is held by something that is not modelled
    given: Finding | None = None  # an unknown box, or a hidden object of an earlier frame
    slot: int = -1  # shared with the members that could take its place

    @property
    def is_guess(self) -> bool:
        """Whether it was imagined for this frame."""
        return self.fit is None and self.given is None

    @property
    def is_hidden(self) -> bool:
        return self.fit is None and not self.body.model.box

    def at(self, pose: Floats) -> "Member":
        return replace(self, body=Body(self.body.model, pose))


class Outcome(NamedTuple):
    """What becomes of a scene that is let go."""

    motions: Floats
    moves: Floats  # metres
    poses: Floats
    fragility: Floats


@dataclass(frozen=True, eq=False)
class Hypothesis:
    members: tuple[Member, ...]  # the visible ones first
    library: Library
    noise: float  # metres: the sensor's
    layout: Layout
    contacts: Contacts
    guess: Floats | None = None  # of the motions, to start statics from
    push: Floats | None = None  # tells statics of a collapse that only a simulation saw
    ending: Outcome | None = None  # if more than statics has been tried

    @classmethod
    def of(
        cls, members: Sequence[Member], library: Library, noise: float, up: Floats = LEVEL
    ) -> "Hypothesis":
        bodies = [member.body for member in members]
        library = library.serving(bodies)
        layout = Layout.of(bodies, library, up)
        return cls(tuple(members), library, noise, layout, find_contacts(layout, library))

    def changing(self, changes: Mapping[int, Member]) -> "Hypothesis":
        """With members replaced, or one added at the index after the last."""
        members = tuple({**dict(enumerate(self.members)), **changes}.values())
        changed, rows = np.zeros(len(members), bool), np.arange(len(members)) % len(self.members)
        layout = self.layout.taking(rows)
        for index, (model, pose) in ((index, new.body) for index, new in changes.items()):
            changed[index], layout.classes[index] = True, self.library.index(model)
            layout.poses[index] = pose
        contacts = renew_contacts(self.contacts, layout, self.library, changed)
        guess, push = (motions[rows] * ~changed[:, None] for motions in self._bequest)
        return Hypothesis(members, self.library, self.noise, layout, contacts, guess, push)

    def without(self, index: int) -> "Hypothesis":
        kept = np.arange(len(self.members)) != index
        contacts = self.contacts[~involving(self.contacts, ~kept)]
        contacts[:, FIRST:] -= contacts[:, FIRST:] > index
        members = self.members[:index] + self.members[index + 1 :]
        layout = self.layout.taking(kept)
        return Hypothesis(members, self.library, self.noise, layout, contacts)

    def ending_at(self, poses: Floats) -> "Hypothesis":
        motions = self.layout.motions_to(poses, self.library)
        moves = self.layout.sizes(motions, self.library)
        return replace(self, ending=Outcome(motions, moves, poses, self.fragility))

    def rolled_out(self) -> "Hypothesis":
        return self.ending_at(
            roll_out(self.layout, self.library, self.contacts, self.noise, self.free)
        )

    @property
    def bodies(self) -> list[Body]:
        return [member.body for member in self.members]

    @lazy
    def hidden(self) -> Bools:
        return np.array([member.is_hidden for member in self.members], bool)

    @lazy
    def doubtful(self) -> Bools:
        """The members whose pose the camera does not fix."""
        return self.hidden | [bool(m.fit and not m.fit.is_certain) for m in self.members]

    @lazy
    def boxes(self) -> Bools:
        return np.array([bool(member.body.model.box) for member in self.members], bool)

    @lazy
    def free(self) -> Bools:
        return np.array([not member.pinned for member in self.members], bool)

    @property
    def tremor(self) -> float:
        return _TREMOR + self.noise

    @lazy
    def statics(self) -> Statics:
        slack = slack_for(self.noise)
        return equilibrium(
            self.layout, self.library, self.contacts, slack, self.free, self.guess, self.push
        )

    @lazy
    def outcome(self) -> Outcome:
        """Statics alone leaves out the fragility, which is too dear for a first look."""
        if self.ending:
            return self.ending
        motions, moves, _ = self.statics
        return Outcome(motions, moves, self.layout.poses, np.zeros(len(moves)))

    @lazy
    def overlaps(self) -> Floats:
        """The cost of each object's reaching into others, or into the table."""
        return _overlap_costs(self.contacts, len(self.members), _OVERLAP + self.noise / 2)

    @lazy
    def unrest(self) -> Floats:
        """The cost of each object's move."""
        moves = np.minimum(self.outcome.moves, _COLLAPSE) / self.tremor
        return np.asarray(_UNREST * np.log1p(moves**3))

    @lazy
    def fragility(self) -> Floats:
        """The cost of each object's giving way to a shove: a box on an apple stands by luck."""
        if self.ending:
            return self.ending.fragility
        moves = shoved(self.layout, self.library, self.contacts, slack_for(self.noise), self.free)
        return np.asarray(_FRAGILITY * np.log1p((moves / self.tremor) ** 2).mean(axis=0))

    @lazy
    def cost(self) -> float:
        surprise = sum(member.surprise for member in self.members)
        return float((self.unrest + self.overlaps + self.outcome.fragility).sum() + surprise)

    @lazy
    def _bequest(self) -> tuple[Floats, Floats]:
        """The guess and the push for a scene made from this one."""
        push = np.zeros((len(self.members), 6)) if self.push is None else self.push
        if self.ending:
            push = self.ending.motions * (_PUSH / np.maximum(self.ending.moves, 2 * _PUSH))[:, None]
        return self.statics.motions, push


@kernel
def _overlap_costs(contacts: Contacts, count: int, allowed: float) -> Floats:
    depths = np.zeros((count + 1, count + 1))  # GROUND finds the last row
    for index in range(len(contacts)):
        a, b = int(contacts[index, FIRST]), int(contacts[index, SECOND])
        depths[a, b] = depths[b, a] = max(depths[a, b], -contacts[index, GAP] - allowed)
    return np.log1p((depths[:count] / allowed) ** 2).sum(axis=1)
