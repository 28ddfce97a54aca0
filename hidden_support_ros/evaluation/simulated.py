"""Frame folders with truth, of heaps from a stored data set or simulated on the spot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from tqdm import tqdm

from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.cells import Cell, cell_heap
from hidden_support_ros.evaluation.judges import Judge
from hidden_support_ros.evaluation.truth import Truth, truth_of, write_truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.heaps import Heap
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import View, random_view
from hidden_support_ros.training.shards import Kind, Split, finished_heaps, read_scenes

_MOVED = 0.01  # metres
_VIEWS_PER_HEAP = 24
_MAX_CELL_HEAPS = 5000


@dataclass(frozen=True)
class Selection:
    """The same selection gives the same frames; `noisy` changes neither heaps nor views."""

    data: Path
    kind: Literal["heaps", "hard", "covers"] | Cell = "heaps"
    split: Split = "test"
    noisy: bool = False
    seed: int = 0
    others: Library | None = None  # objects that the library lacks, to be strangers


def simulate_frames(
    selection: Selection, count: int, library: Library, judge: Judge
) -> Iterator[tuple[Frame, Truth]]:
    """At most one frame of each heap, so fewer than `count` if the data set runs out."""
    frames = _frames(selection, library, judge)
    if (first := next(frames, None)) is None:
        raise InputError(f"{selection.data}: no {selection.split} heap gives a frame of this kind")
    wanted = islice(chain([first], frames), count)
    yield from tqdm(wanted, "simulate", count, unit="frame", disable=None)


def write_frames(
    selection: Selection, count: int, library: Library, judge: Judge, parent: Path
) -> dict[str, Path]:
    """The same as frame folders, by name."""
    group = selection.kind + ("_noisy" if selection.noisy else "")
    folders = {}
    for index, (frame, truth) in enumerate(simulate_frames(selection, count, library, judge)):
        folder = parent / f"{group}_{index:03d}"
        write_frame(frame, folder)
        write_truth(truth, folder)
        folders[folder.name] = folder
    return folders


def _frames(selection: Selection, library: Library, judge: Judge) -> Iterator[tuple[Frame, Truth]]:
    everything = Library([*(selection.others or ()), *library]) if selection.others else library
    for bodies, rng in _heaps(selection, library):
        if selection.kind == "hard" or selection.kind.endswith("covers"):
            view = _hard_view(bodies, everything, judge, rng)
        else:
            view = random_view(bodies, everything.serving(bodies), rng)
        # No answer could hold where the truth itself does not. The judges know no bins.
        if view is None or not (selection.kind == "bins" or _stands(bodies, judge)):
            continue
        hidden = [] if selection.kind == "bins" else np.flatnonzero(view.hidden).tolist()
        supporters = [index for index in hidden if _needs(view, [index], judge)]
        frame = as_sensed(view, selection.noisy, rng)
        names = {label: name for label, name in frame.label_names.items() if name in library}
        yield replace(frame, label_names=names), truth_of(view, supporters)


def _heaps(selection: Selection, library: Library) -> Iterator[tuple[Heap, np.random.Generator]]:
    kind = selection.kind
    if kind == "heaps" or kind == "hard" or kind == "covers":
        stored: Kind = "covers" if kind == "covers" else "heaps"
        for scene in finished_heaps(read_scenes(selection.data, stored, selection.split, library)):
            yield scene.bodies, np.random.default_rng([selection.seed, scene.heap])
        return
    for number in range(_MAX_CELL_HEAPS):
        rng = np.random.default_rng(
            [selection.seed, get_args(Split).index(selection.split), number]
        )
        yield cell_heap(kind, library, selection.others, rng), rng


def _hard_view(
    bodies: list[Body], library: Library, judge: Judge, rng: np.random.Generator
) -> View | None:
    tried: set[tuple[int, ...]] = {()}
    for _ in range(_VIEWS_PER_HEAP):
        view = random_view(bodies, library, rng)
        hidden = tuple(np.flatnonzero(view.hidden).tolist())
        if hidden not in tried and _needs(view, hidden, judge):
            return view
        tried.add(hidden)
    return None


def _needs(view: View, removed: Sequence[int], judge: Judge) -> bool:
    """Whether taking these objects away moves a visible one."""
    kept = [index for index in range(len(view.bodies)) if index not in removed]
    moves = np.linalg.norm(judge([view.bodies[index] for index in kept]), axis=1)
    return any(moves[place] > _MOVED and not view.hidden[index] for place, index in enumerate(kept))


def _stands(bodies: list[Body], judge: Judge) -> bool:
    return bool((np.linalg.norm(judge(bodies), axis=1) <= _MOVED).all())


def as_sensed(view: View, noisy: bool, rng: np.random.Generator) -> Frame:
    if noisy:
        return replace(SensorNoise().apply(view.frame, rng), world_from_camera=None)
    # A world at the table's own origin would give away the table's height and the heap's place.
    world_from_table = make_pose(translation=rng.uniform(-1, 1, 3)) @ about_z(
        rng.uniform(0, 2 * np.pi)
    )
    return replace(view.frame, world_from_camera=world_from_table @ view.table_from_camera)
