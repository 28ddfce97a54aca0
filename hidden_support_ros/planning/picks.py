"""Each object's lift and its risk, the support graph and the orders of picks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.planning.lifts import MARGIN, Lifts, Outlook
from hidden_support_ros.planning.order import SAFE, Hazards, pick_order, picks_to_free
from hidden_support_ros.planning.risk import probability
from hidden_support_ros.scene import Scene, SceneObject, Support

__all__ = ["SAFE", "plan"]

_SLANT = 0.05  # the risk that a horizontal lift would be worth, since arms prefer to go up
_SCRAPE = 0.003  # metres: a cut into something fixed that is worth a sure disturbance
_BLOCKED = 0.008  # metres: and one that no error of pose explains
_BEARING = 0.1  # the share of an object's weight from which what bears it is surely a support
_LISTED = 0.1  # the least probability of a support, or of a move, that is reported


class _Trial(NamedTuple):
    """The lift of one object in one scene, along its chosen direction."""

    weight: float  # of the scene
    objects: Sequence[SceneObject]
    outlook: Outlook
    row: int  # the direction's


def plan(
    scene: Scene,
    library: Library,
    noise: float,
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
    lifts = Lifts(objects, library, noise, held, up, seen)
    outlooks = dict(zip(loose, parallel_map(lifts.outlook, loose), strict=True))
    hazards = _table(outlooks, len(objects), up)
    pickable = np.array([item.kind != "hidden" and not item.fixed for item in objects])
    order, rows = pick_order(hazards, pickable, lifts.heights)

    trials = {i: [_Trial(scene.weight, objects, outlooks[i], rows[i])] for i in loose}
    if scene.alternatives:
        weight, others = scene.alternatives[0]
        rival, places = (
            Lifts(others, library, noise, held, up, seen),
            _near_changes(objects, others, library),
        )
        again = parallel_map(
            lambda i: rival.outlook(places[i], outlooks[i].directions[rows[i], None]), list(places)
        )
        for index, outlook in zip(places, again, strict=True):
            trials[index].append(_Trial(weight, others, outlook, 0))

    planned = list(objects)
    for index, own in trials.items():
        planned[index] = _judged(objects[index], own, {item.id for item in objects})
    risks = np.array([item.disturbs or 0.0 for item in planned])
    is_open = np.array(
        [i in outlooks and outlooks[i].blocked[rows[i]] < _BLOCKED for i in range(len(objects))]
    )
    chosen = hazards.known[np.arange(len(objects)), rows]
    for index, picks in picks_to_free(chosen, risks, order, is_open).items():
        planned[index] = replace(planned[index], picks_to_free=tuple(objects[i].id for i in picks))
    return replace(
        scene,
        objects=tuple(planned),
        supports=_supports(objects, trials),
        pick_order=tuple(objects[index].id for index in order),
    )


def _table(outlooks: dict[int, Outlook], count: int, up: Vector) -> Hazards:
    """A direction that was not tried costs more than any other."""
    shape = count, max(len(outlook.directions) for outlook in outlooks.values())
    table = Hazards(np.zeros((*shape, count)), np.zeros(shape), np.full(shape, 1e3))
    for index, outlook in outlooks.items():
        tried = index, slice(len(outlook.directions))
        table.known[tried], table.unknown[tried] = outlook.hazards()
        scrapes = (outlook.blocked + MARGIN).clip(0) / (_SCRAPE + MARGIN)
        table.costs[tried] = scrapes**2 + _SLANT * (1 - outlook.directions @ up)
    return table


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
    for weight, objects, outlook, row in trials:
        known, unknown = (each[row] for each in outlook.hazards())
        risk += weight / total * float(probability(known.sum() + unknown))
        for other in np.flatnonzero(known):
            chances[objects[other].id] += weight / total * float(probability(known[other]))
    return replace(
        item,
        lift=trials[0].outlook.directions[trials[0].row],
        disturbs=min(risk, 1.0),
        would_move={name: p for name, p in chances.items() if p >= _LISTED and name in reported},
    )


def _supports(
    objects: Sequence[SceneObject], trials: dict[int, list[_Trial]]
) -> tuple[Support, ...]:
    """What bears another's weight, or a part of it without which it would move."""
    drops = {
        (objects[lower].id, trial.objects[upper].id, number): trial.outlook.removal.drop[upper]
        for lower, own in trials.items()
        for number, trial in enumerate(own)
        for upper in np.flatnonzero(trial.outlook.removal.drop)
    }
    chances: dict[tuple[str, str], float] = defaultdict(float)
    for upper, own in trials.items():
        total = sum(trial.weight for trial in own)
        for number, (weight, others, outlook, _) in enumerate(own):
            for lower in np.flatnonzero(outlook.removal.borne > 0):
                link = others[lower].id, objects[upper].id
                odds = (drops.get((*link, number), 0.0) / MOVED) ** 3
                sure = max(outlook.removal.borne[lower] / _BEARING, odds / (1 + odds))
                chances[link] += weight / total * min(float(sure), 1.0)
    reported = {item.id for item in objects}
    return tuple(
        Support(lower, upper, min(chance, 1.0))
        for (lower, upper), chance in chances.items()
        if chance >= _LISTED and lower in reported
    )
