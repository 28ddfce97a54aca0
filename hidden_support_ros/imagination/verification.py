"""Letting a scene go in PyBullet, to see what statics cannot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.physics.contacts import GAP, islands, touching
from hidden_support_ros.physics.statics import CALM
from hidden_support_ros.physics.world import World

_TIME_STEP = 1 / 80
_LOOK = 0.1  # seconds
_ONWARD = 2  # what still moves is taken to go on for this many more looks
_TOUCHING = 0.004  # metres
_AT_REST = 0.0007  # metres in a look


class _Trial(NamedTuple):
    friction: float
    mass_deviation: float  # the deviation of a mass's logarithm
    looks: int
    is_local: bool  # only the doubtful objects and their neighbours move


_FIRST, _SECOND = _Trial(0.8, 0.0, 3, True), _Trial(0.62, 0.2, 4, False)


class Verifier:
    """One PyBullet world, reused for every hypothesis."""

    def __init__(self) -> None:
        self._world = World(time_step=_TIME_STEP)

    def simulate(self, hypothesis: Hypothesis, bound: float) -> Hypothesis:
        """The scene with its outcome. The run ends once it rests, or costs over `bound`."""
        return self._run(hypothesis, _FIRST, bound)

    def confirm(self, simulated: Hypothesis) -> Hypothesis:
        """Averaged with a longer run under other friction and masses, which luck will not pass."""
        outcomes = simulated.outcome, self._run(simulated, _SECOND, np.inf).outcome
        worse = max(outcomes, key=lambda outcome: outcome.moves.sum())
        # Between the two means: a true scene may fall under the wrong friction too.
        moves = ((np.sqrt(outcomes[0].moves) + np.sqrt(outcomes[1].moves)) / 2) ** 2
        return replace(simulated, ending=outcomes[0]._replace(motions=worse.motions, moves=moves))

    def _run(self, hypothesis: Hypothesis, trial: _Trial, bound: float) -> Hypothesis:
        # The same masses for every scene, so that chance favours none.
        factors = np.random.default_rng(0).lognormal(
            0, trial.mass_deviation, len(hypothesis.members)
        )
        # PyBullet would take a bounding box literally, so what touches one is rolled out.
        leaning, real = (
            touching(hypothesis.contacts, hypothesis.bounds),
            np.flatnonzero(~hypothesis.bounds),
        )
        last = hypothesis.layout
        if (leaning & ~hypothesis.bounds).any():
            ends = hypothesis.rolled_out().outcome.poses
            last = last._replace(poses=np.where(leaning[:, None, None], ends, last.poses))
        moving = _in_doubt(hypothesis, trial.is_local) & ~leaning
        self._world.reset(friction=trial.friction, up=hypothesis.layout.up)
        for index in real:
            self._world.add(hypothesis.members[index].body, not moving[index], factors[index])
        for _ in range(trial.looks):
            self._world.run(_LOOK)
            poses = last.poses.copy()
            poses[moving] = self._world.poses()[moving[real]]
            speeds = last.sizes(last.motions_to(poses, hypothesis.library), hypothesis.library)
            simulated, last = hypothesis.ending_at(poses), last._replace(poses=poses)
            if speeds.max() < _AT_REST or simulated.cost > bound:
                return simulated
        onward = simulated.outcome.moves + _ONWARD * speeds
        return replace(hypothesis, ending=simulated.outcome._replace(moves=onward))


def _in_doubt(hypothesis: Hypothesis, is_local: bool) -> Flags:
    """The free objects that might move, and those that they touch, directly if `is_local`."""
    restless = hypothesis.hidden | (hypothesis.statics.moves > CALM / 2) | (hypothesis.overlaps > 0)
    if hypothesis.ending:
        restless |= hypothesis.ending.moves > hypothesis.tremor / 2
    if hypothesis.push is not None:
        restless |= np.abs(hypothesis.push).max(axis=1) > CALM
    if not is_local:
        groups = islands(hypothesis.contacts, len(hypothesis.members))
        return np.asarray(np.isin(groups, groups[restless]) & hypothesis.free)
    close = hypothesis.contacts[hypothesis.contacts[:, GAP] < _TOUCHING]
    return np.asarray((restless | touching(close, restless)) & hypothesis.free)
