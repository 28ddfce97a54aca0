"""What moves in one complete scene when objects are taken from it, one after another."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from hidden_support_ros._util.arrays import Bools, Flags, Floats, Points, Twists, Vector
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import (
    GAP,
    GROUND,
    NORMAL,
    SECOND,
    find_contacts,
    involving,
    islands,
    pairs,
)
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.rollout import roll_out
from hidden_support_ros.physics.statics import CALM, Statics, equilibrium, slack_for
from hidden_support_ros.scene import SceneObject

# Metres.
MOVED = 0.01  # the least that counts as a disturbance
_TOUCH = 0.003  # the gap over which a touch fades
_CLEAR = (CALM, 0.02)  # statics is believed outside this range of moves
_SHAKEN = 1.3  # times `MOVED`, for a box that is held in place and loses something beneath it
_STEEPNESS = 3  # of the probability, against the logarithm of a move


class Removals:
    """Objects go by id. A state is the set of those already taken."""

    def __init__(
        self,
        objects: Sequence[SceneObject],
        library: Library,
        noise: float,
        held: Collection[str],
        up: Vector,
    ) -> None:
        """`objects` are in the table's frame. The `held` ones need no support."""
        self._ids = [item.id for item in objects]
        bodies = [item.body(library) for item in objects]
        self._library, self._noise = library.serving(bodies), noise
        self._layout = Layout.of(bodies, self._library, up)
        self._contacts = find_contacts(self._layout, self._library)
        self._free = np.array([not (item.fixed or item.id in held) for item in objects], bool)
        self._warm_start: Twists | None = None
        self._warm_start = self._solve(frozenset(range(len(bodies)))).motions
        # A box that would not stay has the wrong shape or weight, so it is held where it is.
        self._perched = self._free & [item.kind == "unknown" for item in objects]
        self._perched &= self._layout.sizes(self._warm_start, self._library) > MOVED / 2
        self._free &= ~self._perched
        self._islands = islands(self._contacts, len(bodies))
        # Objects that do not touch through others cannot matter to each other, so answers repeat.
        self._statics, self._ends = cache(self._solve), cache(self._roll_out)
        self._effects = cache(self._effect)

    def __contains__(self, name: str) -> bool:
        return name in self._ids

    def effect(self, taken: Collection[str], pick: str) -> dict[str, float]:
        """For the objects that may move when `pick` goes, the probability that they do."""
        index = self._ids.index(pick)
        island = np.flatnonzero(self._islands == self._islands[index]).tolist()
        return self._effects(frozenset(i for i in island if self._ids[i] not in taken), index)

    def burdens(self, taken: Collection[str]) -> dict[str, float]:
        """How closely another touches each object: up to 1.5 from above, and 0.5 from the side.

        Statics misses the small rolls and slips that follow from such a touch.
        """
        contacts, _ = self._among(frozenset(i for i, n in enumerate(self._ids) if n not in taken))
        contacts = contacts[contacts[:, SECOND] != GROUND]
        closeness = np.exp(-contacts[:, GAP].clip(0) / _TOUCH)
        burdens, rise = np.zeros(len(self._ids)), contacts[:, NORMAL:GAP] @ self._layout.up
        for touched, upwards in zip(pairs(contacts).T, (-rise, rise), strict=True):
            np.maximum.at(burdens, touched, (upwards + 0.5) * closeness)
        return dict(zip(self._ids, burdens.tolist(), strict=True))

    def loads(self) -> dict[tuple[str, str], float]:
        """For each object and one that it rests on, the share of its weight that it puts there."""
        everything = frozenset(range(len(self._ids)))
        upwards = self._statics(everything).loads * self._contacts[:, NORMAL + 2]
        borne = np.zeros((len(self._ids) + 1,) * 2)
        np.add.at(borne, tuple(pairs(self._contacts).T), upwards)
        masses = self._library.shapes.masses[self._layout.classes]
        shares = (borne - borne.T)[:GROUND, :GROUND] / masses[:, None]
        return {(self._ids[a], self._ids[b]): shares[a, b] for a, b in np.argwhere(shares > 0)}

    def _effect(self, present: frozenset[int], pick: int) -> dict[str, float]:
        rest = present - {pick}
        if not rest:
            return {}
        change = self._statics(rest).motions - self._statics(present).motions
        moves = self._layout.sizes(change, self._library)[list(rest)]
        if _CLEAR[0] < moves.max() < _CLEAR[1]:
            moves = np.linalg.norm(self._ends(rest) - self._ends(present), axis=1)[list(rest)]
        if self._perched.any():
            moves += _SHAKEN * MOVED * (self._perched & self._resting_on(pick))[list(rest)]
        odds = (moves / MOVED) ** _STEEPNESS
        chances = (odds / (1 + odds)).tolist()
        return {self._ids[i]: p for i, p in zip(rest, chances, strict=True) if p > 0.02}

    def _resting_on(self, index: int) -> Flags:
        (first, second), rise = pairs(self._contacts).T, self._contacts[:, NORMAL + 2]
        upper = np.append(
            first[(second == index) & (rise > 0.3)], second[(first == index) & (rise < -0.3)]
        )
        return np.isin(np.arange(len(self._ids)), upper)

    def _among(self, present: frozenset[int]) -> tuple[Floats, Bools]:
        gone = np.ones(len(self._ids), bool)
        gone[list(present)] = False
        return self._contacts[~involving(self._contacts, gone)], self._free & ~gone

    def _solve(self, present: frozenset[int]) -> Statics:
        contacts, free = self._among(present)
        slack = slack_for(self._noise)
        return equilibrium(self._layout, self._library, contacts, slack, free, self._warm_start)

    def _roll_out(self, present: frozenset[int]) -> Points:
        """Where each centre ends."""
        if self._statics(present).moves.max() < _CLEAR[0]:
            return self._layout.centres(self._library)
        contacts, free = self._among(present)
        absent = [index for index in range(len(self._ids)) if index not in present]
        poses = self._layout.poses.copy()
        poses[absent, 2, 3] = 100.0 * np.add(absent, 1)  # out of every other's way
        layout = self._layout._replace(poses=poses)
        poses = roll_out(layout, self._library, contacts, self._noise, free)
        return layout._replace(poses=poses).centres(self._library)
