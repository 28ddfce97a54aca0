"""Fit models/pose_calibration.json on simulated validation frames. It takes about ten minutes.

Run it in a checkout after any change to the registration.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
import trimesh
from scipy.ndimage import gaussian_filter
from torch.nn.functional import binary_cross_entropy_with_logits

from hidden_support_ros._util.arrays import Flags, Floats
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.config import FitConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.calibrating import logistic_weights
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.matching import matched, surface_distances
from hidden_support_ros.evaluation.simulated import Selection, simulate_frames
from hidden_support_ros.evaluation.tally import GHOST_DISTANCE, NOISY_TOLERANCE, tolerance_for
from hidden_support_ros.evaluation.truth import Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.objects.prepare import prepare
from hidden_support_ros.registration.confidence import FILE, Cues, Network, PoseCalibration, cues_of
from hidden_support_ros.registration.visible import Registration
from hidden_support_ros.simulation.faults import FAULTS
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.parts import PACKED, POURED, part, part_names

# A depth that is off in scale moves every pose, which nothing in the frame can show.
SOME_FAULTS = tuple(name for name in FAULTS if name != "depth_scale")
# Whether there is noise, the faults, and whether the camera is a stereo one.
SENSORS = (
    (False, None, False),
    (True, None, False),
    (True, SOME_FAULTS, False),
    (False, ("black_floor", "object_size"), True),
)
UNITS, DECAY = 12, 5e-4  # of the hidden layer
Example = tuple[Cues, bool, bool, bool]  # and whether it is named, exists, and is right


def examples(job: tuple[Selection, bool, int]) -> list[Example]:
    selection, is_stereo, count = job
    shapes = {"totes": POURED, "packed": PACKED}.get(selection.kind)
    library = Library(map(part, part_names(shapes))) if shapes else Library.load()
    if selection.kind == "strangers":
        selection = replace(selection, others=Library(strangers()))
    rng, found = np.random.default_rng(selection.seed), list[Example]()
    with open_judge("pybullet") as judge:
        cases = list(simulate_frames(selection, count, library, judge))
    for frame, truth in cases:
        if is_stereo:
            frame = as_by_stereo(frame, rng)
            truth = truth.model_copy(update={"tolerance_mm": 1000 * NOISY_TOLERANCE})
        elif rng.random() < 0.5:
            frame = replace(frame, depth=frame.depth.round(3))
        present = sorted({item.class_name for item in truth.objects})
        own = library.only(present) if shapes else library
        # With a third of the classes left out, their objects are unknown ones.
        fewer = Library(model for model in library if rng.random() > 1 / 3 or len(own) == 1)
        if selection.others:
            for inputs in (Inputs("none", rng.random() < 0.5), Inputs("instances")):
                found += judged(inputs.of(frame, truth, library), truth, library, library)
            continue
        for inputs, known in (
            (Inputs("classes"), own),
            (Inputs("none", cell=bool(shapes) and rng.random() < 0.5), own),
            (Inputs("instances" if rng.random() < 0.5 else "both"), own),
            (Inputs("none" if rng.random() < 0.7 else "instances"), library if shapes else fewer),
        ):
            inputs = replace(inputs, color=rng.random() < 0.5)
            found += judged(inputs.of(frame, truth, library), truth, known, library)
    return found


def as_by_stereo(frame: Frame, rng: np.random.Generator) -> Frame:
    """Printed goods before a stereo camera: smooth, rounded and warped, with no steep faces."""
    assert frame.color is not None
    warp = 0.0012 / float(np.median(frame.depth[frame.depth > 0])) ** 2
    frame = SensorNoise(speckle=0, warp=warp, edge_loss=0.8).apply(frame, rng)
    depth, is_read, blur = frame.depth, frame.depth > 0, rng.uniform(1.5, 3.5)
    smooth = gaussian_filter(depth, blur) / (gaussian_filter(is_read.astype("f4"), blur) + 1e-6)
    slope = np.hypot(*np.gradient(smooth)) * frame.camera.fx / (smooth + 1e-6)
    is_rounded = np.abs(smooth - depth) < 0.006
    depth = np.where(is_rounded, smooth, depth) * (is_read & ~(is_rounded & (slope > 4)))
    rows, columns = np.indices(depth.shape)
    ink = np.ones(depth.shape)
    for high, wide in ((4, 30), (30, 4), (14, 14)):
        ink -= 0.25 * (rng.random(depth.shape) < 0.2)[rows // high, columns // wide]
    return replace(frame, depth=depth, color=(frame.color * ink[..., None]).astype(np.uint8))


def strangers() -> Iterator[ObjectModel]:
    """Plain shapes and tools, whose faces pieces of known objects would fit."""
    box, cylinder = trimesh.creation.box, trimesh.creation.cylinder
    handle = box((0.04, 0.05, 0.16)).apply_translation((0.02, 0, -0.07))
    meshes = [
        box((0.27, 0.18, 0.09)),
        box((0.2, 0.085, 0.085)),
        box((0.13, 0.13, 0.11)),
        box((0.22, 0.15, 0.025)),
        cylinder(0.065, 0.22),
        cylinder(0.025, 0.2),
        trimesh.creation.capsule(0.14, 0.04),
        trimesh.creation.capsule(0.13, 0.025).apply_transform(
            trimesh.transformations.rotation_matrix(np.pi / 2, (0, 1, 0))
        )
        + handle,
    ]
    return (prepare(mesh, f"stranger_{n}", 0.3) for n, mesh in enumerate(meshes))


def judged(frame: Frame, truth: Truth, known: Library, library: Library) -> Iterator[Example]:
    rng = np.random.default_rng(0)
    try:
        registration = Registration(observe(frame, known, rng), known, FitConfig(), rng)
        registration.search()
    except InputError:
        return
    pool, chosen = registration.pool, registration.pool.chosen
    gaps = surface_distances(
        truth.bodies(library), [each.body for each in chosen], GHOST_DISTANCE
    ).T
    yield from zip(
        cues_of(pool, registration.scorer).values(),
        (each.is_named for each in chosen),
        matched(gaps, GHOST_DISTANCE).tolist(),
        matched(gaps, tolerance_for(frame, truth)).tolist(),
        strict=True,
    )


def fitted(found: list[Example]) -> PoseCalibration:
    cues, named, exists, right = map(np.array, zip(*found, strict=True))
    return PoseCalibration(
        named=network(cues[named], right[named]),
        unnamed=network(cues[~named], right[~named]),
        exists=network(cues[~named], exists[~named]),
    )


def network(cues: Floats, events: Flags) -> Network:
    """The mean of a logistic regression and a hidden layer, which alone overfits the simulator."""
    torch.manual_seed(0)
    mean, deviation = cues[:, :-1].mean(axis=0), cues[:, :-1].std(axis=0) + 1e-3
    inputs = torch.tensor((cues[:, :-1] - mean) / deviation)
    first, last = (torch.nn.Linear(*shape).double() for shape in ((len(mean), UNITS), (UNITS, 1)))
    optimiser = torch.optim.LBFGS(
        [*first.parameters(), *last.parameters()], max_iter=300, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = last(first(inputs).tanh())[:, 0]
        total = binary_cross_entropy_with_logits(logits, torch.tensor(events).double())
        total = total + DECAY * (first.weight.square().sum() + last.weight.square().sum())
        total.backward()
        return total

    optimiser.step(loss)
    weights = first.weight.detach().numpy() / deviation
    hidden = np.column_stack([weights, first.bias.detach().numpy() - weights @ mean])
    linear = np.array(logistic_weights(cues, events)) / 2
    linear[-1] += last.bias.item() / 2
    outputs = last.weight.detach().numpy()[0] / 2
    return Network(
        linear=linear.round(3).tolist(),
        hidden=hidden.round(3).tolist(),
        outputs=outputs.round(3).tolist(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8, help="of each kind of tote; heaps get more")
    count = parser.parse_args().count
    base = Selection(Path("data"), split="validation", inputs=Inputs("both"))
    jobs = [
        (replace(base, kind=kind, noisy=noisy, faults=faults, seed=seed), is_stereo, count * times)
        for kind, times in (("totes", 1), ("packed", 1), ("heaps", 3), ("strangers", 4))
        for seed, (noisy, faults, is_stereo) in enumerate(SENSORS, 1)
    ]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        found = [example for own in workers.map(examples, jobs) for example in own]
    FILE.write_text(fitted(found).model_dump_json() + "\n")
    print(f"Wrote {FILE}, from {len(found)} poses")


if __name__ == "__main__":
    main()
