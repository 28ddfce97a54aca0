"""A complete scene that might be the true one, and what it costs to believe in it.

Costs are roughly negative log probabilities, so they add, and only their differences matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Poses, Twists, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros._util.threads import lazy
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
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
from hidden_support_ros.physics.statics import CALM, Statics, equilibrium, shoved, slack_for

# Metres. The first two grow with the sensor's noise.
_OVERLAP = 0.0015  # that costs nothing: hulls and scans differ by as much
_TREMOR = 0.006  # a move that says little
_COLLAPSE = 0.06  # a move that is as bad as any
_PUSH = 0.01  # the most that statics is pushed the way that a simulation went

_MOTION, _FRAGILITY = 0.7, 0.8  # the weights of these among the costs


class Outcome(NamedTuple):
    """What becomes of a scene that is let go."""

    motions: Twists
    moves: Values  # metres
    poses: Poses
    fragility: Values


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A set of objects with their contacts. With d the distance that an object moves when let go,

    cost = Σ data cost + 0.7 log(1 + (d / tremor)³) + overlap cost + fragility.
    """

    members: tuple[Estimate, ...]  # the visible ones first
    library: Library
    noise: float  # metres: the sensor's
    layout: Layout
    contacts: Contacts
    warm_start: Twists | None = None  # of the motions, to start statics from
    push: Twists | None = None  # tells statics of a collapse that only a simulation saw
    ending: Outcome | None = None  # if more than statics has been tried

    @classmethod
    def of(
        cls, members: Sequence[Estimate], library: Library, noise: float, up: Vector = LEVEL
    ) -> "Hypothesis":
        bodies = [member.body for member in members]
        library = library.serving(bodies)
        layout = Layout.of(bodies, library, up)
        return cls(tuple(members), library, noise, layout, find_contacts(layout, library))

    def changing(self, changes: Mapping[int, Estimate]) -> "Hypothesis":
        """With members replaced, or one added at the index after the last."""
        members = tuple({**dict(enumerate(self.members)), **changes}.values())
        changed, rows = np.zeros(len(members), bool), np.arange(len(members)) % len(self.members)
        layout = self.layout.taking(rows)
        for index, (model, pose) in ((index, new.body) for index, new in changes.items()):
            changed[index], layout.classes[index] = True, self.library.index(model)
            layout.poses[index] = pose
        contacts = renew_contacts(self.contacts, layout, self.library, changed)
        warm_start, push = (motions[rows] * ~changed[:, None] for motions in self._for_successor)
        return Hypothesis(members, self.library, self.noise, layout, contacts, warm_start, push)

    def serving(self, bodies: Sequence[Body]) -> "Hypothesis":
        """The same, ready to be changed by these boxes."""
        library = self.library.serving([*self.bodies, *bodies])
        return replace(
            self, library=library, layout=Layout.of(self.bodies, library, self.layout.up)
        )

    def without(self, index: int) -> "Hypothesis":
        kept = np.arange(len(self.members)) != index
        contacts = self.contacts[~involving(self.contacts, ~kept)]
        contacts[:, FIRST:] -= contacts[:, FIRST:] > index
        members = self.members[:index] + self.members[index + 1 :]
        layout = self.layout.taking(kept)
        return Hypothesis(members, self.library, self.noise, layout, contacts)

    def ending_at(self, poses: Poses) -> "Hypothesis":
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
    def hidden(self) -> Flags:
        return np.array([member.kind == "hidden" for member in self.members], bool)

    @lazy
    def doubtful(self) -> Flags:
        """The members whose pose the camera does not fix."""
        return self.hidden | [bool(m.fit and not m.fit.is_certain) for m in self.members]

    @lazy
    def bounds(self) -> Flags:
        """The boxes that only bound a shape."""
        return np.array([bool(model.box) and not model.is_cuboid for model, _ in self.bodies], bool)

    @lazy
    def stretchable(self) -> Flags:
        """The cuboids in view, whose unseen sides are in doubt."""
        return self.free & [m.body.model.is_cuboid and m.origin == "seen" for m in self.members]

    @lazy
    def free(self) -> Flags:
        """What is only bounded might not fall as its box would, so it is held still."""
        return ~self.bounds & np.array([not (m.held or m.fixed) for m in self.members], bool)

    @property
    def is_calm(self) -> bool:
        """Nothing moves or overlaps, and every visible object shows enough to be placed."""
        is_placed = not any(m.fit and m.fit.is_barely_visible for m in self.members)
        return bool(is_placed and self.statics.moves.max() < CALM and self.overlaps.sum() < 1)

    @property
    def tremor(self) -> float:
        return _TREMOR + self.noise

    @lazy
    def statics(self) -> Statics:
        slack = slack_for(self.noise)
        return equilibrium(
            self.layout, self.library, self.contacts, slack, self.free, self.warm_start, self.push
        )

    @lazy
    def outcome(self) -> Outcome:
        """Statics alone leaves out the fragility, which is too dear for a first look."""
        if self.ending:
            return self.ending
        motions, moves, _ = self.statics
        return Outcome(motions, moves, self.layout.poses, np.zeros(len(moves)))

    @lazy
    def overlaps(self) -> Values:
        """The cost of each object's reaching into others, or into the table."""
        return _overlap_costs(self.contacts, len(self.members), _OVERLAP + self.noise / 2)

    @lazy
    def motion_costs(self) -> Values:
        """The cost of each object's move."""
        moves = np.minimum(self.outcome.moves, _COLLAPSE) / self.tremor
        return np.asarray(_MOTION * np.log1p(moves**3))

    @lazy
    def fragility(self) -> Values:
        """The cost of each object's giving way to a shove: a box on an apple stands by luck."""
        if self.ending:
            return self.ending.fragility
        moves = shoved(self.layout, self.library, self.contacts, slack_for(self.noise), self.free)
        return np.asarray(_FRAGILITY * np.log1p((moves / self.tremor) ** 2).mean(axis=0))

    @lazy
    def cost(self) -> float:
        data_cost = sum(member.data_cost for member in self.members)
        return float((self.motion_costs + self.overlaps + self.outcome.fragility).sum() + data_cost)

    @lazy
    def _for_successor(self) -> tuple[Twists, Twists]:
        """The guess and the push for a scene made from this one."""
        push = np.zeros((len(self.members), 6)) if self.push is None else self.push
        if self.ending:
            push = self.ending.motions * (_PUSH / np.maximum(self.ending.moves, 2 * _PUSH))[:, None]
        return self.statics.motions, push


@kernel
def _overlap_costs(contacts: Contacts, count: int, allowed: float) -> Values:
    depths = np.zeros((count + 1, count + 1))  # GROUND finds the last row
    for index in range(len(contacts)):
        a, b = int(contacts[index, FIRST]), int(contacts[index, SECOND])
        depths[a, b] = depths[b, a] = max(depths[a, b], -contacts[index, GAP] - allowed)
    return np.log1p((depths[:count] / allowed) ** 2).sum(axis=1)
