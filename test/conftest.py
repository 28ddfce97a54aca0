import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from hidden_support_ros.objects.library import Library

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def library():
    return Library.load()


@pytest.fixture(scope="session")
def pipeline():
    from hidden_support_ros.pipeline import Pipeline

    return Pipeline()


@pytest.fixture(scope="session")
def heaps(library):
    """A few simulated heaps of nine objects."""
    from hidden_support_ros.physics.world import World
    from hidden_support_ros.simulation.heaps import grow_heap, random_models

    with World() as world:
        rngs = [np.random.default_rng(seed) for seed in range(4)]
        return [list(grow_heap(world, random_models(library, 9, rng), rng))[-1] for rng in rngs]


@pytest.fixture(scope="session")
def demo(library):
    """A view of a plate on a hidden can, among other objects."""
    from hidden_support_ros.simulation.demo import demo_view

    return demo_view(library)


@pytest.fixture(scope="session")
def knowing(tmp_path_factory):
    """A pipeline for one class alone."""

    from hidden_support_ros import Config
    from hidden_support_ros.objects.model import save_model
    from hidden_support_ros.pipeline import Pipeline

    def load(model):
        folder = tmp_path_factory.mktemp("library")
        save_model(model, folder / "part.npz")
        pipeline = Pipeline(Config(method="visible", library=str(folder), classes=model.name))
        return pipeline, pipeline.library, pipeline.library[model.name]

    return load
