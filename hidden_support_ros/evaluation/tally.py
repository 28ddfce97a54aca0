"""Comparing one answer with the truth. The result is counts and sums, which add over frames."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.optimize import linear_sum_assignment

from hidden_support_ros._util.arrays import (
    Bools,
    DepthImage,
    Flags,
    Floats,
    Ints,
    Mask,
    Points,
    Values,
)
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.evaluation.coverage import coverage
from hidden_support_ros.evaluation.inputs import with_true_masks
from hidden_support_ros.evaluation.judges import Judge
from hidden_support_ros.evaluation.matching import (
    centre_distances,
    matched,
    same_class,
    shape_distances,
    surface_distances,
)
from hidden_support_ros.evaluation.truth import TrueObject, Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import NOTHING, plane_depth, render
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene, SceneObject

# Metres.
PARTS_TOLERANCE, CLEAN_TOLERANCE, NOISY_TOLERANCE = 0.002, 0.005, 0.010
GHOST_DISTANCE = 0.03
HOLDING_DISTANCE = 0.02
COVERING = 0.01
AUC_RANGE = 0.1
EXPOSED_PIXELS = 200  # at 640x480
PROBABILITY_BINS = 5
SURE = 0.9  # a probability
WRONG_GRAVITY = np.radians(10)

Tally = dict[str, float]


def tolerance_for(frame: Frame, truth: Truth | None = None) -> float:
    """Noisy and real frames are told apart from clean ones by giving no camera pose."""
    if truth and truth.tolerance_mm:
        return truth.tolerance_mm / 1000
    return NOISY_TOLERANCE if frame.world_from_camera is None else CLEAN_TOLERANCE


def _by_probability(probabilities: Values, real: Flags) -> Tally:
    """The counts of a reliability diagram."""
    bins = np.minimum(probabilities * PROBABILITY_BINS, PROBABILITY_BINS - 1).astype(int)
    sums = {"guesses": np.ones(len(bins)), "probability": probabilities, "real": real}
    return {
        f"bin_{index}_{name}": values[bins == index].sum()
        for index in set(bins.tolist())
        for name, values in sums.items()
    }


@dataclass(frozen=True, eq=False)
class Comparison:
    """An answer beside the truth. All bodies are in the camera's frame."""

    frame: Frame
    truth: Truth
    scene: Scene
    library: Library
    tolerance: float  # metres of ADD-S under which a pose is right
    others: Library | None = None  # the shapes of true objects that the library lacks

    def tally(self, judge: Judge | None) -> Tally:
        reported = self._reported + self._boxes
        return {
            **self.poses(),
            **self.images(),
            **coverage(self.frame, self._masked(), reported),
            **self.gravity(),
            **self.hidden_objects(),
            **self.unknown_objects(),
            **self.parcels(),
            **({} if judge is None else self.physics(judge)),
        }

    def poses(self) -> Tally:
        limit = max(GHOST_DISTANCE, self.tolerance)
        distances = surface_distances(self._true, self._reported, limit)
        clear = np.array([item.clear for item in self._known], bool)
        visible = np.array([item.kind == "visible" for item in self._classified], bool)
        sure = visible & np.array([item.probability >= SURE for item in self._classified], bool)
        return {
            "seen": self._seen.sum(),
            "accuracy_area": self._accuracy_area(),
            "seen_found": matched(distances[self._seen], self.tolerance).sum(),
            "clear": clear.sum(),
            "clear_found": matched(distances[clear], self.tolerance).sum(),
            "clear_found_surely": matched(distances[clear][:, sure], self.tolerance).sum(),
            "sure": sure.sum(),
            "sure_and_wrong": (~matched(distances.T[sure], self.tolerance)).sum(),
            "reported_visible": visible.sum(),
            "ghosts": (~matched(distances.T[visible], GHOST_DISTANCE)).sum(),
        }

    def gravity(self) -> Tally:
        """An answer that names no floor takes its world's z for up."""
        scene = self._in_view
        has_physics = bool(scene.hidden) or any(o.disturbs is not None for o in scene.objects)
        counts: Tally = {"scenes": 1, "scenes_with_physics": has_physics}
        if (table := self.truth.table_from_camera) is None:
            return counts
        floor = scene.world_from_table
        up = self.scene.world_from_camera[2, :3] if floor is None else floor[:3, 2]
        is_wrong = has_physics and bool(up @ table[2, :3] < np.cos(WRONG_GRAVITY))
        return counts | {"scenes_with_true_gravity": 1, "scenes_with_wrong_gravity": is_wrong}

    def unknown_objects(self) -> Tally:
        """Empty if the shape of a true object is not to be had."""
        unknown = [item for item in self.truth.objects if item.class_name not in self.library]
        boxes = [Box.of(item.body(self.library)) for item in self._in_view.unknown]
        if not unknown:  # but fixed boxes rightly stand for the truth's fixtures
            needless = [o for o in self.scene.unknown if not (o.fixed and self.truth.fixtures)]
            return {"scenes_without_strangers": 1, "needless_boxes": len(needless)}
        camera, bodies = self.frame.camera, self._bodies(unknown)
        if len(bodies) < len(unknown):
            return {}
        everything = bodies + self._true + self.truth.fixture_bodies()
        depth, instances = render(camera, [(m.mesh, pose) for m, pose in everything])
        covered = []
        for index in (index for index, item in enumerate(unknown) if item.seen):
            rows, columns = np.nonzero(instances == index)
            points = camera.back_project(rows, columns, depth[rows, columns])
            inside = np.any([box.contains(points, COVERING) for box in boxes], axis=0)
            covered.append(bool(inside.mean() >= 0.8))
        return {
            "strangers": len(covered),
            "strangers_covered": sum(covered),
            "box_volume": sum(float(box.size.prod()) for box in boxes),
            "stranger_volume": sum(float(np.ptp(b.model.bounds, axis=0).prod()) for b in bodies),
        }

    def parcels(self) -> Tally:
        clear = self._bodies([item for item in self._parcels if item.clear])
        distances = shape_distances(clear, self._reported + self._loose_boxes)
        return {
            "parcels": len(clear),
            "parcels_found": int(matched(distances, self.tolerance).sum()),
        }

    def images(self) -> Tally:
        table = self.truth.table_from_camera
        if table is None and self.scene.world_from_table is not None:
            table = invert(self.scene.world_from_table) @ self.scene.world_from_camera
        background = None if table is None else plane_depth(self.frame.camera, table)
        fixtures = [(model.mesh, pose) for model, pose in self.truth.fixture_bodies()]
        background = render(self.frame.camera, fixtures, background).depth
        true_depth, true_classes = self._image(self._true, background)
        depth, classes = self._image(self._reported, background)
        shown = (true_classes != NOTHING) | (classes != NOTHING)
        ranged = shown & np.isfinite(true_depth) & np.isfinite(depth)
        return {
            "object_pixels": shown.sum(),
            "mislabelled_pixels": (true_classes != classes).sum(),
            "ranged_pixels": ranged.sum(),
            "depth_error_mm": 1000 * np.abs(true_depth[ranged] - depth[ranged]).sum(dtype=float),
        }

    def hidden_objects(self) -> Tally:
        imagined = [item.body(self.library) for item in self._in_view.hidden]
        centres = [body.centre for body in imagined]
        true = self.truth.objects
        unseen = [item.centre(self._shapes) for item in true if not item.seen]
        supporters = [
            item.centre(self._shapes) for item in true if item.hidden and item.supports_visible
        ]
        real = matched(centre_distances(centres, unseen), HIDDEN_DISTANCE)
        found = matched(centre_distances(supporters, self._spare_centres()), HIDDEN_DISTANCE)
        probabilities = np.array([item.probability for item in self.scene.hidden])
        return {
            "true_hidden": sum(item.hidden for item in self.truth.objects),
            "reported_hidden": len(imagined),
            "real_hidden": real.sum(),
            "probability": probabilities.sum(),
            "squared_error": ((probabilities - real) ** 2).sum(),
            "supporters": len(supporters),
            "supporters_found": found.sum(),
            **_by_probability(probabilities, real),
            "plain_scenes": not unseen,
            "false_alarms": not unseen and bool(imagined),
            "exposed": sum(self._exposed(body) for body in imagined),
        }

    def physics(self, judge: Judge) -> Tally:
        """Empty unless the true scene could itself be simulated."""
        table = self.truth.table_from_camera
        if table is None or len(self._known + self._parcels) < len(self.truth.objects):
            return {}
        reported = [body.moved(table) for body in self._reported]
        seen = [self._true[index].moved(table) for index in np.flatnonzero(self._seen)]
        boxes = [box.moved(table) for box in self._loose_boxes]
        fixtures = [body.moved(table) for body in self.truth.fixture_bodies()]
        parcels = [b.moved(table) for b in self._bodies([o for o in self._parcels if o.seen])]
        moves = judge.among(fixtures)(reported + boxes)
        ends = np.reshape([body.centre for body in reported + boxes], (-1, 3)) + moves
        gaps = centre_distances([body.centre for body in seen + parcels], ends)
        gaps[: len(seen)][~same_class(seen, reported + boxes)] = np.inf
        moves = moves[: len(reported)]
        return {
            "simulated_scenes": 1,
            "holding_scenes": bool(matched(gaps, HOLDING_DISTANCE).all()),
            "simulated_objects": len(reported),
            "shift_mm": 1000 * np.linalg.norm(moves, axis=1).sum(),
            "vertical_shift_mm": 1000 * np.abs(moves[:, 2]).sum(),
        }

    @cached_property
    def _known(self) -> list[TrueObject]:
        return [item for item in self.truth.objects if item.class_name in self.library]

    @cached_property
    def _parcels(self) -> list[TrueObject]:
        return [o for o in self.truth.objects if o.size and o.class_name not in self.library]

    @cached_property
    def _true(self) -> list[Body]:
        return self._bodies(self._known)

    @cached_property
    def _seen(self) -> Bools:
        return np.array([item.seen for item in self._known], bool)

    @cached_property
    def _reported(self) -> list[Body]:
        return [item.body(self.library) for item in self._classified]

    @cached_property
    def _loose_boxes(self) -> list[Body]:
        return [
            item.body(self.library)
            for item in self._in_view.objects
            if item.size and not item.fixed
        ]

    @cached_property
    def _boxes(self) -> list[Body]:
        return [item.body(self.library) for item in self._in_view.objects if item.size]

    @cached_property
    def _in_view(self) -> Scene:
        return self.scene.moved(invert(self.scene.world_from_camera))

    @cached_property
    def _classified(self) -> list[SceneObject]:
        return [item for item in self._in_view.objects if not item.size]

    def _masked(self) -> Mask:
        """By the frame's masks, or by true ones if it has none. The robot is no object."""
        frame = self.frame
        if not frame.has_labels and frame.instances is None:
            frame = with_true_masks(frame, self.truth, self._shapes)
        masked = (frame.labels != 0) | (frame.instances is not None and frame.instances != 0)
        robot = find_robot(self.frame, masked)
        return np.asarray(masked & ~robot.pixels if robot else masked)

    def _accuracy_area(self) -> float:
        """Summed over the seen objects: the share of limits up to 10 cm that its ADD-S is under."""
        distances = surface_distances(self._true, self._reported, AUC_RANGE)[self._seen]
        shares = 1 - distances.clip(max=AUC_RANGE) / AUC_RANGE
        return float(shares[linear_sum_assignment(shares, maximize=True)].sum())

    def _spare_centres(self) -> Points:
        """Of the reported objects and loose boxes that match no seen object.

        Without that rule, a plate would pass for the can under it. A box has no class, so it
        matches by its centre, and only a seen object that no reported one matches.
        """
        seen = [self._true[index] for index in np.flatnonzero(self._seen)]
        distances = surface_distances(seen, self._reported, GHOST_DISTANCE)
        missed = compress(seen, ~matched(distances, GHOST_DISTANCE))
        strangers = (o for o in self.truth.objects if o.seen and o.class_name not in self.library)
        unmatched = [body.centre for body in missed] + [o.centre(self._shapes) for o in strangers]
        gaps = centre_distances([box.centre for box in self._loose_boxes], unmatched)
        spare = [
            *compress(self._reported, ~matched(distances.T, GHOST_DISTANCE)),
            *compress(self._loose_boxes, ~matched(gaps, HIDDEN_DISTANCE)),
        ]
        return np.reshape([body.centre for body in spare], (-1, 3))

    @cached_property
    def _shapes(self) -> Library:
        return Library([*self.others, *self.library]) if self.others else self.library

    def _bodies(self, items: list[TrueObject]) -> list[Body]:
        return [body for item in items if (body := item.body(self._shapes))]

    def _image(self, bodies: list[Body], background: DepthImage) -> tuple[Floats, Ints]:
        meshes = [(model.mesh, pose) for model, pose in bodies]
        depth, instances = render(self.frame.camera, meshes, background)
        classes = [self.library.index(body.model) for body in bodies]
        return depth, np.array([*classes, NOTHING], np.int16)[instances]

    def _exposed(self, body: Body) -> bool:
        # Where there is no reading the background is negative, and nothing is drawn.
        background = self.frame.depth - np.float32(self.tolerance)
        drawn = render(self.frame.camera, [(body.model.mesh, body.pose)], background).instances
        return bool((drawn != NOTHING).sum() > EXPOSED_PIXELS * drawn.size / (640 * 480))
