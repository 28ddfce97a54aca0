"""From a frame to a scene. Each method is a straight list of stages."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hidden_support_ros._util.timing import Stopwatch
from hidden_support_ros.cell.description import described
from hidden_support_ros.cell.observation import Observation, observe
from hidden_support_ros.config import Config
from hidden_support_ros.frame import Frame
from hidden_support_ros.memory import Memory
from hidden_support_ros.memory.boxes import track_boxes
from hidden_support_ros.memory.tracking import Prior
from hidden_support_ros.networks.parse import parse_voxels
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.planning.picks import plan
from hidden_support_ros.registration.visible import fit_visible
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.still_life import arrange, photograph
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.leftovers import find_leftovers

if TYPE_CHECKING:
    from hidden_support_ros.imagination.belief import Belief
    from hidden_support_ros.imagination.explainer import Parts


class Job(NamedTuple):
    """What the stages of one frame share."""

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
        frame = described(frame, self.config)
        memory = memory or Memory()
        if (job := self.begin(frame, memory)) is None:
            return Scene(np.eye(4), (), timing_ms={"total": 0.0}).seen_from(frame.world_from_camera)
        scene = self._method(job).seen_from(frame.world_from_camera)
        memory.keep(scene, frame, job.seen)
        return replace(scene, timing_ms=job.watch.milliseconds())

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""
        if self.config.classes:  # the scene for it needs the built-in objects
            Pipeline(self.config.model_copy(update={"classes": ""})).warm_up()
            return
        frame, memory = photograph(arrange(self.library), self.library).frame, Memory()
        names = {key: name for key, name in frame.label_names.items() if "banana" not in name}
        for _ in range(2):
            self.imagine(replace(frame, label_names=names), memory)

    # The methods. Each answers in the table's frame.

    def _full(self, job: Job) -> Scene:
        estimates = self.complete(job, self.register(job))
        if scene := job.prior.scene_if_unchanged(estimates):
            return scene
        if not estimates:
            return Scene.of((), job.seen.table_from_camera)
        belief = self.believe(job, estimates)
        scene = self.describe(job, belief)
        return self.plan_picks(job, scene)

    def _visible(self, job: Job) -> Scene:
        visible = self.register(job)
        scene = job.prior.scene_if_unchanged(visible)
        return scene or Scene.of(job.prior.names.give(visible), job.seen.table_from_camera)

    def _paper(self, job: Job) -> Scene:
        occupancy = self.imaginer.occupancy(job.seen, None, job.rng)
        job.watch.lap("generator")
        parsed = parse_voxels(occupancy, self.imaginer.card, job.seen, self.library, job.rng)
        job.watch.lap("parse")
        return Scene.of(Names().give(parsed), job.seen.table_from_camera)

    # The stages, which evaluation and calibration call too.

    def begin(self, frame: Frame, memory: Memory) -> Job | None:
        """Find the table, and place the last scene on it. None if there is no heap."""
        watch, rng = Stopwatch(), np.random.default_rng(self.config.seed)
        seen = observe(frame, self.library, rng, memory.table(frame))
        watch.lap("table")
        return Job(seen, memory.prior(frame, seen, self.library), rng, watch) if seen else None

    def register(self, job: Job) -> list[Estimate]:
        """The visible objects of known class."""
        visible = fit_visible(job.seen, self.library, self.config.fit, job.rng, job.prior.estimates)
        visible = job.prior.identify(visible)
        job.watch.lap("visible")
        return visible

    def complete(self, job: Job, visible: list[Estimate]) -> list[Estimate]:
        """Add what is remembered and not refuted, and boxes around all else that shows."""
        estimates = visible + job.prior.unrefuted(visible)
        # What has lost its label is not unknown, but a guess must not explain pixels away.
        room = Room(job.seen, [e.body for e in estimates if e.origin != "imagined"], self.library)
        leftovers = find_leftovers(room, self.config.unknown.range)
        boxes = track_boxes(leftovers, room, job.prior.estimates, job.rng)
        job.watch.lap("unknown")
        return estimates + boxes

    def believe(self, job: Job, estimates: list[Estimate]) -> "Belief":
        """Search for the hidden objects that make the heap stand."""
        return self.explainer.believe(job.seen, estimates, job.rng, job.watch)

    def describe(self, job: Job, belief: "Belief") -> Scene:
        """The best hypothesis with its probabilities, and the alternatives to it."""
        scene = self.explainer.describe(belief, job.seen, job.prior.names)
        job.watch.lap("probabilities")
        return scene

    def plan_picks(self, job: Job, scene: Scene) -> Scene:
        held = [item.id for item in scene.objects if job.seen.is_held(item.body(self.library))]
        scene = plan(scene, self.library, job.seen.noise, held, job.seen.up)
        job.watch.lap("picks")
        return scene

    def _load_method(self, whole: Library, parts: "Parts | None") -> Callable[[Job], Scene]:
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
