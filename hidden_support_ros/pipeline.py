"""From a frame to a scene. Each method is a straight list of stages."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hidden_support_ros._util.timing import Stopwatch
from hidden_support_ros.cell.description import described
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.placing import with_fixtures_placed
from hidden_support_ros.cell.survey import informed_by, observe
from hidden_support_ros.cell.warnings import warnings_of
from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.memory import Memory
from hidden_support_ros.memory.answers import split_by_view
from hidden_support_ros.memory.boxes import track_boxes
from hidden_support_ros.memory.prior import Prior
from hidden_support_ros.memory.state import Outcome
from hidden_support_ros.networks.parse import parse_voxels
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.orientations import look_alikes
from hidden_support_ros.planning.next_view import next_view
from hidden_support_ros.planning.picks import plan
from hidden_support_ros.registration.plausibility import check_sensor
from hidden_support_ros.registration.visible import Registration
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.rehearsal import rehearsal
from hidden_support_ros.unknown.leftovers import MAX_BOXES
from hidden_support_ros.unknown.parcels import mark_parcels

if TYPE_CHECKING:
    from hidden_support_ros.imagination.belief import Belief
    from hidden_support_ros.imagination.explainer import Parts


class Job(NamedTuple):
    """What the stages of one frame share."""

    frame: Frame
    memory: Memory
    seen: Observation
    prior: Prior
    rng: np.random.Generator
    watch: Stopwatch


class Pipeline:
    """Loads the objects and weights once, then answers frames. It keeps nothing between them."""

    def __init__(self, config: Config | None = None, parts: "Parts | None" = None) -> None:
        self.config = config or Config()
        whole = Library.load(self.config.library)
        self.library, self.all_names = whole.only(self.config.class_names), whole.names
        self.device = "cpu"
        self._method = self._load_method(whole, parts)

    def imagine(self, frame: Frame, memory: Memory | None = None) -> Scene:
        """Raises `InputError` if the frame cannot be answered. A `memory` is read and updated."""
        return self._answer(described(frame, self.config), memory or Memory())

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""
        if self.config.classes or not self.library:  # the scene for it needs the built-in objects
            Pipeline(self.config.model_copy(update={"classes": "", "library": ""})).warm_up()
            return
        memory = Memory()
        for frame in rehearsal(self.library):
            self._answer(frame, memory)

    def _answer(self, frame: Frame, memory: Memory) -> Scene:
        watch = Stopwatch()
        memory.open(frame)
        if not (scene := memory.if_looking_away(frame, self.library)):
            job, outcome = self._method(self.begin(frame, memory, memory.scale))
            scene, watch = memory.keep(frame, job.prior, outcome), job.watch
        if frame.world_from_camera is None:  # the table is then the world, or else the camera
            table = scene.world_from_table
            scene = scene.moved(invert(scene.world_from_camera if table is None else table))
        names = sorted({item.class_name for item in scene.objects if not item.size})
        turns = {name: look_alikes(self.library[name]) for name in names}
        return replace(scene, region=frame.region, symmetries=turns, timing_ms=watch.milliseconds())

    # The methods.

    def _full(self, job: Job) -> tuple[Job, Outcome]:
        job, visible = self.register(job)
        here, elsewhere = split_by_view(self.complete(job, visible))
        if scene := job.memory.reused(job.prior, here, elsewhere):
            return job, Outcome(self._warned(job, scene, here), here, is_reused=True)
        if not (here and job.seen.has_gravity):
            return job, self.compose(job, here, elsewhere)
        here = job.prior.named(here)
        scene = self.describe(job, self.believe(job, job.prior.fused(here)))
        is_finished = self._is_finished(job, scene)
        scene = self.choose_view(job, scene)
        scene = self._warned(job, self.plan_picks(job, scene), here)
        return job, Outcome(scene, here, elsewhere, is_finished)

    def _visible(self, job: Job) -> tuple[Job, Outcome]:
        job, visible = self.register(job)
        return job, self.compose(job, *split_by_view(visible + job.prior.remembered(visible)))

    def _paper(self, job: Job) -> tuple[Job, Outcome]:
        if not (job.seen.has_gravity and job.seen.masks.is_complete):
            raise InputError("the paper's methods need a table in view, and a class mask")
        occupancy = self.imaginer.occupancy(job.seen, None, job.rng)
        job.watch.lap("generator")
        parsed = parse_voxels(occupancy, self.imaginer.card, job.seen, self.library, job.rng)
        job.watch.lap("parse")
        return job, self.compose(job, parsed)

    # The stages, which evaluation and calibration call too.

    def begin(self, frame: Frame, memory: Memory, scale: float = 1.0) -> Job:
        """Survey the cell, and align the view with what is remembered."""
        watch, rng = Stopwatch(), np.random.default_rng(self.config.seed)
        scaled = frame.scaled(scale)
        seen = observe(
            scaled, self.library, rng, memory.floor(frame, scale), self.config.unknown.range
        )
        seen = with_fixtures_placed(replace(seen, scale=scale))
        prior = memory.recall(frame, seen, self.library)
        if not prior.is_recognised:
            check_sensor(scaled, seen, self.library, self.config.fit)
        watch.lap("table")
        return Job(frame, memory, seen, prior, rng, watch)

    def register(self, job: Job) -> tuple[Job, list[Estimate]]:
        """The visible objects of known class, and the cell with what they tell of it."""
        visible: list[Estimate] = []
        if self.library:
            registration = self._registration(job)
            is_known = job.memory.knows_scale(job.prior)
            factor = 1 if is_known else registration.scale(job.frame.scaled(job.seen.scale))
            if factor != 1:
                scale = round(factor * job.seen.scale, 3)
                job = self.begin(job.frame, job.memory, scale)._replace(watch=job.watch)
                registration = self._registration(job)
            visible = registration.finish()
        seen, visible = informed_by(job.seen, visible) if self.library else (job.seen, visible)
        prior = job.prior if seen is job.seen else replace(job.prior, seen=seen)
        job = job._replace(seen=seen.adding(prior.empty) if prior.views else seen, prior=prior)
        visible = prior.identify(visible)
        job.watch.lap("visible")
        return job, visible

    def complete(self, job: Job, visible: list[Estimate]) -> list[Estimate]:
        """Add what is remembered and not refuted, and boxes around all else that shows."""
        # What has lost its label is not unknown, but a guess must not explain pixels away.
        found = visible + job.prior.remembered(visible)
        found += track_boxes(job.seen, found, job.prior, job.rng)
        job.watch.lap("unknown")
        return found + job.prior.guesses(found)

    def believe(self, job: Job, estimates: list[Estimate]) -> "list[Belief]":
        """Search each heap for the hidden objects that make it stand among the fixtures."""
        named = [job.prior.names.give([each])[0] if each.fixed else each for each in estimates]
        cuts = job.memory.cuts  # a search that goes on must not draw the same lots again
        rng = job.rng.spawn(cuts)[-1] if cuts else job.rng
        everything = named + job.seen.fixed_bodies
        return self.explainer.believe(job.seen, everything, rng, job.watch, is_resumed=cuts > 0)

    def describe(self, job: Job, beliefs: "list[Belief]") -> Scene:
        """The best hypotheses with their probabilities, and the alternatives to them."""
        scene = self.explainer.describe(beliefs, job.seen, job.prior.names)
        job.watch.lap("probabilities")
        return scene

    def compose(
        self, job: Job, here: list[Estimate], elsewhere: Sequence[Estimate] = ()
    ) -> Outcome:
        """A scene with no physics, and so with no hidden objects in view."""
        shown = job.prior.names.give(each for each in here if each.kind != "hidden" or not each.id)
        scene = Scene.of(job.prior.fused(shown), job.seen.table_from_camera)
        floor = scene.world_from_table if job.seen.has_gravity else None
        scene = self._warned(job, replace(scene, world_from_table=floor), shown)
        if self.config.method != "full" or not job.seen.has_gravity:
            elsewhere = [each for each in elsewhere if each.kind != "hidden"]
        return Outcome(scene, shown, elsewhere)

    def choose_view(self, job: Job, scene: Scene) -> Scene:
        taken, config = job.prior.viewpoints, self.config.next_view
        view = next_view(scene, job.seen.fixtures, taken, self.library, config)
        job.watch.lap("next_view")
        return replace(scene, next_view=view)

    def plan_picks(self, job: Job, scene: Scene) -> Scene:
        held = [item.id for item in scene.objects if job.seen.is_held(item.body(self.library))]
        scene = plan(scene, self.library, held, job.seen.up, job.seen)
        job.watch.lap("picks")
        return scene.without([each.id for each in job.seen.fixed_bodies])

    def _is_finished(self, job: Job, scene: Scene) -> bool:
        """A late search is, if the scene stands or its frames have had all the rounds of one."""
        search = self.config.search
        return (
            time.perf_counter() < job.watch.start + (search.deadline or np.inf)
            or not any(item.unexplained for item in scene.objects)
            or job.memory.cuts >= search.rounds * search.attempts
        )

    def _warned(self, job: Job, scene: Scene, estimates: list[Estimate]) -> Scene:
        return replace(
            scene, warnings=tuple(warnings_of(job.seen, estimates, MAX_BOXES, bool(self.library)))
        )

    def _registration(self, job: Job) -> Registration:
        mark_parcels(job.seen, self.library)
        registration = Registration(job.seen, self.library, self.config.fit, job.rng)
        registration.follow(job.prior.followed)
        return registration

    def _load_method(
        self, whole: Library, parts: "Parts | None"
    ) -> Callable[[Job], tuple[Job, Outcome]]:
        """PyTorch and PyBullet are slow to import, so only the methods that need them do."""
        if self.config.method == "visible":
            return self._visible
        from hidden_support_ros.imagination.imaginer import Imaginer

        self.imaginer = Imaginer(self.config.method, self.config, whole)
        self.device = self.imaginer.device
        if self.config.method != "full":
            return self._paper
        from hidden_support_ros.imagination.explainer import Explainer

        self.explainer = Explainer(self.imaginer, self.config, self.library, parts)
        return self._full
