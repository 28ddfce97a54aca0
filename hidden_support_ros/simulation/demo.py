"""The demo's scenes, left to settle in the simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hidden_support_ros.geometry.poses import look_at
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.parts import solid_part
from hidden_support_ros.simulation.still_life import CAMERA, arrange, arrange_parcels, photograph
from hidden_support_ros.simulation.totes import Tote, pour
from hidden_support_ros.simulation.views import View, take_view

TOTE_PARTS = ("bracket_medium", "bushing_medium")
_TOTE, _POURED = Tote(np.array([0.28, 0.2, 0.08]), 0.02), 18


def demo_view(library: Library, seed: int = 0) -> View:
    return _settled(arrange(library, seed), library)


def parcels_view(seed: int = 0) -> View:
    """With instance masks alone."""
    return _unlabelled(_settled(arrange_parcels(seed), Library(())).with_instances())


def tote_view(seed: int = 0) -> View:
    """With no masks, and with the tote as the cell's fixtures."""
    parts = Library(map(solid_part, TOTE_PARTS))
    heap = pour(_TOTE, list(parts), _POURED, np.random.default_rng(seed))
    eye = look_at(np.array([0.0, -0.14, 0.52]), np.zeros(3))
    view = _unlabelled(take_view(heap, parts, CAMERA, eye, _TOTE.fixtures).in_color())
    fixtures = tuple(map(Box.of, view.fixtures))
    return replace(view, frame=replace(view.frame, floor_height=_TOTE.floor, fixtures=fixtures))


def _settled(bodies: Sequence[Body], library: Library) -> View:
    with World() as world:
        world.reset(bodies)
        world.settle(max_seconds=3.0)
        return photograph(world.bodies, library).in_color()


def _unlabelled(view: View) -> View:
    frame = replace(view.frame, labels=np.zeros_like(view.frame.labels), label_names={})
    return replace(view, frame=frame)
