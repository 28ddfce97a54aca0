from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from hidden_support_ros import Alternative, Scene, SceneObject
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.planning.picks import SAFE, plan
from hidden_support_ros.planning.removals import Removals


def scene_of(bodies, names=None):
    names = names or [str(index) for index in range(len(bodies))]
    objects = (
        SceneObject(name, "visible", model.name, pose, 1.0)
        for name, (model, pose) in zip(names, bodies, strict=True)
    )
    return Scene(np.eye(4), tuple(objects), np.eye(4))


@pytest.fixture(scope="module")
def stack(demo):
    return scene_of(demo.bodies[:4], ["can", "plate", "apple", "box"])


def test_a_stack_is_taken_from_the_top(stack, library):
    scene = plan(stack, library, 0.0)
    assert [name for name in scene.pick_order if name != "box"] == ["apple", "plate", "can"]
    assert {link[:2] for link in scene.supports} == {("can", "plate"), ("plate", "apple")}
    # Without the thin plate, the apple would only settle on the can.
    assert [item.disturbs > SAFE for item in scene.objects] == [True, False, False, False]
    assert set(scene["can"].would_move) == {"plate", "apple"}
    assert scene["can"].picks_to_free == ("apple", "plate", "can")
    assert scene["box"].picks_to_free == ("box",)


def test_an_alternative_counts_by_its_weight(stack, library):
    _, plate, *_ = stack.objects
    aside = stack.objects[0].moved(np.eye(4) + 0.5 * np.eye(4, k=3))
    best = replace(
        stack, objects=stack.objects[:2], alternatives=(Alternative(0.3, (aside, plate)),)
    )
    scene = plan(best, library, 0.0)
    assert scene["can"].disturbs == pytest.approx(0.7, abs=0.05)
    assert scene.supports[0].probability == pytest.approx(0.7, abs=0.05)


def test_what_the_robot_holds_is_not_disturbed(stack, library):
    assert plan(stack, library, 0.0, held=["plate"])["can"].disturbs < 0.05


def test_the_picks_that_free_an_object_are_safe_and_no_fewer_would_do(heaps, library):
    lengths = []
    for heap in heaps:
        scene = plan(scene_of(heap), library, 0.0)
        removals = Removals(scene.objects, library, 0.0, (), LEVEL)
        assert sorted(scene.pick_order) == sorted(item.id for item in scene.objects)

        def is_safe(picks, removals=removals):
            effects = (removals.effect(picks[:place], pick) for place, pick in enumerate(picks))
            return all(max(effect.values(), default=0) < SAFE for effect in effects)

        for item in (item for item in scene.objects if item.picks_to_free):
            *before, last = item.picks_to_free
            lengths.append(len(before))
            assert last == item.id
            assert is_safe(item.picks_to_free)
            if 0 < len(before) <= 3:
                others = set(scene.pick_order) - {last}
                assert not any(
                    is_safe((*way, last)) for way in permutations(others, len(before) - 1)
                )
    assert max(lengths) >= 2


def test_the_command_line_says_how_to_free_an_object(tmp_path, demo, capsys):
    write_frame(demo.frame, tmp_path / "heap")
    command = ["imagine", str(tmp_path / "heap"), "--out", str(tmp_path / "out"), "--free"]
    assert main([*command, "hidden_1"]) == 0
    assert capsys.readouterr().out == "heap: apple_1 plate_1 hidden_1\n"
    assert main([*command, "spoon_1"]) == 2
    assert "there are plate_1" in capsys.readouterr().err.replace("cracker_box_1, ", "")
