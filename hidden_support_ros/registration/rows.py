"""Where further copies would lie, if a block of packed parts went on as it has begun."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.registration.pool import Candidate, Pool

_SAME = 0.01  # metres between two steps, or two places


def open_rows(pool: Pool) -> Iterator[tuple[Candidate, Vector]]:
    """Chosen parts, each with a step of its block that leads to a vacant place."""
    chosen, packed = pool.chosen, pool.packed
    count, blocks = connected_components(packed)
    for members in (np.flatnonzero(blocks == block) for block in range(count)):
        centres = np.array([chosen[member].body.centre for member in members])
        first, second = np.nonzero(packed[np.ix_(members, members)])
        steps: list[Vector] = []
        for step in centres[first] - centres[second]:
            if all(np.linalg.norm(step - other) > _SAME for other in steps):
                steps.append(step)
        for (member, centre), step in product(zip(members, centres, strict=True), steps):
            if np.linalg.norm(centres - centre - step, axis=1).min() > _SAME:
                yield chosen[member], step
