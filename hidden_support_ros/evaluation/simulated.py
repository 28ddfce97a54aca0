"""Frame folders with truth, of heaps from a stored data set or simulated on the spot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from tqdm import tqdm

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.cells import Cell, cell_heap
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import Judge
from hidden_support_ros.evaluation.tally import NOISY_TOLERANCE, PARTS_TOLERANCE
from hidden_support_ros.evaluation.truth import Truth, truth_of, write_truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, save_model
from hidden_support_ros.simulation.faults import Faults
from hidden_support_ros.simulation.heaps import Heap
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.parcels import parcel_heap
from hidden_support_ros.simulation.parts import PACKED, POURED, part, part_names, solid_part
from hidden_support_ros.simulation.totes import pack_goods, pour_parts, random_tote
from hidden_support_ros.simulation.views import View, random_camera, random_view, take_view
from hidden_support_ros.training.shards import Kind, Split, finished_heaps, read_scenes

_MOVED = 0.01  # metres
_VIEWS_PER_HEAP = 24
_MAX_CELL_HEAPS = 5000
TOTE_SHAPES = {"totes": POURED, "packed": PACKED}  # by kind


@dataclass(frozen=True)
class Selection:
    """The same selection gives the same heaps and views, whatever `noisy` and `inputs` are."""

    data: Path
    kind: Literal["heaps", "hard", "covers", "totes", "packed", "parcels"] | Cell = "heaps"
    split: Split = "test"
    noisy: bool = False
    seed: int = 0
    others: Library | None = None  # objects that the library lacks, to be strangers
    faults: tuple[str, ...] | None = None  # as `Faults.draw` takes them; None for no faults
    inputs: Inputs = Inputs("classes")  # noqa: RUF009


class _Setup(NamedTuple):
    bodies: Heap
    fixtures: Heap
    rng: np.random.Generator
    faults: Faults
    viewpoint: Pose | None = None  # a tote's


def write_parts(kind: str, folder: Path) -> None:
    """The library that totes of this kind are filled from."""
    for name in part_names(TOTE_SHAPES[kind]):
        save_model(part(name), folder / f"{name}.npz")


def simulate_frames(
    selection: Selection, count: int, library: Library, judge: Judge | None
) -> Iterator[tuple[Frame, Truth]]:
    """At most one frame of each heap, so fewer than `count` if the data set runs out."""
    frames = _frames(selection, library, judge)
    if (first := next(frames, None)) is None:
        raise InputError(f"{selection.data}: no {selection.split} heap gives a frame of this kind")
    wanted = islice(chain([first], frames), count)
    yield from tqdm(wanted, "simulate", count, unit="frame", disable=None)


def write_frames(
    selection: Selection, count: int, library: Library, judge: Judge | None, parent: Path
) -> dict[str, Path]:
    """The same as frame folders, by name."""
    group = selection.kind + "_faults" * (selection.faults is not None) + "_noisy" * selection.noisy
    folders = {}
    for index, (frame, truth) in enumerate(simulate_frames(selection, count, library, judge)):
        folder = parent / f"{group}_{index:03d}"
        write_frame(frame, folder)
        write_truth(truth, folder)
        folders[folder.name] = folder
    return folders


def _frames(
    selection: Selection, library: Library, judge: Judge | None
) -> Iterator[tuple[Frame, Truth]]:
    everything = Library([*(selection.others or ()), *library]) if selection.others else library
    for bodies, fixtures, rng, faults, viewpoint in _setups(selection, library):
        supporters = []
        if viewpoint is not None:
            # A toteful is too slow to judge again for each of its many hidden parts.
            view = take_view(bodies, everything, random_camera(rng), viewpoint, fixtures)
        elif judge is None:
            raise InputError("these frames need a judge to find out what supports what")
        else:
            local = judge.among(fixtures)
            if selection.kind == "hard" or selection.kind.endswith("covers"):
                found = _hard_view(bodies, everything, local, rng)
            else:
                # Parcels seldom hide a supporter from a random view, so half get a hard one.
                is_hard = selection.kind == "parcels" and rng.random() < 0.5
                found = _hard_view(bodies, everything, local, rng) if is_hard else None
                found = found or random_view(bodies, everything, rng, fixtures=fixtures)
            # No answer could hold where the truth itself does not.
            if found is None or not _stands(bodies, local):
                continue
            view, hidden = found, np.flatnonzero(found.hidden).tolist()
            supporters = [index for index in hidden if _needs(view, [index], local)]
        frame = as_sensed(view.in_color().with_instances(), selection.noisy, rng)
        names = {label: name for label, name in frame.label_names.items() if name in library}
        frame = faults.apply(replace(frame, label_names=names), view)
        notes = {"faults": faults.names, "tolerance_mm": _tolerance_mm(selection)}
        yield selection.inputs.withheld(frame), truth_of(view, supporters).model_copy(update=notes)


def _tolerance_mm(selection: Selection) -> float | None:
    if selection.faults is not None:
        return 1000 * NOISY_TOLERANCE
    return 1000 * PARTS_TOLERANCE if selection.kind == "totes" and not selection.noisy else None


def _setups(selection: Selection, library: Library) -> Iterator[_Setup]:
    def draw_faults(rng: np.random.Generator) -> Faults:
        named = selection.faults
        return Faults() if named is None else Faults.draw(named, rng.spawn(1)[0])

    kind = selection.kind
    if kind == "heaps" or kind == "hard" or kind == "covers":
        stored: Kind = "covers" if kind == "covers" else "heaps"
        for scene in finished_heaps(read_scenes(selection.data, stored, selection.split, library)):
            rng = np.random.default_rng([selection.seed, scene.heap])
            faults = draw_faults(rng)
            yield _Setup(faults.remade(scene.bodies, []), [], rng, faults)
        return
    for number in range(_MAX_CELL_HEAPS):
        rng = np.random.default_rng(
            [selection.seed, get_args(Split).index(selection.split), number]
        )
        faults = draw_faults(rng)
        if kind == "totes" or kind == "packed":
            yield _tote(kind, faults, rng)
        elif kind == "parcels":  # they have no mesh to differ from
            yield _Setup(parcel_heap(rng), [], rng, faults)
        else:
            heap, fixtures = cell_heap(kind, library, selection.others, rng)
            yield _Setup(faults.remade(heap, fixtures), fixtures, rng, faults)


def _tote(kind: str, faults: Faults, rng: np.random.Generator) -> _Setup:
    tote, fill = random_tote(rng), pour_parts if kind == "totes" else pack_goods
    heap = fill(tote, lambda name: faults.as_made(solid_part(name)), rng)
    return _Setup(heap, tote.fixtures, rng, faults, tote.viewpoint(rng))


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
