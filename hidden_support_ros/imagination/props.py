"""Hidden supports of no known class: level boxes that span the gap under what falls."""

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, OrientedPoints, Points, Rotations, Values
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import make_pose, yaws
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.unknown.prisms import Triangles, first_touch, triangles_of

# Metres.
_SIDES = (0.025, 0.18)  # of a footprint
_LOWEST = 0.012  # a smaller gap is an error of pose
_AGREEMENT = 0.03  # boxes this near each other are about the same guess

_DRAWN, _KEPT = 600, 10
_PLACE = 2.0  # the weight of that cost: a guess belongs in the middle of where it could be
_SLENDER = 6.0  # its height over its width, at most
_LATTICE = np.indices((5, 5, 4)).reshape(3, -1).T / [4, 4, 3] - 0.5
_SKIN = _LATTICE[(np.abs(_LATTICE[:, :2]) == 0.5).any(axis=1) | (_LATTICE[:, 2] == 0.5)]


def propose_props(
    hypothesis: Hypothesis,
    seen: Observation,
    density: Density,
    anchors: OrientedPoints,
    rng: np.random.Generator,
) -> list[tuple[Body, float]]:
    """Each with its cost: -log of the weight of all that have room in about its place, as a share.

    A box weighs by its footprint, and by the centres that the generator expects there.
    """
    places = rng.choice(anchors, _DRAWN)[:, :3]
    sides = np.exp(rng.uniform(np.log(_SIDES[0]), np.log(_SIDES[1]), (_DRAWN, 2)))
    turns = np.ascontiguousarray(yaws(rng.uniform(0, np.pi, _DRAWN))[:, :3, :3])
    offsets = sides * rng.uniform(-0.5, 0.5, (_DRAWN, 2))
    places[:, :2] += np.einsum("nij,nj->ni", turns[:, :2, :2], offsets)
    places[:, 2] -= _LOWEST * rng.uniform(0.5, 3, _DRAWN)
    moving = hypothesis.outcome.moves > hypothesis.tremor / 2
    falling, still = (_near(hypothesis, which, places) for which in (moving, ~moving))
    base, top = _spans(falling, still, turns, places, sides).T
    sizes = np.column_stack([sides, top - base])
    fits = np.flatnonzero((sizes[:, 2] > _LOWEST) & (sizes[:, 2] < _SLENDER * sides.min(axis=1)))
    places[:, 2] = (base + top) / 2
    skins = places[fits, None] + (_SKIN * sizes[fits, None]) @ turns[fits].transpose(0, 2, 1)
    fits = fits[~seen.shows_empty(skins.reshape(-1, 3)).reshape(skins.shape[:2]).any(axis=1)]
    if not len(fits):
        return []
    areas = sides[fits].prod(axis=1)
    costs = _rarity(places[fits], areas * np.exp(density.log_centres(places[fits])))
    merits = np.log(areas) / 2 - costs + rng.gumbel(0, 0.3, len(fits))
    return [
        (Box(make_pose(turns[index], places[index]), sizes[index]).cuboid, float(cost))
        for index, cost in zip(
            *(own[np.argsort(-merits)[:_KEPT]] for own in (fits, costs)), strict=True
        )
    ]


def _rarity(centres: Points, weights: Values) -> Values:
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2) / _AGREEMENT
    shares = np.exp(-(gaps**2) / 2) @ weights / weights.sum()
    return np.asarray(-np.log(shares.max()) / 2 - _PLACE * np.log(shares / shares.max()))


def _near(hypothesis: Hypothesis, which: Flags, places: Points) -> Triangles:
    """Of these members, the triangles that a box around one of the places could meet."""
    found = triangles_of([body for body, own in zip(hypothesis.bodies, which, strict=True) if own])
    low, high = places.min(axis=0) - _SIDES[1] * 0.7, places.max(axis=0) + _SIDES[1] * 0.7
    return found[((found.max(axis=1) > low) & (found.min(axis=1) < high))[:, :2].all(axis=1)]


@kernel
def _spans(
    falling: Triangles, still: Triangles, turns: Rotations, places: Points, sides: Floats
) -> Floats:
    """From each place down to the first surface, and up to the first, if that is one that falls."""
    spans, prism = np.zeros((len(places), 2)), np.empty((2, 3))
    for index, (x, y, z) in enumerate(places):
        turn, z = turns[index], max(z, _LOWEST / 2)
        for side, axis in np.ndindex(2, 2):
            middle = x * turn[0, axis] + y * turn[1, axis]
            prism[side, axis] = middle + (side - 0.5) * sides[index, axis]
        prism[0, 2], prism[1, 2] = z, z + 1
        top = first_touch(falling, turn, prism, 2, 1)
        if z + 1e-6 < top < first_touch(still, turn, prism, 2, 1):
            prism[0, 2], prism[1, 2] = -1.0, z
            base = -min(
                first_touch(still, turn, prism, 2, -1),
                first_touch(falling, turn, prism, 2, -1),
                0.0,
            )
            if base < z - 1e-6:
                spans[index, 0], spans[index, 1] = base, top
    return spans
