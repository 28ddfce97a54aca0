from hypothesis import given, settings
from hypothesis import strategies as st

from hidden_support_ros.inputs.pairing import MAX_ITEMS, Pairing, Recent

PERIOD = 1 / 30


def play(pairing, frames, lag, every=1, offset=0.0):
    """A 30 Hz camera whose segmentation is `lag` frames behind. Yields pairs as they form."""
    for tick in range(-abs(lag), frames + abs(lag)):
        if 0 <= tick < frames:
            pairing.add_depth(tick * PERIOD, tick)
        if 0 <= (late := tick - lag) < frames and late % every == 0:
            pairing.add_labels(late * PERIOD + offset, late)
        for stamp, pair in pairing.pairs.newest_first():
            pairing.pairs.drop_through(stamp)
            yield pair


@settings(derandomize=True, deadline=None)
@given(lag=st.integers(-40, 40), every=st.integers(1, 7), offset=st.floats(-0.01, 0.01))
def test_each_segmentation_meets_its_own_depth_however_late(lag, every, offset):
    pairs = play(Pairing(0.02, max_delay=2), 60, lag, every, offset)
    assert list(pairs) == [(frame, frame) for frame in range(0, 60, every)]


def test_a_looping_bag_keeps_pairing():
    pairing = Pairing(0.02, max_delay=2)
    first, second = (list(play(pairing, 200, lag=10, every=3)) for _ in range(2))
    assert first == second != []


def test_a_segmentation_later_than_the_limit_meets_nothing():
    pairs = play(Pairing(0.02, max_delay=1), 100, lag=45)
    assert all(depth >= 69 for depth, _ in pairs)  # only the last second, once the camera stops


def test_stamps_that_barely_advance_do_not_fill_the_memory():
    recent = Recent(span=1)
    for tick in range(2 * MAX_ITEMS):
        recent.add(tick * 1e-6, tick)
    assert len(recent.newest_first()) == MAX_ITEMS
