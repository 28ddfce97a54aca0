"""The parts of the last answer that a new view has no say in, and their place in the new one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hidden_support_ros.memory.motion import heaps_of
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.scene import Alternative, Scene, SceneObject

_SUNKEN = 0.02  # metres: an object whose centre is so far under this view's floor stands on another


def split_by_view(estimates: Sequence[Estimate]) -> tuple[list[Estimate], list[Estimate]]:
    """The objects of the heaps that show in this view, and those of the others."""
    is_seen = np.array([each.origin == "seen" for each in estimates], bool)
    if is_seen.all():
        return list(estimates), []
    is_above = np.array([each.body.centre[2] > -_SUNKEN for each in estimates])
    heaps = heaps_of(estimates, is_seen | is_above)
    is_here = np.isin(heaps, heaps[is_seen])
    return (
        [each for each, here in zip(estimates, is_here, strict=True) if here],
        [each for each, here in zip(estimates, is_here, strict=True) if not here],
    )


def restated(past: Scene, estimates: Sequence[Estimate]) -> Scene:
    """The last scene with only these of its objects, each with its present kind and origin."""
    now = {each.id: each for each in estimates}
    gone = {item.id for item in past.objects} - now.keys()
    scene = past.without(gone)
    picks = tuple(name for name in past.pick_order if name in now and now[name].kind != "hidden")

    def rest(ids: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in ids if name not in gone)

    def updated(item: SceneObject) -> SceneObject:
        if not (new := now.get(item.id)):
            return item
        return replace(
            item,
            kind=new.kind,
            origin=new.origin,
            probability=new.probability,
            would_move={name: item.would_move[name] for name in rest(item.would_move)},
            picks_to_free=item.picks_to_free and rest(item.picks_to_free),
        )

    has_doubt = bool(now) and not any(past[name].kind == "hidden" for name in gone)
    return replace(
        scene,
        objects=tuple(map(updated, scene.objects)),
        alternatives=tuple(
            Alternative(weight, tuple(map(updated, objects)))
            for weight, objects in scene.alternatives * has_doubt
        ),
        pick_order=picks,
        hidden_occupancy=scene.hidden_occupancy if now else None,
        next_view=scene.next_view if has_doubt else None,
    )


def joined(here: Scene, elsewhere: Scene) -> Scene:
    """Two scenes of one world as one. What is in view is picked first."""
    if not elsewhere.objects:
        return here
    main = here if any(not item.fixed for item in here.objects) else elsewhere
    other = elsewhere if main is here else here
    return replace(
        main,
        world_from_camera=here.world_from_camera,
        objects=here.objects + elsewhere.objects,
        alternatives=tuple(Alternative(w, own + other.objects) for w, own in main.alternatives),
        supports=here.supports + elsewhere.supports,
        pick_order=here.pick_order + elsewhere.pick_order,
        warnings=here.warnings,
        next_view=main.next_view or other.next_view,
    )
