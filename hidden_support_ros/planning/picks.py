"""The support graph and the orders of picks, across a scene and its alternatives."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.library import Library
from hidden_support_ros.planning.removals import Removals
from hidden_support_ros.scene import Alternative, Scene, Support

SAFE = 0.5  # a pick is safe if it is less likely than this to disturb
_HEIGHT = 3.0  # the risk that a metre of height is worth
_BEARING = 0.1  # the share of an object's weight from which what bears it is surely a support
_LISTED = 0.1  # the least probability of a support, or of a move, that is reported
_SCENES = 2  # the likeliest, which are all that is planned for


def plan(
    scene: Scene, library: Library, noise: float, held: Collection[str] = (), up: Vector = LEVEL
) -> Scene:
    """Add `disturbs`, `would_move`, `picks_to_free`, `supports` and `pick_order`.

    The scene's world is the table's frame. The `held` objects are in the robot's grip.
    """
    planner = _Planner(scene, library, noise, held, up)
    parallel_map(lambda item: planner.risk((), item.id), scene.objects)  # each is kept for later
    order = planner.pick_order()
    objects = tuple(
        replace(
            item,
            disturbs=planner.risk((), item.id),
            would_move={
                name: chance
                for name, chance in planner.effect((), item.id).items()
                if chance >= _LISTED and name in planner.heights
            },
            picks_to_free=None
            if item.fixed
            else planner.shortened(planner.picks_to_free(item.id, order)),
        )
        for item in scene.objects
    )
    return replace(scene, objects=objects, supports=planner.supports(), pick_order=order)


class _Planner:
    def __init__(
        self, scene: Scene, library: Library, noise: float, held: Collection[str], up: Vector
    ) -> None:
        scenes = [Alternative(scene.weight, scene.objects), *scene.alternatives][:_SCENES]
        total = sum(weight for weight, _ in scenes)
        self._scenes = [
            (w / total, Removals(items, library, noise, held, up)) for w, items in scenes
        ]
        self._scene = scene
        self.heights = {item.id: float(item.body(library).centre @ up) for item in scene.objects}

    def risk(self, taken: Collection[str], pick: str) -> float:
        """The probability that the pick moves anything."""
        return sum(w * max(own.values(), default=0.0) for w, own in self._effects(taken, pick))

    def effect(self, taken: Collection[str], pick: str) -> dict[str, float]:
        chances: dict[str, float] = defaultdict(float)
        for weight, effect in self._effects(taken, pick):
            for name, chance in effect.items():
                chances[name] += weight * chance
        return dict(chances)

    def pick_order(self) -> tuple[str, ...]:
        """Of the objects in view, always the one with the least risk and burden, and high up."""
        left = [item.id for item in self._scene.objects if item.kind != "hidden" and not item.fixed]
        order: list[str] = []
        while left:
            burdens = self._scenes[0][1].burdens(order)
            least, pick = math.inf, ""
            for cost, name in sorted((burdens[n] - _HEIGHT * self.heights[n], n) for n in left):
                if cost < least:  # or no risk could be low enough, and a risk is dear to find
                    least, pick = min((least, pick), (cost + self.risk(order, name), name))
            order.append(pick)
            left.remove(pick)
        return tuple(order)

    def picks_to_free(
        self,
        target: str,
        order: Sequence[str],
        taken: tuple[str, ...] = (),
        waiting: frozenset[str] = frozenset(),
    ) -> tuple[str, ...] | None:
        """Safe picks that follow `taken` and end with the target, or None if there are none.

        Only what would move is cleared, the first in `order` first, and only until the target is
        safe. `waiting` are the objects that this one is being cleared for.
        """
        while self.risk(taken, target) >= SAFE:
            effect = self.effect(taken, target)
            in_the_way = (n for n in order if effect.get(n, 0) >= SAFE / 2 and n not in waiting)
            if (first := next(in_the_way, None)) is None:
                return None
            if (cleared := self.picks_to_free(first, order, taken, waiting | {target})) is None:
                return None
            taken = cleared
        return (*taken, target)

    def shortened(self, picks: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Without the picks that later ones make needless."""
        if picks is None:
            return None
        for place in range(len(picks) - 1):
            fewer = picks[:place] + picks[place + 1 :]
            if all(self.risk(fewer[:n], fewer[n]) < SAFE for n in range(place, len(fewer))):
                return self.shortened(fewer)
        return picks

    def supports(self) -> tuple[Support, ...]:
        """What bears another's weight, or touches one that would move without it."""
        chances: dict[tuple[str, str], float] = defaultdict(float)
        for weight, removals in self._scenes:
            for (upper, lower), share in removals.loads().items():
                sure = max(share / _BEARING, removals.effect((), lower).get(upper, 0.0))
                chances[lower, upper] += weight * min(float(sure), 1.0)
        return tuple(
            Support(lower, upper, min(chance, 1.0))
            for (lower, upper), chance in chances.items()
            if chance >= _LISTED and {lower, upper} <= self.heights.keys()
        )

    def _effects(self, taken: Collection[str], pick: str) -> list[tuple[float, dict[str, float]]]:
        """By scene, with weights. Past the first pick only the best counts: one looks again."""
        scenes = [(w, own) for w, own in self._scenes[: 1 if taken else None] if pick in own]
        total = sum(weight for weight, _ in scenes)
        return [(weight / total, own.effect(taken, pick)) for weight, own in scenes]
