import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import block

from hidden_support_ros.geometry.poses import LEVEL, unit
from hidden_support_ros.physics.dynamics import Heap
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.planning.loads import Loads

CUBE, PLANK = (0.06, 0.06, 0.06), (0.2, 0.06, 0.02)


def heap_of(library, *bodies):
    return Heap.of(bodies, library.serving(bodies), np.ones(len(bodies), bool), LEVEL)


@given(st.floats(-0.05, 0.05), st.floats(0, 3))
def test_two_posts_share_a_planks_weight_by_the_law_of_the_lever(library, offset, gap):
    posts = [block((0.004, 0.06, 0.06), x) for x in (-0.08, 0.08)]
    plank = block((0.3, 0.06, 0.02), offset, z=0.06 + gap / 1000)
    heap = Heap.of([*posts, plank], library.serving([*posts, plank]), np.arange(3) == 2, LEVEL)
    left = 0.5 - offset / 0.16
    assert Loads.of(heap).carried[:2, 2] == pytest.approx([left, 1 - left], abs=0.03)


@settings(max_examples=20)
@given(st.floats(0, 0.002), st.floats(0, 6))
def test_a_lift_leaves_what_it_stood_on_and_what_it_only_brushes(library, gap, turn):
    x, y = (0.06 + gap) * np.array([np.cos(turn), np.sin(turn)])
    base = block((0.3, 0.3, 0.02))
    heap = heap_of(library, block(CUBE, z=0.02, turn=turn), block(CUBE, x, y, 0.02, turn), base)
    assert heap.lift(0, LEVEL).peak.max() < 0.001


def test_a_lift_carries_pushes_and_drops(library):
    stack = heap_of(library, block(CUBE), block(CUBE, z=0.06), block(CUBE, 0.3))
    assert (stack.lift(0, LEVEL).final > MOVED).tolist() == [False, True, False]
    row, slant = heap_of(library, block(CUBE), block(CUBE, 0.065)), unit(np.array([1.0, 0, 1]))
    assert row.lift(0, slant).final[1] > MOVED > row.lift(0, slant * [-1, 1, 1]).final[1]
    # The plank overhangs its post, and only the weight on its other end keeps it there.
    seesaw = block(CUBE), block(PLANK, 0.055, z=0.06), block(CUBE, -0.03, z=0.08)
    assert heap_of(library, *seesaw).lift(2, LEVEL).final[1] > MOVED


def test_an_object_that_lacks_a_support_does_not_fall_for_a_lift_that_it_needs_not(library):
    heap = heap_of(library, block(CUBE, z=0.1), block(CUBE, 0.0605, z=0.1))
    assert heap.lift(0, LEVEL).final[1] < 0.002


def test_what_was_taken_is_no_longer_in_the_way(library):
    heap = heap_of(library, block(CUBE), block(CUBE, z=0.06))
    assert heap.without(1).lift(0, LEVEL).peak.max() == 0
    assert heap.lift(0, LEVEL).final[1] > MOVED
