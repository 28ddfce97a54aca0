"""Each object's lift and its risk, the support graph and the orders of picks."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Values, Vector
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.planning.freeing import picks_to_free
from hidden_support_ros.planning.lifts import Lifts, Ways
from hidden_support_ros.planning.order import Picker
from hidden_support_ros.planning.risk import SAFE, probability
from hidden_support_ros.scene import Scene, SceneObject, Support

__all__ = ["SAFE", "plan"]

_BLOCKED = 0.008  # metres: a cut into something fixed that no error of pose explains
_BEARING = 0.1  # the share of an object's weight from which what bears it is surely a support
_LISTED = 0.1  # the least probability of a support, or of a move, that is reported


class _Trial(NamedTuple):
    """The lift of one object from one scene, along its chosen direction."""

    weight: float  # of the scene
    lifts: Lifts
    way: Ways
    known: Values  # the hazard of moving each object
    unknown: float

    @classmethod
    def of(cls, weight: float, lifts: Lifts, way: Ways) -> "_Trial":
        return cls(weight, lifts, way, *lifts.hazards(way, lifts.whole))


def plan(
    scene: Scene,
    library: Library,
    held: Collection[str] = (),
    up: Vector = LEVEL,
    seen: Observation | None = None,
) -> Scene:
    """Add `lift`, `disturbs`, `would_move`, `picks_to_free`, `supports` and `pick_order`.

    The scene's world is the table's frame. The `held` objects are in the robot's grip.
    """
    objects = scene.objects
    loose = [index for index, item in enumerate(objects) if not item.fixed]
    if not loose:
        return scene
    lifts = Lifts(objects, library, held, up, seen)
    ways = dict(zip(loose, parallel_map(lifts.ways, loose), strict=True))
    pickable = np.array([item.kind != "hidden" and not item.fixed for item in objects])
    order, rows = Picker(lifts, ways).order(pickable)
    chosen = {index: own.only(rows[index]) for index, own in ways.items()}

    jobs = [(index, scene.weight, lifts, way) for index, way in chosen.items()]
    for weight, others in scene.alternatives[:1]:
        rival = Lifts(others, library, held, up, seen)
        jobs += [
            (index, weight, rival, rival.ways(place, chosen[index].directions))
            for index, place in _near_changes(objects, others, library).items()
        ]
    trials = defaultdict[int, list[_Trial]](list)
    for job, trial in zip(jobs, parallel_map(lambda job: _Trial.of(*job[1:]), jobs), strict=True):
        trials[job[0]].append(trial)

    planned, ids = list(objects), {item.id for item in objects}
    hazards, is_open = np.zeros((len(objects),) * 2), np.zeros(len(objects), bool)
    for index, own in trials.items():
        planned[index] = _judged(objects[index], own, ids)
        hazards[index], is_open[index] = own[0].known, lifts.blocked(chosen[index])[0] < _BLOCKED
    risks = np.array([item.disturbs or 0.0 for item in planned])
    for index, picks in picks_to_free(hazards, risks, order, is_open).items():
        planned[index] = replace(planned[index], picks_to_free=tuple(objects[i].id for i in picks))
    return replace(
        scene,
        objects=tuple(planned),
        supports=tuple(link for own in trials.values() for link in _supports(own, ids)),
        pick_order=tuple(objects[index].id for index in order),
    )


def _near_changes(
    best: Sequence[SceneObject], other: Sequence[SceneObject], library: Library
) -> dict[int, int]:
    """The loose objects of both scenes that are beside a difference, by their place in each."""
    ours, theirs = ({o.id: o.body(library).sphere for o in each} for each in (best, other))
    changes = [
        sphere
        for one, two in ((ours, theirs), (theirs, ours))
        for name, sphere in one.items()
        if np.abs(sphere - two.get(name, np.inf)).max() > MOVED / 2
    ]
    spheres, places = np.reshape(changes, (-1, 4)), {name: n for n, name in enumerate(theirs)}
    return {
        index: places[name]
        for index, (name, (*centre, radius)) in enumerate(ours.items())
        if name in places
        and not best[index].fixed
        and (np.linalg.norm(spheres[:, :3] - centre, axis=1) < spheres[:, 3] + radius).any()
    }


def _judged(item: SceneObject, trials: Sequence[_Trial], reported: Collection[str]) -> SceneObject:
    """With the mean outcome of its lift, over the scenes that have it."""
    risk, chances, total = 0.0, defaultdict[str, float](float), sum(t.weight for t in trials)
    for weight, lifts, _, known, unknown in trials:
        risk += weight / total * float(probability(float(known.sum()) + unknown))
        for other in np.flatnonzero(known).tolist():
            chances[lifts.objects[other].id] += weight / total * float(probability(known[other]))
    return replace(
        item,
        lift=trials[0].way.directions[0],
        disturbs=min(risk, 1.0),
        would_move=_listed(chances, reported),
    )


def _supports(trials: Sequence[_Trial], reported: Collection[str]) -> list[Support]:
    """What bears the weight of the object that these trials lift, or what it leans on."""
    chances, total = defaultdict[str, float](float), sum(trial.weight for trial in trials)
    for weight, lifts, way, *_ in trials:
        shares = lifts.whole.bearing(way.lifted)
        for lower in np.flatnonzero(shares).tolist():
            sure = min(float(shares[lower]) / _BEARING, 1.0)
            chances[lifts.objects[lower].id] += weight / total * sure
    upper = trials[0].lifts.objects[trials[0].way.lifted].id
    return [Support(lower, upper, chance) for lower, chance in _listed(chances, reported).items()]


def _listed(chances: Mapping[str, float], reported: Collection[str]) -> dict[str, float]:
    return {name: min(p, 1.0) for name, p in chances.items() if p >= _LISTED and name in reported}
