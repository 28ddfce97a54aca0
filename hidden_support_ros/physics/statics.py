"""What would move, from contacts alone: one long step under gravity, for the whole heap at once.

Gaps may close and friction holds within its pyramids. An object with no support moves by `FALL`,
and one that is in equilibrium by next to nothing, whatever rests on it.
"""

from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Bools, Floats, Ints, kernel
from hidden_support_ros.geometry.field import rotate_back
from hidden_support_ros.geometry.icp import add_fall
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import FIRST, GAP, GROUND, NORMAL, SECOND, Contacts
from hidden_support_ros.physics.layout import LEVER, Layout
from hidden_support_ros.physics.solver import contact_limits, solve

FALL = 0.05  # metres
CALM = 0.002  # metres: if nothing moves farther, the heap stands
FRICTION = 0.75
_SHOVES = 0.3 * FALL * np.array([(1, 0, 0), (-0.5, 0.866, 0), (-0.5, -0.866, 0)])
_STIFFNESS = 100  # of a contact, in mean masses: a stack of five sinks by about 0.5 mm


class Statics(NamedTuple):
    motions: Floats  # a turn and a slide per object, in its own frame
    moves: Floats  # metres: the size of each motion
    loads: Floats  # kg that press on each contact


def slack_for(noise: float) -> float:
    """The gap that counts as closed, given the sensor's noise. Hulls stand proud of a scan too."""
    return 0.001 + noise / 2


def equilibrium(
    layout: Layout,
    library: Library,
    contacts: Contacts,
    slack: Floats | float,
    free: Bools,
    guess: Floats | None = None,
    momentum: Floats | None = None,
) -> Statics:
    """Gaps up to `slack` count as closed. Objects that are not `free` are held where they are.

    `guess` is a start for the motions, and `momentum` the motions that would come without gravity.
    """
    masses = library.shapes.masses[layout.classes]
    goals = falls(layout, library, FALL, masses)
    if momentum is not None:
        goals[:, :, 6] += np.einsum("nij,nj->ni", goals[:, :, :6], momentum)
    gaps = np.maximum(contacts[:, GAP] - slack, 0)
    stiffness = _STIFFNESS * masses.sum() / max(len(masses), 1)
    limits = contact_limits(contacts, layout.poses, gaps, stiffness, FRICTION)
    motions, forces = solve(
        goals, limits, free, np.zeros((len(free), 6)) if guess is None else guess
    )
    return Statics(
        motions, layout.sizes(motions, library), forces.reshape(-1, 4).sum(axis=1) / FALL
    )


def shoved(
    layout: Layout, library: Library, contacts: Contacts, slack: float, free: Bools
) -> Floats:
    """For each of three sideways shoves, how much farther each object moves than without."""
    still = equilibrium(layout, library, contacts, slack, free).motions
    moves = []
    for shove in _SHOVES:
        momentum = np.hstack([np.zeros((len(free), 3)), shove @ layout.poses[:, :3, :3]])
        motions = equilibrium(layout, library, contacts, slack, free, still, momentum).motions
        moves.append(layout.sizes(motions - still, library))
    return np.array(moves)


def imbalances(layout: Layout, library: Library, contacts: Contacts, gap: float) -> Floats:
    """The share of its own weight that each object lacks support for, if its neighbours are fixed.

    Only contacts up to `gap` wide count.
    """
    closed = contacts[contacts[:, GAP] < gap]
    mirrored = closed[closed[:, SECOND] != GROUND]
    mirrored[:, NORMAL:GAP] *= -1
    mirrored[:, FIRST] = mirrored[:, SECOND]
    alone = np.concatenate([closed, mirrored])
    alone[:, SECOND] = GROUND
    moves = equilibrium(layout, library, alone, gap, np.ones(len(layout.classes), bool)).moves
    return np.asarray((moves / FALL - 1 / _STIFFNESS).clip(0, 1))


def falls(layout: Layout, library: Library, distance: Floats | float, weights: Floats) -> Floats:
    """For each object, the goal of dropping by `distance` without turning."""
    return _falls(*layout, library.shapes.spheres, distance + 0 * weights, weights)


@kernel
def _falls(
    classes: Ints, poses: Floats, up: Floats, spheres: Floats, distances: Floats, weights: Floats
) -> Floats:
    goals = np.zeros((len(classes), 6, 7))
    for index in range(len(classes)):
        own = rotate_back(poses[index], up[0], up[1], up[2])
        add_fall(
            goals[index], spheres[classes[index]], own, distances[index], weights[index], LEVER
        )
    return goals
