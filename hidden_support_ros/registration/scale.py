"""The factor by which a frame's objects differ from their meshes, if that is a few percent.

A depth that reads 5% long looks exactly like objects that are 5% too large, so the frame is
scaled until the meshes fit, and the answer scaled back to where the sensor measured it.
"""

import logging
from collections.abc import Sequence

import numpy as np

from hidden_support_ros.cell.survey import observe
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.registration.pool import Candidate
from hidden_support_ros.registration.proposals import Proposer
from hidden_support_ros.registration.scoring import Scorer
from hidden_support_ros.registration.seeds import Seeds

_log = logging.getLogger(__name__)

_STEP, _MAX_STEPS = 1.035, 4
_OBJECTS = 5  # the largest, which are all that is fitted again
_AROUND = 0.2  # radii from an object's surface, to which a larger one would reach
_FITTING = 0.9  # a fitness that leaves no doubt of the scale, less what noise takes
_BETTER = 0.08  # the gain in fitness that another scale must bring


def best_scale(
    frame: Frame, library: Library, chosen: Sequence[Candidate], scorer: Scorer, seeds: Seeds
) -> float:
    """What to multiply the depth by. It climbs from 1 while the largest objects fit better."""
    largest = sorted(chosen, key=lambda each: -each.image.area)[:_OBJECTS]
    if not largest:
        return 1.0
    fitness, noise = _fitness(largest, scorer, seeds), scorer.seen.noise
    if fitness > _FITTING - 2 * (noise / scorer.tolerance(largest[0].body.model)) ** 2:
        return 1.0
    # A pose that was followed from another view may only lack the refit that each scale gets.
    fitness = max(fitness, _refitted(frame, library, largest, 1.0)[1])
    tried = {1.0: fitness}
    for step in (_STEP, 1 / _STEP):
        scale, bodies, last = 1.0, largest, fitness
        for _ in range(_MAX_STEPS):
            scale *= step
            bodies, tried[scale] = _refitted(frame.scaled(scale), library, bodies, step)
            if tried[scale] <= last:
                break
            last = tried[scale]
    _log.debug("the fitness at each scale is %s", tried)
    best = max(tried, key=tried.__getitem__)
    return best if tried[best] > fitness + _BETTER else 1.0


def _refitted(
    frame: Frame, library: Library, earlier: Sequence[Candidate], step: float
) -> tuple[list[Candidate], float]:
    rng = np.random.default_rng(0)
    scorer = Scorer(observe(frame, library, rng), library)
    proposer, seeds, found = Proposer(scorer, [], 0), Seeds(scorer, rng), []
    for each in earlier:
        body = each.body.moved(make_pose(translation=(step - 1) * each.body.centre))
        if len(pixels := seeds.on(body)):
            found += proposer.polished(body, seeds.seed(pixels, [body.model], 0))
    return found, _fitness(found, scorer, seeds)


def _fitness(candidates: Sequence[Candidate], scorer: Scorer, seeds: Seeds) -> float:
    """The mean share of the pixels at each object that it explains, less those against it."""
    surfaces, shares = scorer.seen.surfaces, []
    for each in candidates:
        around = seeds.within(each.body, _AROUND * each.body.model.radius)
        area = surfaces.area(around[surfaces.ids.ravel()[around] == each.mask])
        shares.append(max(each.quality, 0) * each.image.area / max(area, each.image.area, 1e-9))
    return float(np.mean(shares)) if shares else 0.0
