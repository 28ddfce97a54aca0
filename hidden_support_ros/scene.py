"""The answer for one frame, and its `scene.json` form."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Points, Pose, Poses, Values, Vector
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import invert, receded, transform
from hidden_support_ros.objects.box import Box, box_model
from hidden_support_ros.objects.estimate import Estimate, Kind, Origin
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

FORMAT = 1
_DIGITS = 4  # of a probability


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object of an answer, as users get it."""

    id: str
    kind: Kind
    class_name: str  # "unknown" for a box
    world_from_object: Pose  # the object's frame is its source mesh's own
    probability: float
    classes: Mapping[str, float] = field(default_factory=dict)  # what a hidden one might be
    unexplained: bool = False  # it lacks a support, and no object of the library would do
    disturbs: float | None = None  # the probability that its lift moves another
    would_move: Mapping[str, float] = field(default_factory=dict)  # the same for each, by id
    picks_to_free: tuple[str, ...] | None = None  # ends with this one; None if none is safe
    size: tuple[float, float, float] | None = None  # of a box, which is centred on its pose
    fixed: bool = False  # an unknown one that is part of something too large to pick
    origin: Origin = "seen"
    lift: Vector | None = None  # the unit direction in the world in which to draw it out
    cuboid: bool = False  # a box that is the object's shape, and does not only bound it

    @classmethod
    def of(cls, estimate: Estimate) -> "SceneObject":
        model, pose = estimate.body
        return cls(
            estimate.id,
            estimate.kind,
            "unknown" if model.box else model.name,
            pose,
            estimate.probability,
            dict(estimate.classes),
            estimate.unexplained,
            size=model.box,
            fixed=estimate.fixed,
            origin=estimate.origin,
            cuboid=model.is_cuboid,
        )

    def estimate(self, library: Library) -> Estimate:
        """For a later frame to start from."""
        kept = (self.id, self.classes, self.fixed)
        return Estimate(self.body(library), self.origin, self.probability, None, *kept)

    def body(self, library: Library) -> Body:
        """In the world."""
        model = box_model(self.size, self.cuboid) if self.size else library[self.class_name]
        return Body(model, self.world_from_object)

    def moved(self, new_from_world: Pose) -> "SceneObject":
        lift = None if self.lift is None else new_from_world[:3, :3] @ self.lift
        return replace(self, world_from_object=new_from_world @ self.world_from_object, lift=lift)


class Alternative(NamedTuple):
    """Another complete scene. An object that is also in the best one has the same id there."""

    weight: float
    objects: tuple[SceneObject, ...]

    def unlike(self, best: "Scene") -> list[SceneObject]:
        """Its objects that the best scene lacks, or has in another pose."""
        poses = {item.id: item.world_from_object for item in best.objects}
        return [
            o for o in self.objects if not np.array_equal(poses.get(o.id, 0), o.world_from_object)
        ]


class Support(NamedTuple):
    supporter: str
    supported: str
    probability: float


class Notice(NamedTuple):
    """A warning: something that the answer lacks, and why."""

    code: str
    message: str


class NextView(NamedTuple):
    """Where to look from to settle most doubt."""

    world_from_camera: Pose
    gain: float


class Occupancy(NamedTuple):
    """The voxels that a hidden object may fill."""

    world_from_grid: Pose
    voxel: float
    centres: Points  # in the grid's frame
    probabilities: Values

    @property
    def positions(self) -> Points:
        """The centres in the world."""
        return transform(self.world_from_grid, self.centres)


@dataclass(frozen=True, eq=False)
class Scene:
    """The one best complete scene, in a world whose z is up. Only `full` does physics."""

    world_from_camera: Pose
    objects: tuple[SceneObject, ...]
    world_from_table: Pose | None = None  # z = 0 is the table top; None if no floor is known
    timing_ms: Mapping[str, float] = field(default_factory=dict)
    alternatives: tuple[Alternative, ...] = ()
    hidden_occupancy: Occupancy | None = None
    supports: tuple[Support, ...] = ()
    pick_order: tuple[str, ...] = ()
    region: Box | None = None  # in which objects were sought, if it was given
    warnings: tuple[Notice, ...] = ()
    symmetries: Mapping[str, Poses] = field(default_factory=dict)  # of each class in the scene
    next_view: NextView | None = None

    @classmethod
    def of(cls, estimates: Iterable[Estimate], table_from_camera: Pose) -> "Scene":
        """With the table's frame as its world."""
        return cls(table_from_camera, tuple(map(SceneObject.of, estimates)), np.eye(4))

    @property
    def visible(self) -> tuple[SceneObject, ...]:
        return tuple(item for item in self.objects if item.kind == "visible")

    @property
    def hidden(self) -> tuple[SceneObject, ...]:
        return tuple(item for item in self.objects if item.kind == "hidden")

    @property
    def unknown(self) -> tuple[SceneObject, ...]:
        return tuple(item for item in self.objects if item.kind == "unknown")

    @property
    def weight(self) -> float:
        """What the alternatives leave to the best scene."""
        return 1 - sum(alternative.weight for alternative in self.alternatives)

    def __getitem__(self, object_id: str) -> SceneObject:
        by_id = {item.id: item for item in self.objects}
        if object_id not in by_id:
            raise InputError(f"no object is called {object_id!r}; there are {', '.join(by_id)}")
        return by_id[object_id]

    def moved(self, new_from_world: Pose) -> "Scene":
        """The same scene, expressed in another frame."""

        def all_moved(objects: Iterable[SceneObject]) -> tuple[SceneObject, ...]:
            return tuple(item.moved(new_from_world) for item in objects)

        table, grid, view = self.world_from_table, self.hidden_occupancy, self.next_view
        return replace(
            self,
            world_from_camera=new_from_world @ self.world_from_camera,
            objects=all_moved(self.objects),
            world_from_table=None if table is None else new_from_world @ table,
            alternatives=tuple(Alternative(w, all_moved(items)) for w, items in self.alternatives),
            hidden_occupancy=grid and Occupancy(new_from_world @ grid.world_from_grid, *grid[1:]),
            region=self.region and self.region.moved(new_from_world),
            next_view=view and NextView(new_from_world @ view.world_from_camera, view.gain),
        )

    def scaled(self, factor: float, library: Library) -> "Scene":
        """Enlarged about the camera. Meshes keep their size, and follow their centres."""
        if factor == 1:
            return self
        eye, table, grid = (
            self.world_from_camera[:3, 3],
            self.world_from_table,
            self.hidden_occupancy,
        )

        def each(objects: Iterable[SceneObject]) -> tuple[SceneObject, ...]:
            return tuple(
                replace(
                    item,
                    world_from_object=receded(
                        item.world_from_object, item.body(library).centre, factor, eye
                    ),
                    size=item.size
                    and (factor * item.size[0], factor * item.size[1], factor * item.size[2]),
                )
                for item in objects
            )

        if grid:
            pose = receded(grid.world_from_grid, grid.world_from_grid[:3, 3], factor, eye)
            grid = Occupancy(pose, factor * grid.voxel, factor * grid.centres, grid.probabilities)
        return replace(
            self,
            objects=each(self.objects),
            world_from_table=None if table is None else receded(table, table[:3, 3], factor, eye),
            alternatives=tuple(Alternative(w, each(items)) for w, items in self.alternatives),
            hidden_occupancy=grid,
        )

    def without(self, ids: Collection[str]) -> "Scene":
        """With no mention of these objects, none of which may be a pick."""

        def rest(objects: Iterable[SceneObject]) -> tuple[SceneObject, ...]:
            return tuple(item for item in objects if item.id not in ids)

        return replace(
            self,
            objects=rest(self.objects),
            alternatives=tuple(Alternative(w, rest(items)) for w, items in self.alternatives),
            supports=tuple(s for s in self.supports if not {s.supporter, s.supported} & set(ids)),
        )

    def seen_from(self, world_from_camera: Pose | None) -> "Scene":
        """The same scene in the world of a camera pose, if there is one."""
        if world_from_camera is None:
            return self
        moved = self.moved(world_from_camera @ invert(self.world_from_camera))
        return replace(moved, world_from_camera=world_from_camera)

    def to_json(self, **further_keys: Any) -> str:
        document: dict[str, Any] = {
            "format": FORMAT,
            "world_from_camera": self.world_from_camera.tolist(),
            "objects": [_entry(item) for item in self.objects],
            "alternatives": [
                {"weight": round(weight, _DIGITS), "objects": [_entry(item) for item in objects]}
                for weight, objects in self.alternatives
            ],
            "supports": [
                link._asdict() | {"probability": round(link.probability, _DIGITS)}
                for link in self.supports
            ],
            "warnings": [notice._asdict() for notice in self.warnings],
            "timing_ms": {stage: round(ms, 2) for stage, ms in self.timing_ms.items()},
        }
        if self.world_from_table is not None or self.pick_order:
            document["pick_order"] = self.pick_order
        if self.symmetries:
            document["symmetries"] = {k: v.round(5).tolist() for k, v in self.symmetries.items()}
        if self.region:
            document["region"] = self.region.to_document()
        if self.world_from_table is not None:
            document["world_from_table"] = self.world_from_table.round(7).tolist()
        if view := self.next_view:
            document["next_view"] = {
                "world_from_camera": view.world_from_camera.round(7).tolist(),
                "gain": round(view.gain, _DIGITS),
            }
        if grid := self.hidden_occupancy:
            document["hidden_occupancy"] = {
                "world_from_grid": grid.world_from_grid.round(7).tolist(),
                "voxel": grid.voxel,
                "centres": grid.centres.round(5).tolist(),
                "probabilities": grid.probabilities.round(2).tolist(),
            }
        return json.dumps(document | further_keys, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Scene":
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise InputError(f"the scene has format {document['format']}; expected {FORMAT}")
        table, grid = document.get("world_from_table"), document.get("hidden_occupancy")
        region, view = document.get("region"), document.get("next_view")
        return cls(
            np.array(document["world_from_camera"], dtype=float),
            tuple(map(_object, document["objects"])),
            None if table is None else np.array(table, dtype=float),
            document.get("timing_ms", {}),
            tuple(
                Alternative(entry["weight"], tuple(map(_object, entry["objects"])))
                for entry in document.get("alternatives", ())
            ),
            grid
            and Occupancy(
                np.array(grid["world_from_grid"], float),
                grid["voxel"],
                np.array(grid["centres"], float).reshape(-1, 3),
                np.array(grid["probabilities"], float),
            ),
            tuple(Support(**entry) for entry in document.get("supports", ())),
            tuple(document.get("pick_order", ())),
            region and Box(np.array(region["world_from_object"], float), np.array(region["size"])),
            tuple(Notice(**entry) for entry in document.get("warnings", ())),
            {name: np.array(turns) for name, turns in document.get("symmetries", {}).items()},
            view and NextView(np.array(view["world_from_camera"], float), view["gain"]),
        )


def _entry(item: SceneObject) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "id": item.id,
        "kind": item.kind,
        "origin": item.origin,
        **({"size": item.size, "fixed": item.fixed} if item.size else {"class": item.class_name}),
        "world_from_object": item.world_from_object.round(7).tolist(),
        "probability": round(item.probability, _DIGITS),
    }
    if item.classes:
        entry["classes"] = _rounded(item.classes)
    if item.cuboid:
        entry["cuboid"] = True
    if item.unexplained:
        entry["unexplained"] = True
    if item.lift is not None:
        entry["lift"] = item.lift.round(7).tolist()
    if item.disturbs is not None:
        entry["disturbs"] = round(item.disturbs, _DIGITS)
        entry["would_move"] = _rounded(item.would_move)
        entry["picks_to_free"] = item.picks_to_free
    return entry


def _object(entry: dict[str, Any]) -> SceneObject:
    picks, is_box = entry.get("picks_to_free"), "size" in entry
    return SceneObject(
        entry["id"],
        entry["kind"],
        "unknown" if is_box else entry["class"],
        np.array(entry["world_from_object"], dtype=float),
        entry["probability"],
        entry.get("classes", {}),
        entry.get("unexplained", False),
        entry.get("disturbs"),
        entry.get("would_move", {}),
        None if picks is None else tuple(picks),
        tuple(entry["size"]) if is_box else None,
        entry.get("fixed", False),
        entry.get("origin") or _origin_by_id(entry),
        np.array(entry["lift"], float) if "lift" in entry else None,
        entry.get("cuboid", False),
    )


def _origin_by_id(entry: dict[str, Any]) -> Origin:
    """Release 0.2.0 stored no origin, but named its guesses apart from what it had seen."""
    if entry["kind"] != "hidden":
        return "seen"
    return "imagined" if entry["id"].startswith(("hidden_", "alternative_")) else "remembered"


def _rounded(probabilities: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value, _DIGITS) for name, value in probabilities.items()}
