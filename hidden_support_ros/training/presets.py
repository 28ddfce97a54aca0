"""Training settings, and the two presets."""

from typing import Any, Literal

from hidden_support_ros.config import Group, setting
from hidden_support_ros.networks.card import Model

Preset = Literal["cpu", "paper"]

_STEPS = (0, 10**8)


class TrainConfig(Group):
    """A run is up to three phases in this order. Its data depend only on the seed and the step."""

    cropped_steps: int = setting(0, "Supervised steps on a cheaper part of the grid", within=_STEPS)
    supervised_steps: int = setting(0, "Supervised steps on the whole grid", within=_STEPS)
    adversarial_steps: int = setting(0, "Generator steps against the critic", within=_STEPS)
    batch: int = setting(8, "Examples in a supervised step, per process", within=(1, 4096))
    adversarial_batch: int = setting(2, "The same, in an adversarial step", within=(1, 4096))
    adversarial_draws: int = setting(
        6, "Batches rendered for an adversarial step; its six updates take turns", within=(1, 6)
    )
    width: int = setting(32, "Channels of the first layer", within=(2, 512))
    critic_width: int = setting(16, "The same, of the critic", within=(2, 512))
    learning_rate: float = setting(2e-3, "At the peak of supervised training", within=(0, 1))
    reconstruction_weight: float = setting(
        1.0, "Of the supervised loss, beside the critic's", within=(0, 1e6)
    )
    faithful: bool = setting(
        False, "Keep to equations 3 and 5, Gulrajani's Adam settings and the paper's scenes"
    )
    plain_share: float = setting(
        1.0, "Of the views with nothing hidden, how many are kept", within=(0.01, 1)
    )
    mixed_precision: bool = setting(True, "Compute in bfloat16; slow on CPUs that lack it")
    workers: int = setting(0, "Processes that render examples", within=(0, 256))
    seed: int = setting(0, "Seeds the weights and the examples", within=(0, 2**31 - 1))


_FAITHFUL = {
    "faithful": True,
    "width": 64,
    "critic_width": 64,
    "batch": 64,
    "adversarial_batch": 64,
    "reconstruction_weight": 0.0,
    "workers": 14,
}

PRESETS: dict[Preset, dict[Model, dict[str, Any]]] = {
    "cpu": {
        "scorer": {
            "cropped_steps": 6000,
            "supervised_steps": 1500,
            "width": 24,
            "learning_rate": 7e-4,
        },
        "regression": {"cropped_steps": 17_000, "supervised_steps": 1800},
        "wgan": {"adversarial_steps": 750},
        "paper": {"adversarial_steps": 600},
        "full": {
            "cropped_steps": 20_000,
            "supervised_steps": 1500,
            "adversarial_steps": 100,
            "plain_share": 0.3,
        },
    },
    "paper": {
        "scorer": _FAITHFUL | {"supervised_steps": 25 * 63_840 // 128},  # 25 epochs, in pairs
        "regression": _FAITHFUL | {"supervised_steps": 20_000},
        "wgan": _FAITHFUL | {"adversarial_steps": 20_000},
        "paper": _FAITHFUL | {"adversarial_steps": 20_000},
        "full": _FAITHFUL
        | {
            "faithful": False,
            "supervised_steps": 40_000,
            "adversarial_steps": 2000,
            "reconstruction_weight": 1.0,
            "plain_share": 0.3,
        },
    },
}


def preset_config(preset: Preset, model: Model, **changes: Any) -> TrainConfig:
    return TrainConfig.from_flat(PRESETS[preset][model] | changes)
