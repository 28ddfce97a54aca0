"""The one record that carries an object from its detection, through every stage, to the scene."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from hidden_support_ros._util.arrays import OrientedPoints, Pose
from hidden_support_ros.geometry.icp import Target
from hidden_support_ros.objects.model import Body

Kind = Literal["visible", "hidden", "unknown"]
Origin = Literal["seen", "remembered", "imagined"]


class Fit(NamedTuple):
    """What this frame shows of a visible object."""

    pose: Pose  # that fits the pixels best, before contacts move it
    target: Target  # its pixels, in the camera frame
    anchors: OrientedPoints  # some of them with their normals, unless the fit is certain
    mask: int  # the id of the mask that it shows in
    pixel_count: int
    is_certain: bool  # the pixels alone fix the pose
    is_barely_visible: bool  # it shows no more pixels than an object that counts as hidden may


@dataclass(frozen=True, eq=False)
class Estimate:
    """One object as the pipeline believes it to be. Each stage fills in what it finds out."""

    body: Body  # in the table's frame
    origin: Origin
    probability: float = 1.0
    fit: Fit | None = None
    id: str = ""  # empty until the scene is composed, unless an earlier frame gave it one
    classes: Mapping[str, float] = field(default_factory=dict)  # what a guess might be instead
    fixed: bool = False  # it is part of something that cannot be picked
    out_of_view: bool = False  # it is remembered, and nothing covers it
    held: bool = False  # it is in the robot's grip
    unexplained: bool = False  # it falls in the reported scene
    doubt: str = ""  # the code of a warning that it gives rise to
    data_cost: float = 0.0  # -log p of this pose, by the depth or by the generator
    slot: int = -1  # shared with the estimates that the search may put in its place

    @property
    def kind(self) -> Kind:
        if self.origin != "seen" and not self.out_of_view:
            return "hidden"
        return "unknown" if self.body.model.box else "visible"

    @property
    def is_new_guess(self) -> bool:
        return self.origin == "imagined" and not self.id

    def at(self, pose: Pose) -> "Estimate":
        return replace(self, body=Body(self.body.model, pose))

    def refitted(self, body: Body) -> "Estimate":
        """With this as the pose that its pixels give."""
        return replace(self, body=body, fit=self.fit and self.fit._replace(pose=body.pose))

    def __str__(self) -> str:
        return f"{self.id or self.body.model.name} at {self.body.centre.round(3)}"


class Names:
    """Gives each id only once."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def give(self, estimates: Iterable[Estimate]) -> list[Estimate]:
        return [each if each.id else replace(each, id=self._new(each)) for each in estimates]

    def _new(self, estimate: Estimate) -> str:
        name = re.sub(r"^\d+_", "", estimate.body.model.name)
        stem = name if estimate.kind == "visible" else estimate.kind
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"
