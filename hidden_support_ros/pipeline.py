"""From a frame to a scene."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hidden_support_ros.config import Config
from hidden_support_ros.findings import Finding, Names, empty_scene, in_world, scene_on_table
from hidden_support_ros.frame import Frame
from hidden_support_ros.memory import (
    Memory,
    expected,
    identify,
    is_unchanged,
    unrefuted,
    without_refuted_doubts,
)
from hidden_support_ros.objects.library import Library
from hidden_support_ros.perception.boxes import Room
from hidden_support_ros.perception.observation import Observation, observe
from hidden_support_ros.perception.parse import parse_voxels
from hidden_support_ros.perception.strangers import find_strangers
from hidden_support_ros.perception.visible import fit_visible
from hidden_support_ros.planning.picks import plan
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.still_life import arrange, photograph
from hidden_support_ros.timing import Stopwatch

if TYPE_CHECKING:
    from hidden_support_ros.imagination.explainer import Explainer, Parts
    from hidden_support_ros.imagination.imaginer import Imaginer


class Pipeline:
    """Loads the objects and weights once, then answers frames. It keeps nothing between them."""

    def __init__(self, config: Config | None = None, parts: "Parts | None" = None) -> None:
        self.config = config or Config()
        whole = Library.load(self.config.library)
        self.library, self.all_names = whole.only(self.config.class_names), whole.names
        self.imaginer: Imaginer | None = None
        self.explainer: Explainer | None = None
        if self.config.method != "visible":
            from hidden_support_ros.imagination import imaginer  # PyTorch is slow to import

            self.imaginer = imaginer.Imaginer(self.config.method, self.config, whole)
        if self.imaginer and self.config.method == "full":
            from hidden_support_ros.imagination import explainer  # and only this needs PyBullet

            self.explainer = explainer.Explainer(self.imaginer, self.config, self.library, parts)

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""
        if self.config.classes:  # the scene for it needs the built-in objects
            Pipeline(self.config.model_copy(update={"classes": ""})).warm_up()
            return
        frame, memory = photograph(arrange(self.library), self.library).frame, Memory()
        names = {key: name for key, name in frame.label_names.items() if "banana" not in name}
        for _ in range(2 if self.explainer else 1):
            self.imagine(replace(frame, label_names=names), memory)

    def imagine(self, frame: Frame, memory: Memory | None = None) -> Scene:
        """Raises `InputError` if the frame cannot be answered. A `memory` is read and updated."""
        watch, rng = Stopwatch(), np.random.default_rng(self.config.seed)
        memory = memory or Memory()
        seen = observe(frame, self.library, rng, memory.table(frame))
        watch.lap("table")
        if seen is None:
            scene = empty_scene(frame)
        elif self.imaginer and not self.explainer:  # the paper's way: voxels, then a parse
            occupancy = self.imaginer.occupancy(seen, None, rng)
            watch.lap("generator")
            parsed = parse_voxels(occupancy, self.imaginer.card, seen, self.library, rng)
            watch.lap("parse")
            scene = in_world(scene_on_table(parsed, seen.table_from_camera, Names()), frame)
        else:
            scene = in_world(self._fit(seen, memory.recall(frame), memory.names, rng, watch), frame)
            memory.keep(scene, frame, seen)
        return replace(scene, timing_ms=watch.milliseconds())

    def _fit(
        self,
        seen: Observation,
        past: Scene | None,
        names: Names,
        rng: np.random.Generator,
        watch: Stopwatch,
    ) -> Scene:
        known = expected(past, seen, self.library)
        fits = identify(fit_visible(seen, self.library, self.config.fit, rng, known), known, seen)
        watch.lap("visible")
        others = []
        if self.explainer:
            others += unrefuted(known, fits, seen, self.library)
            # What has lost its label is no stranger, but a guess must not explain one away.
            bodies = [fit.body for fit in fits] + [old.body for old in others if not old.classes]
            room = Room(seen, bodies, self.library)
            others += find_strangers(room, self.config.unknown.range, known, rng)
            watch.lap("unknown")
        if past and is_unchanged(known, fits, others):
            return without_refuted_doubts(past, seen, self.library)
        if self.explainer and fits:
            belief = self.explainer.believe(seen, fits, others, rng, watch)
            scene = self.explainer.describe(belief, seen, names)
            watch.lap("probabilities")
        else:
            visible = [Finding("visible", fit.body, fit.probability, id=fit.id) for fit in fits]
            scene = scene_on_table(visible + others, seen.table_from_camera, names)
        if not (self.explainer and scene.objects):
            return scene
        held = [item.id for item in scene.objects if seen.is_held(item.body(self.library))]
        scene = plan(scene, self.library, seen.noise, held, seen.up)
        watch.lap("picks")
        return scene
