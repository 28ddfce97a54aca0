"""What would move, from contacts alone: one long step under gravity, for the whole heap at once.

Gaps may close and friction holds within its pyramids. An object with no support moves by `FALL`,
and one that is in equilibrium by next to nothing, whatever rests on it.
"""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    Flags,
    Floats,
    Indices,
    Poses,
    Quadratics,
    Spheres,
    Twists,
    Values,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import rotate_back
from hidden_support_ros.geometry.icp import add_fall
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import FIRST, GAP, GROUND, NORMAL, SECOND, Contacts
from hidden_support_ros.physics.layout import LEVER, Layout
from hidden_support_ros.physics.solver import contact_constraints, solve

FALL = 0.05  # metres
CALM = 0.002  # metres: if nothing moves farther, the heap stands
FRICTION = 0.75
_SHOVES = 0.3 * FALL * np.array([(1, 0, 0), (-0.5, 0.866, 0), (-0.5, -0.866, 0)])
_STIFFNESS = 100  # of a contact, in mean masses: a stack of five sinks by about 0.5 mm


class Statics(NamedTuple):
    motions: Twists  # a turn and a slide per object, in its own frame
    moves: Values  # metres: the size of each motion
    loads: Values  # kg that press on each contact


def slack_for(noise: float) -> float:
    """The gap that counts as closed, given the sensor's noise. Hulls stand proud of a scan too."""
    return 0.001 + noise / 2


def equilibrium(
    layout: Layout,
    library: Library,
    contacts: Contacts,
    slack: Values | float,
    free: Flags,
    warm_start: Twists | None = None,
    momentum: Twists | None = None,
) -> Statics:
    """Gaps up to `slack` count as closed. Objects that are not `free` are held where they are.

    `momentum` is the motion that each would make without gravity.
    """
    masses = library.shapes.masses[layout.classes]
    objectives = falls(layout, library, FALL, masses)
    if momentum is not None:
        objectives[:, :, 6] += np.einsum("nij,nj->ni", objectives[:, :, :6], momentum)
    gaps = np.maximum(contacts[:, GAP] - slack, 0)
    stiffness = _STIFFNESS * float(masses.sum()) / max(len(masses), 1)
    constraints = contact_constraints(contacts, layout.poses, gaps, stiffness, FRICTION)
    motions, forces = solve(
        objectives,
        constraints,
        free,
        np.zeros((len(free), 6)) if warm_start is None else warm_start,
    )
    return Statics(
        motions, layout.sizes(motions, library), forces.reshape(-1, 4).sum(axis=1) / FALL
    )


def shoved(
    layout: Layout, library: Library, contacts: Contacts, slack: float, free: Flags
) -> Annotated[Floats, "3 n"]:
    """For each of three sideways shoves, how much farther each object moves than without."""
    still = equilibrium(layout, library, contacts, slack, free).motions
    moves = []
    for shove in _SHOVES:
        momentum = np.hstack([np.zeros((len(free), 3)), shove @ layout.poses[:, :3, :3]])
        motions = equilibrium(layout, library, contacts, slack, free, still, momentum).motions
        moves.append(layout.sizes(motions - still, library))
    return np.array(moves)


def imbalances(layout: Layout, library: Library, contacts: Contacts, gap: float) -> Values:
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


def falls(
    layout: Layout, library: Library, distance: Values | float, weights: Values
) -> Quadratics:
    """For each object, the objective of dropping by `distance` without turning."""
    return _falls(*layout, library.shapes.spheres, distance + 0 * weights, weights)


@kernel
def _falls(
    classes: Indices, poses: Poses, up: Vector, spheres: Spheres, distances: Values, weights: Values
) -> Quadratics:
    objectives = np.zeros((len(classes), 6, 7))
    for index in range(len(classes)):
        own = rotate_back(poses[index], up[0], up[1], up[2])
        add_fall(
            objectives[index], spheres[classes[index]], own, distances[index], weights[index], LEVER
        )
    return objectives
