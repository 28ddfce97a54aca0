"""What the report compares: our methods, and two references that are given the truth."""

from collections.abc import Callable

import numpy as np

from hidden_support_ros._util.arrays import Floats, Pose
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.truth import Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.imagination.explainer import Parts
from hidden_support_ros.networks.card import Model
from hidden_support_ros.networks.parse import parse_voxels
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.registration.visible import fit_visible
from hidden_support_ros.scene import Scene
from hidden_support_ros.training.examples import semantic
from hidden_support_ros.training.losses import expand
from hidden_support_ros.training.task import stack

METHODS: tuple[Model, ...] = ("regression", "wgan", "paper", "full")
PARSED_TRUTH, VISIBLE_TRUTH = "parsed truth", "visible truth"

Answerer = Callable[[Frame, Truth], Scene]


class Contenders:
    def __init__(self, config: Config) -> None:
        if config.generator.weights:
            raise InputError("--report compares the shipped weights; leave out generator.weights")
        self.config, self.library = config, Library.load(config.library)
        pipelines = {m: Pipeline(config.model_copy(update={"method": m})) for m in METHODS}
        self.imaginers = {m: own.imaginer for m, own in pipelines.items()}
        self._full = pipelines["full"]
        self.card = self.imaginers["paper"].card
        self.answerers: dict[str, Answerer] = {
            PARSED_TRUTH: self._parsed_truth,
            VISIBLE_TRUTH: self._visible_truth,
            **{method: self._blind(pipeline) for method, pipeline in pipelines.items()},
        }

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.config.seed)

    def observe(self, frame: Frame) -> Observation:
        return observe(frame, self.library, self.rng())

    def true_occupancy(self, seen: Observation, truth: Truth) -> Floats:
        bodies = [body.moved(seen.table_from_camera) for body in truth.bodies(self.library)]
        grids = stack([semantic(bodies, self.card.grid, self.library)._asdict()])
        return np.asarray(expand(**grids, count=len(self.card.classes))[0].numpy())

    def peak(self, seen: Observation) -> Floats:
        """Where the `full` generator most expects a hidden object."""
        visible = fit_visible(seen, self.library, self.config.fit, self.rng())
        return self._full.explainer.density(seen, visible, self.rng()).peak()

    def ablations(self) -> dict[str, Answerer]:
        """The `full` method with one part left out."""
        full = self._full.config
        unasked = full.generator.model_copy(update={"stability": 0.0})
        pipelines = {
            "no generator": Pipeline(full, Parts(generator=False)),
            "no stability input": Pipeline(full.model_copy(update={"generator": unasked})),
            "no refinement": Pipeline(full, Parts(refinement=False)),
            "no simulation": Pipeline(full, Parts(simulation=False)),
        }
        return {name: self._blind(pipeline) for name, pipeline in pipelines.items()}

    def _blind(self, pipeline: Pipeline) -> Answerer:
        return lambda frame, _: pipeline.imagine(frame)

    def _parsed_truth(self, frame: Frame, truth: Truth) -> Scene:
        """The paper's floor: what voxels and the parse lose by themselves."""
        seen = self.observe(frame)
        occupancy = self.true_occupancy(seen, truth)
        estimates = parse_voxels(occupancy, self.card, seen, self.library, self.rng())
        return _scene(estimates, frame, seen.table_from_camera)

    def _visible_truth(self, frame: Frame, truth: Truth) -> Scene:
        """The best that any method can do without imagining."""
        table = self.observe(frame).table_from_camera
        estimates = [
            Estimate(body.moved(table), "seen")
            for body, item in zip(truth.bodies(self.library), truth.objects, strict=True)
            if not item.hidden
        ]
        return _scene(estimates, frame, table)


def _scene(estimates: list[Estimate], frame: Frame, table_from_camera: Pose) -> Scene:
    return Scene.of(Names().give(estimates), table_from_camera).seen_from(frame.world_from_camera)
