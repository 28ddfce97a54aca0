"""What a weights file says about itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from hidden_support_ros.geometry.voxels import Grid

Model = Literal["scorer", "regression", "wgan", "paper", "full"]

LATENT_SIZE = 8


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    model: Model
    classes: tuple[str, ...]
    grid_shape: tuple[int, int, int]
    voxel: float = Field(gt=0.001, lt=0.1)
    width: int = Field(gt=0, le=512)
    commands: tuple[str, ...] = ()  # that trained it, including the weights it started from
    cpu_seconds: float = 0.0  # that those took

    @field_validator("grid_shape")
    @classmethod
    def _suits_the_network(cls, shape: tuple[int, int, int]) -> tuple[int, int, int]:
        if not all(0 < side <= 256 and side % 8 == 0 for side in shape):
            raise ValueError(
                "made for another grid; sides must be multiples of 8 up to 256, so retrain"
            )
        return shape

    @property
    def grid(self) -> Grid:
        return Grid(self.grid_shape, self.voxel)

    @property
    def takes_latent(self) -> bool:
        return self.model in ("wgan", "paper", "full")

    @property
    def takes_stability(self) -> bool:
        return self.model in ("paper", "full")

    @property
    def takes_fits(self) -> bool:
        """Then it is given the visible objects, and draws only the hidden ones."""
        return self.model == "full"
