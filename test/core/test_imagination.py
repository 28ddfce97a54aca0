import json
from dataclasses import replace

import numpy as np
import pytest

from hidden_support_ros import Config, InputError, Scene
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.evaluation.calibrating import fit_calibration
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.imagination.belief import Belief
from hidden_support_ros.imagination.calibration import Calibration, Evidence
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.imagination.moves import Moves
from hidden_support_ros.imagination.pruning import pruned
from hidden_support_ros.imagination.refinement import Refiner
from hidden_support_ros.imagination.search import Search
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.world import World
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.registration.visible import fit_visible
from hidden_support_ros.simulation.still_life import photograph
from hidden_support_ros.simulation.views import random_view


@pytest.fixture(scope="module")
def scene(pipeline, demo):
    return pipeline.imagine(demo.frame)


def bodies_of(objects, library):
    return [Body(library[item.class_name], item.world_from_object) for item in objects]


def farthest_move(bodies):
    with World() as world:
        ends = world.let_go(bodies)
    return max(np.linalg.norm(a.centre - b.centre) for a, b in zip(bodies, ends, strict=True))


def test_the_scene_stands_and_would_not_without_its_guess(scene, library):
    assert farthest_move(bodies_of(scene.objects, library)) < 0.01
    assert farthest_move(bodies_of(scene.visible, library)) > 0.02
    assert not any(item.unexplained for item in scene.objects)


def test_doubts_are_distributions(scene, library):
    [guess] = scene.hidden
    assert set(guess.classes) == set(library.names)
    assert sum(guess.classes.values()) == pytest.approx(1)
    assert 0.5 < guess.probability < 1
    weights = [alternative.weight for alternative in scene.alternatives]
    assert all(0 < weight <= scene.weight for weight in weights)
    assert all(alternative.unlike(scene) for alternative in scene.alternatives)


def test_occupancy_is_high_at_the_hidden_can_and_nil_where_the_camera_saw_past(
    scene, demo, library
):
    grid = scene.hidden_occupancy
    nearest = np.linalg.norm(grid.positions - demo.bodies[0].centre, axis=1).argmin()
    assert 0.5 < grid.probabilities[nearest] <= grid.probabilities.max() <= 1
    seen = observe(demo.frame, library, np.random.default_rng(0))
    assert not seen.shows_empty(grid.centres).any()


def test_an_object_that_nothing_could_hold_is_unexplained_and_gets_no_guess(pipeline, demo):
    floating = demo.bodies[2].moved(make_pose(translation=[0, 0, 0.12]))
    [apple] = pipeline.imagine(photograph([floating], pipeline.library).frame).objects
    assert apple.unexplained
    assert apple.world_from_object[2, 3] > 0.1


def test_refinement_closes_an_error_of_pose_but_not_a_missing_support(demo, library):
    rng = np.random.default_rng(0)
    seen = observe(demo.frame, library, rng)
    fits = fit_visible(seen, library, Config().fit, rng)
    lifted = [fit.at(make_pose(translation=[0, 0, 0.003]) @ fit.body.pose) for fit in fits]
    refined = Refiner(seen).refine(Hypothesis.of(lifted, library, seen.noise), range(len(fits)))
    for fit, body, move in zip(fits, refined.bodies, refined.statics.moves, strict=True):
        assert abs(body.centre[2] - fit.body.centre[2]) < 0.001
        assert (move > 0.02) == (body.model.name in ("029_plate", "013_apple"))


@pytest.mark.parametrize("settings", [{"search.rounds": 0}, {"search.deadline": 1e-6}])
def test_with_no_effort_left_the_best_so_far_is_returned(demo, settings):
    scene = Pipeline(Config.from_flat(settings)).imagine(demo.frame)
    assert not scene.hidden
    assert {item.id for item in scene.objects if item.unexplained} == {"plate_1", "apple_1"}


@pytest.mark.parametrize(
    ("covered", "floating", "searches"), [(True, False, 1), (False, True, 1), (True, True, 3)]
)
def test_only_a_heap_that_falls_despite_a_guess_is_searched_again(
    demo, library, monkeypatch, covered, floating, searches
):
    adrift = demo.bodies[2].moved(make_pose(translation=[0.2, -0.1, 0.12]))
    frame = photograph([*demo.bodies[:3]] * covered + [adrift] * floating, library).frame
    run, calls = Search.run, []
    monkeypatch.setattr(Search, "run", lambda *given: calls.append(given) or run(*given))
    scene = Pipeline(Config.from_flat({"search.attempts": 3})).imagine(frame)
    assert len(calls) == searches
    assert len(scene.hidden) == covered
    assert sum(item.unexplained for item in scene.objects) == floating


def test_a_guess_that_holds_nothing_up_is_dropped_however_likely(pipeline, demo, library):
    rng, (can, *visible) = np.random.default_rng(0), demo.bodies
    seen = observe(demo.frame, library, rng)
    idle = can.moved(make_pose(translation=[0.6, 0, 0]))
    members = [Estimate(body, "seen") for body in visible]
    best = Hypothesis.of(
        [*members, Estimate(idle, "imagined"), Estimate(can, "imagined")], library, seen.noise
    ).rolled_out()
    density = Density.flat(pipeline.imaginer.card.grid, library)
    search = Search(Moves(seen, Refiner(seen), rng, density), None)
    certain = Calibration(log_odds=Evidence(0, 0, 0, 0, 10))
    kept = pruned(Belief(best, [], [], density), search, certain, 0.05).best.members
    assert [member.body for member in kept if member.is_new_guess] == [can]


def test_an_answer_does_not_depend_on_the_frames_before_it(pipeline, heaps, demo, scene):
    rng = np.random.default_rng(1)
    for heap in heaps:
        pipeline.imagine(random_view(heap, pipeline.library, rng).frame)
    again = replace(pipeline.imagine(demo.frame), timing_ms=scene.timing_ms)
    assert again.to_json() == scene.to_json()


def test_a_scene_of_the_first_release_opens():
    pose = np.eye(4).tolist()
    entry = {
        "id": "a",
        "kind": "hidden",
        "class": "x",
        "world_from_object": pose,
        "probability": 0.7,
    }
    text = json.dumps({"format": 1, "world_from_camera": pose, "objects": [entry], "timing_ms": {}})
    scene = Scene.from_json(text)
    assert (scene["a"].probability, scene["a"].disturbs, scene.weight) == (0.7, None, 1)


def test_calibration_recovers_a_known_law_and_survives_its_file(tmp_path):
    rng, law = np.random.default_rng(0), Calibration(log_odds=Evidence(1, 0, -2, 0.5, 0.3))
    evidence = np.column_stack([rng.normal(size=(4000, 4)), np.ones(4000)])
    right = rng.random(4000) < [law.probability(row) for row in evidence]
    (tmp_path / "own.json").write_text(fit_calibration(evidence, right).to_json(), "utf-8-sig")
    found = Calibration.load(str(tmp_path / "own.json")).log_odds
    assert found == pytest.approx(law.log_odds, abs=0.15)
    with pytest.raises(InputError, match="30 are needed"):
        fit_calibration(evidence[:5], right[:5])
