"""What would move if an object were gone, from statics among its neighbours alone."""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Values
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import (
    GAP,
    GROUND,
    NORMAL,
    REACH,
    Contacts,
    find_contacts,
    involving,
    pairs,
    renew_contacts,
)
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.physics.statics import Statics, equilibrium, shoved, slack_for

_NEIGHBOURS = 9  # that may move; all others are held, so the work is the same in any heap
_LOADED = 0.02  # of its weight: a neighbour that leans less is not shoved
# Metres.
_TOUCHING = 0.004  # beyond the slack
_STILL, _FALLING = 0.0003, 2 * MOVED  # one step is believed outside this range of moves
_AWAY = 100.0


class Removal(NamedTuple):
    """A value for each object. Moves are in metres."""

    borne: Values  # the share of the removed object's weight that it bore
    load: Values  # the force between the two, over its own weight
    unrest: Values  # how far it moves even with the removed object in place
    drop: Values  # how far from there it moves without
    onward: Values  # how far it moves in a second step, which tells rolling off from settling
    shaken: Values  # how far it then gives way to a sideways shove


class Removals:
    """Takes the objects of one layout away, each from the whole heap."""

    def __init__(self, layout: Layout, library: Library, noise: float, free: Flags) -> None:
        self._layout, self._library, self._free = layout, library, free
        self.slack = slack_for(noise)
        self.contacts = find_contacts(layout, library)
        self._centres = layout.centres(library)
        self._masses = library.shapes.masses[layout.classes]
        gaps = np.full((len(free) + 1,) * 2, REACH)
        np.minimum.at(gaps, tuple(pairs(self.contacts).T), self.contacts[:, GAP])
        self.touching = np.minimum(gaps, gaps.T)[:GROUND, :GROUND] < self.slack + _TOUCHING

    def __call__(self, index: int) -> Removal:
        own = np.arange(len(self._free)) == index
        others = self._neighbours(index)
        free = others | (own & self._free)
        contacts = self.contacts[involving(self.contacts, free)]
        before = equilibrium(self._layout, self._library, contacts, self.slack, free)
        is_own = involving(contacts, own)
        borne, load = self._loads(index, contacts[is_own], before.loads[is_own])
        if not others.any():
            return Removal(borne, load, before.moves, *np.zeros((3, len(own))))
        rest = contacts[~is_own]
        after = equilibrium(self._layout, self._library, rest, self.slack, others, before.motions)
        drop = others * self._layout.sizes(after.motions - before.motions, self._library)
        is_clear = not _STILL < drop.max() < _FALLING
        onward = drop if is_clear else self._step_on(index, rest, others, after)
        shaken = self._shake(rest, others & (load > _LOADED))
        return Removal(borne, load, before.moves, drop, onward, shaken)

    def _shake(self, contacts: Contacts, free: Flags) -> Values:
        if not free.any():
            return np.zeros(len(free))
        own = contacts[involving(contacts, free)]
        return np.asarray(shoved(self._layout, self._library, own, self.slack, free).max(axis=0))

    def _neighbours(self, index: int) -> Flags:
        """The free objects that touch it, and then the nearest that touch those."""
        first = self.touching[index] & self._free
        near = (first | self.touching[first].any(axis=0)) & self._free
        near[index] = False
        ranks = np.linalg.norm(self._centres - self._centres[index], axis=1) + ~first + 2 * ~near
        near[ranks.argsort()[_NEIGHBOURS:]] = False
        return np.asarray(near)

    def _loads(self, index: int, contacts: Contacts, loads: Values) -> tuple[Values, Values]:
        first, second = pairs(contacts).T
        other, count = np.where(first == index, second, first) + 1, len(self._free) + 1
        upwards = (
            loads * (contacts[:, NORMAL:GAP] @ self._layout.up) * np.where(first == index, 1, -1)
        )
        return (
            np.bincount(other, upwards, count)[1:] / self._masses[index],
            np.bincount(other, loads, count)[1:] / self._masses,
        )

    def _step_on(self, gone: int, contacts: Contacts, free: Flags, last: Statics) -> Values:
        """As in a rollout: with momentum, fresh contacts and less slack."""
        layout = self._layout.moved(last.motions)
        layout.poses[gone, 2, 3] = _AWAY
        contacts = renew_contacts(contacts, layout, self._library, last.moves > _STILL)
        speeds = last.motions, last.motions
        return equilibrium(layout, self._library, contacts, self.slack / 3, free, *speeds).moves
