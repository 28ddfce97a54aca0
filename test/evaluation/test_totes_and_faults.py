"""The simulator's parts, totes and faults."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.simulated import Selection, simulate_frames
from hidden_support_ros.evaluation.tally import tolerance_for
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import look_at, make_pose, transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.faults import FAULTS, Faults
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.parts import PACKED, POURED, part, part_names, solid_part
from hidden_support_ros.simulation.totes import Tote, pack_goods, pour_parts, random_tote
from hidden_support_ros.simulation.views import take_view


def bounds(body):
    points = transform(body.pose, body.model.mesh.vertices)
    return np.array([points.min(axis=0), points.max(axis=0)])


def assert_inside(tote, heap, slack):
    low, high = np.array([bounds(body) for body in heap]).transpose(1, 0, 2)
    assert (np.abs([low, high])[..., :2] < tote.inside[:2] / 2 + slack).all()
    assert low[:, 2].min() == pytest.approx(tote.floor, abs=slack)


@pytest.mark.parametrize("shape", POURED + PACKED)
def test_a_part_is_a_closed_solid(shape):
    mesh = trimesh.Trimesh(*part(f"{shape}_small").mesh)
    assert mesh.is_volume
    assert mesh.euler_number == (0 if shape in ("nut", "bushing") else 2)


@pytest.mark.parametrize("seed", range(3))
def test_poured_parts_lie_at_rest_in_their_tote(seed):
    tote = Tote(np.array([0.2, 0.14, 0.09]), floor=0.012)
    heap = pour_parts(tote, solid_part, np.random.default_rng(seed))
    assert 25 <= len(heap) <= 50
    assert_inside(tote, heap, slack=0.001)
    with open_judge("pybullet") as judge:
        assert np.median(np.linalg.norm(judge.among(tote.fixtures)(heap), axis=1)) < 0.001


@pytest.mark.parametrize("seed", range(30))
def test_packed_goods_fit_their_tote_and_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    tote, faults = random_tote(rng), Faults(("object_size",), seed)
    heap = pack_goods(tote, lambda name: faults.as_made(solid_part(name)), rng)
    assert_inside(tote, heap, slack=1e-6)
    low, high = np.array([bounds(body) for body in heap]).transpose(1, 0, 2)
    overlaps = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None]) > 1e-6).all(axis=2)
    assert np.array_equal(overlaps, np.eye(len(heap)))


def test_flush_faces_show_a_faint_seam_in_colour_and_none_in_depth():
    carton = part("carton_small")
    pair = [Body(carton, make_pose(translation=[x, 0, 0])) for x in carton.bounds[:, 0]]
    camera = Camera(300.0, 300.0, 39.5, 9.5, 80, 20)
    above = look_at(np.array([0, -1e-3, 0.4]), np.zeros(3))
    frame = take_view(pair, Library([carton]), camera, above).in_color().frame
    assert np.ptp(frame.depth[10, 20:60]) < 1e-5
    brightness = frame.color[10, 20:60].sum(axis=1) / frame.color[10, 20].sum()
    assert np.flatnonzero(brightness < 0.98).tolist() == [20]
    assert brightness.min() > 0.85


def test_totes_repeat_and_clean_ones_are_scored_at_2_mm():
    library, clean = Library(map(part, part_names(POURED))), Selection(Path(), "totes")
    cases = [
        next(simulate_frames(own, 1, library, None))
        for own in (clean, clean, replace(clean, noisy=True))
    ]
    (frame, truth), (again, _), (_, of_noisy) = cases
    assert np.array_equal(frame.depth, again.depth)
    assert truth.model_dump()["objects"] == of_noisy.model_dump()["objects"]
    assert [tolerance_for(*case) for case in cases] == [0.002, 0.002, 0.01]


@pytest.fixture(scope="module")
def whole(view):
    return view.in_color().with_instances()


def faulty(view, *names, seed=0):
    return Faults(names, seed).apply(view.frame, view)


def test_faults_are_seeded_and_half_are_drawn(whole):
    draws = [Faults.draw((), np.random.default_rng(seed)).names for seed in range(200)]
    assert all(70 < sum(name in names for names in draws) < 130 for name in FAULTS)
    assert Faults.draw(["hole_lines"], np.random.default_rng(0)).names == ("hole_lines",)
    first, again, other = (faulty(whole, *FAULTS, seed=seed) for seed in (0, 0, 1))
    for image in ("depth", "labels", "instances"):
        assert np.array_equal(getattr(first, image), getattr(again, image))
        assert not np.array_equal(getattr(first, image), getattr(other, image))


def test_the_depth_is_off_by_one_factor_of_up_to_5_percent(whole):
    ratios = [faulty(whole, "depth_scale", seed=s).depth / whole.frame.depth for s in range(20)]
    assert np.ptp(ratios, axis=(1, 2)).max() < 1e-6
    assert 0.04 < np.abs(np.subtract(ratios, 1)).max() <= 0.05


def test_objects_off_their_meshes_come_to_rest_on_each_other(heap):
    remade = Faults(("object_size",), 0).remade(heap, [])
    sizes = [
        np.ptp(new.model.bounds, axis=0) / np.ptp(old.model.bounds, axis=0)
        for old, new in zip(heap, remade, strict=True)
    ]
    assert np.ptp(sizes, axis=1).max() < 1e-5 < np.ptp(sizes)
    assert np.abs(np.subtract(sizes, 1)).max() <= 0.05
    can, plate, box = map(bounds, remade)
    assert [can[0, 2], box[0, 2], plate[0, 2]] == pytest.approx([0, 0, can[1, 2]], abs=0.002)


def test_blended_edges_fly_between_an_object_and_the_table(whole):
    true, depth = whole.frame.depth, faulty(whole, "blended_edges").depth
    row, column = np.argwhere(whole.instances == 1)[0]  # at the plate's far rim
    assert true[row, column] + 0.005 < depth[row, column] < true[row - 1, column] - 0.005
    assert (depth != true).mean() < 0.05


def test_a_black_floor_is_only_the_totes_own(view, heap, library):
    tote = Tote(np.array([0.3, 0.3, 0.05]), floor=0.01)
    bodies = [heap[0].moved(make_pose(translation=[0, 0, tote.floor]))]
    inside = take_view(bodies, library, view.frame.camera, view.table_from_camera, tote.fixtures)
    lost = faulty(inside.in_color(), "black_floor").depth == 0
    rows, columns = np.nonzero(lost)
    points = inside.frame.camera.back_project(rows, columns, inside.frame.depth[lost])
    points = transform(view.table_from_camera, points)
    assert np.abs(points).max(axis=0) == pytest.approx([0.15, 0.15, 0.01], abs=0.02)
    assert points[:, 2] == pytest.approx(0.01, abs=1e-4)
    assert lost[inside.floor_pixels].mean() == pytest.approx(0.98, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_holes_are_whole_rows_and_columns(whole, seed):
    is_read = faulty(whole, "hole_lines", seed=seed).depth > 0
    assert np.array_equal(is_read, np.outer(is_read.any(axis=1), is_read.any(axis=0)))
    assert 0.25 <= is_read.mean() <= 0.82


def test_a_segmenter_misses_misnames_and_invents_objects(whole):
    true, shown = whole.frame, [whole.instances == index for index in (1, 2)]
    missed, misnamed = faulty(whole, "missed_instances"), faulty(whole, "wrong_classes")
    for frame in (missed, misnamed):
        assert any(np.array_equal(frame.labels != true.labels, pixels) for pixels in shown)
    assert np.array_equal(missed.labels > 0, missed.instances > 0)
    assert np.array_equal(misnamed.instances, true.instances)
    assert np.array_equal(misnamed.labels > 0, true.labels > 0)
    invented = faulty(whole, "false_blobs")
    blobs = invented.instances > len(whole.bodies)
    assert set(invented.labels[blobs]) <= set(true.label_names)
    assert blobs.any()
    assert np.array_equal(invented.labels[~blobs], true.labels[~blobs])


def test_noise_moves_both_masks_alike_and_colour_alters_no_depth(view, whole):
    plain, noisy = (SensorNoise().apply(v.frame, np.random.default_rng(0)) for v in (view, whole))
    assert np.array_equal(noisy.instances > 0, noisy.labels > 0)
    assert np.array_equal(noisy.depth, plain.depth)
    assert np.std(noisy.color - whole.frame.color.astype(float)) == pytest.approx(3, abs=0.1)
