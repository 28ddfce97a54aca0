"""Fit models/lift_calibration.json, by lifting objects from simulated validation heaps in MuJoCo.

Run it in a checkout after any change to planning/ or to the dynamics. It takes about ten minutes.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hidden_support_ros import Config, Scene
from hidden_support_ros._util.arrays import Flags, Floats, Pose, Values, Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.picks import counterparts
from hidden_support_ros.evaluation.quick_lifts import FAR, QuickLifts
from hidden_support_ros.evaluation.simulated import as_sensed, write_parts
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.pipeline import Job, Pipeline
from hidden_support_ros.planning.lifts import Lifts
from hidden_support_ros.planning.risk import FILE, LiftCalibration, NeighbourCues, OwnCues, Weights
from hidden_support_ros.simulation.parcels import parcel_heap
from hidden_support_ros.simulation.parts import solid_part
from hidden_support_ros.simulation.totes import pour_parts, random_tote
from hidden_support_ros.simulation.views import View, random_camera, random_view, take_view
from hidden_support_ros.training.shards import finished_heaps, read_scenes

RIDGE = 0.1
BLAME = 0.3  # the weight of which objects moved, beside that of whether any did
CAUTION = 2.0  # the weight of a lift that disturbs: a false "safe" is the worse mistake
# These cues can only add risk. Doubtful objects are too rare for the fit alone to weigh doubt.
LEAST = dict.fromkeys(["nearness", "overlap", "carried", "fell", "peak", "unseen"], 0.0)
LEAST["doubt"] = 1.5
FIRST = 10  # picks, after which only every second is lifted
KNOWN = 96  # heaps
VIEWS = 10  # among which one that hides an object is sought


class Recorder(Pipeline):
    """Keeps what the planner was given, and what it made of it."""

    def plan_picks(self, job: Job, scene: Scene) -> Scene:
        self.given = scene, job.seen
        self.planned = super().plan_picks(job, scene)
        return self.planned


class Case(NamedTuple):
    """One answered heap."""

    scene: Scene
    seen: Observation
    library: Library
    true: dict[str, int]  # by id, the true object of each pick that has one
    lifts: list[tuple[str, Vector, Values | None]]  # an id, a direction, and the true moves


class Example(NamedTuple):
    """One lift."""

    neighbours: Annotated[Floats, "n cue"]
    own: Values
    is_still: Flags  # of each neighbour: it is known not to have moved
    disturbs: bool


def heap_views(numbers: range, is_parcels: bool) -> Iterator[tuple[Config, View, QuickLifts]]:
    library = Library.load()
    stored = finished_heaps(read_scenes(Path("data"), "heaps", "validation", library))
    for number in numbers:
        rng = np.random.default_rng([is_parcels, number])
        world = QuickLifts(parcel_heap(rng) if is_parcels else stored[number].bodies, [])
        views = (random_view(world.bodies, library, rng) for _ in range(VIEWS))
        view = next((v for v in views if any(v.hidden)), random_view(world.bodies, library, rng))
        # In the last heaps a third of the classes are left out, so their objects get boxes.
        classes = ",".join(name for name in library.names if number < KNOWN or rng.random() > 1 / 3)
        yield Config(library="none") if is_parcels else Config(classes=classes), view, world


def tote_views(numbers: range, folder: Path) -> Iterator[tuple[Config, View, QuickLifts]]:
    library = Library.load(folder)
    for number in numbers:
        rng = np.random.default_rng([2, number])
        tote = random_tote(rng)
        world = QuickLifts(pour_parts(tote, solid_part, rng), tote.fixtures)
        bodies = [Body(library[model.name], pose) for model, pose in world.bodies]
        view = take_view(bodies, library, random_camera(rng), tote.viewpoint(rng), tote.fixtures)
        classes = ",".join(sorted({body.model.name for body in bodies}))
        yield Config(library=str(folder), classes=classes), view, world


def answered(config: Config, view: View, world: QuickLifts, number: int) -> Case | None:
    """Odd numbers are noisy."""
    pipeline, inputs = Recorder(config), Inputs("both" if view.fixtures else "classes")
    frame = as_sensed(view.with_instances(), number % 2 == 1, np.random.default_rng(number))
    frame = replace(frame, world_from_camera=view.table_from_camera) if view.fixtures else frame
    pipeline.imagine((inputs if pipeline.library else Inputs("instances")).withheld(frame))
    if not hasattr(pipeline, "planned"):
        return None
    true_from_table: Pose = view.table_from_camera @ invert(pipeline.planned.world_from_camera)
    planned = pipeline.planned.moved(true_from_table)
    library = pipeline.library  # whose models alone are of one class with the answer's
    heap = [Body(library.find(model.name) or model, pose) for model, pose in view.bodies]
    true = counterparts(planned, dict(enumerate(heap)), library)
    lifts = []
    for name in planned.pick_order[:FIRST] + planned.pick_order[FIRST::2]:
        way = np.asarray(planned[name].lift)
        moves = world.lift(true[name], way) if name in true else None
        lifts.append((name, way @ true_from_table[:3, :3], moves))
    return Case(*pipeline.given, pipeline.library, true, lifts)


def examples(case: Case) -> Iterator[tuple[Example, Example]]:
    """Each lift as swept and as simulated. The pick of an object that is not there disturbs."""
    lifts = Lifts(case.scene.objects, case.library, (), case.seen.up, case.seen)
    ids = [item.id for item in lifts.objects]
    for name, direction, moves in case.lifts:
        way, is_still = lifts.ways(ids.index(name), direction[None]), np.zeros(len(ids), bool)
        if moves is not None:
            limit = MOVED / 5 if moves.max() > FAR else MOVED  # more might have moved later
            is_still[[*map(ids.index, case.true)]] = moves[[*case.true.values()]] < limit
        disturbs = moves is None or bool(moves.max() > MOVED)
        swept, simulated = (
            Example(each.neighbours, each.own[0], is_still[each.is_near[0]], disturbs)
            for each in (lifts.swept(way, lifts.whole), lifts.simulated(way, lifts.whole))
        )
        yield swept, simulated


def fitted(examples: Sequence[Example]) -> Weights:
    """By maximum likelihood. A neighbour that stayed cannot be to blame for a disturbance."""
    cues = np.vstack([each.neighbours for each in examples])
    is_still = np.concatenate([each.is_still for each in examples])
    lift = np.repeat(np.arange(len(examples)), [len(each.is_still) for each in examples])
    own, disturbs = np.array([e.own for e in examples]), np.array([e.disturbs for e in examples])
    names, split = NeighbourCues._fields + OwnCues._fields, len(NeighbourCues._fields)
    ridge = RIDGE * (np.array(names) != "constant")

    def loss(weights: Values) -> tuple[float, Values]:
        odds, own_odds = cues @ weights[:split], own @ weights[split:]
        hazards, unknown = np.logaddexp(0, odds), np.logaddexp(0, own_odds) + 1e-9
        spared = np.bincount(lift, hazards * is_still, len(own))
        blamed = np.bincount(lift, hazards * ~is_still, len(own)) + unknown
        total = blamed + spared
        hit = BLAME * (spared - np.log(-np.expm1(-blamed))) - CAUTION * np.log(-np.expm1(-total))
        by_total = np.where(disturbs, -CAUTION / np.expm1(total.clip(max=50)), 1)
        by_blamed = by_total - BLAME * disturbs / np.expm1(blamed.clip(max=50))
        by_hazard = np.where(is_still, (by_total + BLAME * disturbs)[lift], by_blamed[lift])
        slope = np.append((by_hazard * expit(odds)) @ cues, (by_blamed * expit(own_odds)) @ own)
        value = np.where(disturbs, hit, total).sum() + ridge @ weights**2
        return float(value), slope + 2 * ridge * weights

    bounds = [(LEAST.get(name), None) for name in names]
    weights = minimize(loss, -3.0 * (ridge == 0), jac=True, bounds=bounds).x.round(3).tolist()
    return Weights(neighbour=NeighbourCues(*weights[:split]), own=OwnCues(*weights[split:]))


def save(calibration: LiftCalibration) -> None:
    document = {"format": calibration.format} | {
        stage: {part: cues._asdict() for part, cues in getattr(calibration, stage)}
        for stage in ("swept", "simulated")
    }
    FILE.write_text(json.dumps(document, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=24, help="of totes; heaps get more")
    count, found = parser.parse_args().count, list[tuple[Example, Example]]()
    with tempfile.TemporaryDirectory() as folder:
        write_parts("totes", parts := Path(folder))
        heaps, parcels = heap_views(range(5 * count), False), heap_views(range(4 * count), True)
        for views in heaps, parcels, tote_views(range(count), parts):
            cases = (answered(*each, number) for number, each in enumerate(views))
            found += [pair for case in cases if case for pair in examples(case)]
    swept, simulated = map(fitted, zip(*found, strict=True))
    save(LiftCalibration(swept=swept, simulated=simulated))
    print(f"Wrote {FILE}, from {len(found)} lifts")


if __name__ == "__main__":
    main()
