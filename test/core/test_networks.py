from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hidden_support_ros import InputError
from hidden_support_ros.networks.card import LATENT_SIZE
from hidden_support_ros.networks.devices import choose_device
from hidden_support_ros.networks.generator import Generator
from hidden_support_ros.networks.weights import save_weights, shipped_weights

CPU = torch.device("cpu")
GENERATORS = ["regression", "wgan", "paper", "full"]


def sample(generator, latent_seed=0, stability=1.0):
    rng = np.random.default_rng(0)
    states = rng.integers(4, size=(16, 16, 8), dtype=np.uint8)
    fits = rng.random((16, 16, 8, 4), np.float32) if generator.card.takes_fits else None
    latents = np.random.default_rng(latent_seed).normal(size=(2, LATENT_SIZE))
    return generator.sample(states, fits, latents, stability)


@pytest.mark.parametrize("model", GENERATORS)
def test_shipped_generators_are_one_design_and_heed_only_their_own_inputs(library, model):
    generator = Generator.load(shipped_weights(model), model, CPU)
    card, plain = generator.card, sample(generator)
    assert sum(isinstance(layer, torch.nn.Conv3d) for layer in generator.modules()) == 11
    assert card.classes == library.names
    assert all(command.startswith("hidden-support train") for command in card.commands)
    assert plain.shape == (14, 16, 16, 8)
    assert np.array_equal(plain, sample(generator, latent_seed=1)) != card.takes_latent
    assert np.array_equal(plain, sample(generator, stability=-2.0)) != card.takes_stability


def test_the_quick_convolutions_of_inference_agree_with_those_of_training():
    generator = Generator.load(shipped_weights("full"), "full", CPU)
    assert np.allclose(sample(generator), sample(generator.train()), atol=1e-4)


def test_weights_survive_saving(tmp_path):
    generator = Generator.load(shipped_weights("full"), "full", CPU)
    save_weights(tmp_path / "copy.safetensors", generator.card, generator)
    copy = Generator.load(tmp_path / "copy.safetensors", "full", CPU)
    assert copy.card == generator.card
    assert np.array_equal(sample(copy), sample(generator))


def test_the_wrong_weights_are_named(tmp_path):
    torch.save({"pickled": 1}, tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"model\.pt"):
        Generator.load(tmp_path / "model.pt", "full", CPU)
    with pytest.raises(InputError, match="holds the model 'scorer', not full"):
        Generator.load(shipped_weights("scorer"), "full", CPU)


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match=name):
        choose_device(name)


@pytest.fixture
def gpu(monkeypatch):
    """Two GPUs as PyTorch reports them. Set `failure` to what their kernels raise."""
    gpu, ones = SimpleNamespace(failure=None, used=[]), torch.ones

    def on_gpu(*shape, dtype, device):
        gpu.used.append(str(device))
        if gpu.failure:
            raise gpu.failure
        return ones(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", on_gpu)
    return gpu


def test_a_gpu_that_computes_is_taken_and_no_other_is_touched(gpu):
    chosen = [choose_device("auto"), choose_device("cuda:1"), choose_device("auto", index=1)]
    assert list(map(str, chosen)) == gpu.used == ["cuda", "cuda:1", "cuda:1"]


def test_a_gpu_without_kernels_is_passed_over_by_auto_and_refused_by_name(gpu, caplog):
    gpu.failure = RuntimeError(
        "CUDA error: no kernel image is available for execution on the device\nFor debugging..."
    )
    assert choose_device("auto") == CPU
    [warning] = caplog.messages
    assert "no kernel image" in warning
    assert warning.endswith("using the CPU")
    with pytest.raises(InputError, match=r"^device: .* on cuda .*no kernel image.*use cpu.*$"):
        choose_device("cuda")


def test_a_full_gpu_is_not_taken_for_one_without_kernels(gpu):
    gpu.failure = torch.cuda.OutOfMemoryError()
    with pytest.raises(InputError, match="out of memory"):
        choose_device("auto")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", GENERATORS)
def test_cuda_agrees_with_the_cpu(model):
    on_cpu = Generator.load(shipped_weights(model), model, CPU)
    on_gpu = Generator.load(shipped_weights(model), model, choose_device("auto"))
    assert np.abs(sample(on_gpu) - sample(on_cpu)).max() < 0.02


def test_half_precision_agrees_with_single():
    generator = Generator.load(shipped_weights("full"), "full", CPU)
    single = sample(generator)
    assert np.abs(sample(generator.half()) - single).max() < 0.02


def test_running_out_of_memory_names_the_remedy(monkeypatch):
    def exhausted(*_):
        raise torch.cuda.OutOfMemoryError

    generator = Generator.load(shipped_weights("full"), "full", CPU)
    monkeypatch.setattr(generator.unet, "forward", exhausted)
    with pytest.raises(InputError, match=r"out of memory.*generator\.samples"):
        sample(generator)


def test_weights_for_another_grid_are_refused(tmp_path):
    generator = Generator.load(shipped_weights("full"), "full", CPU)
    card = generator.card.model_copy(update={"grid_shape": (50, 50, 20)})
    save_weights(tmp_path / "odd.safetensors", card, generator)
    with pytest.raises(InputError, match=r"odd\.safetensors: .*another grid"):
        Generator.load(tmp_path / "odd.safetensors", "full", CPU)
