"""Training on a GPU. It reads a committed shard, so only fine-tuning needs PyBullet."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import TINY, command
from safetensors.torch import load_file

from hidden_support_ros.cli.main import main
from hidden_support_ros.networks.generator import Generator
from hidden_support_ros.networks.weights import shipped_weights
from hidden_support_ros.training.loading import batches_by_step
from hidden_support_ros.training.presets import preset_config
from hidden_support_ros.training.scoring import load_scorer
from hidden_support_ros.training.train import Request, build_task

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CPU, GPU = torch.device("cpu"), torch.device("cuda")
ADVERSARIAL_STEPS = {"scorer": 0, "regression": 0, "wgan": 2, "paper": 2, "full": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shard")
    for shard in (Path(__file__).parents[2] / "data").glob("*_0000.npz"):
        shutil.copy(shard, folder)
    return folder


def every_phase(model, data, out, **more):
    return command(model, data, out, 2, 1, ADVERSARIAL_STEPS[model], **{"device": GPU} | more)


def on_the_cpu(path, model):
    """All the weights of a file, as one vector."""
    network = load_scorer(path)[1] if model == "scorer" else Generator.load(path, model, CPU)
    return torch.cat([parameter.detach().flatten() for parameter in network.parameters()])


def gap(model, first, second):
    """Sums on a GPU come in any order, so runs are compared by their mean difference."""
    a, b = (on_the_cpu(run / f"{model}.safetensors", model) for run in (first, second))
    return (a - b).abs().mean().item()


@pytest.mark.parametrize("model", ADVERSARIAL_STEPS)
def test_a_run_stopped_after_every_step_ends_as_an_unbroken_one(data, tmp_path, model):
    assert main(every_phase(model, data, tmp_path / "whole", workers=2)) == 0
    for _ in range(3 + ADVERSARIAL_STEPS[model]):
        assert main(every_phase(model, data, tmp_path / "broken", minutes=0)) == 0
    assert gap(model, tmp_path / "whole", tmp_path / "broken") < 2e-5


def test_a_run_moves_between_the_gpu_and_the_cpu(data, tmp_path):
    for device in (GPU, CPU, GPU, CPU, GPU):
        assert main(every_phase("full", data, tmp_path, device=device, minutes=0)) == 0
    assert on_the_cpu(tmp_path / "full.safetensors", "full").isfinite().all()
    assert load_file(tmp_path / "checkpoint.safetensors")["optimiser/critic/0/step"] == 10


@pytest.mark.parametrize("preset", ["cpu", "paper"])
@pytest.mark.parametrize("model", ADVERSARIAL_STEPS)
def test_the_last_step_of_each_preset_learns_in_mixed_precision(data, tmp_path, preset, model):
    config = preset_config(preset, model, **TINY | {"mixed_precision": True, "workers": 0})
    task = build_task(Request(model, config, data, tmp_path), GPU)
    step = task.steps - 1
    numbers = task.learn(step, next(batches_by_step(task, 0, step)))
    assert np.isfinite(list((numbers | task.validate()[0]).values())).all()
    gradients = [p.grad for network in task.networks.values() for p in network.parameters()]
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert any(gradient.any() for gradient in gradients)


def test_the_supervised_loss_is_that_of_the_cpu(data, tmp_path):
    config = preset_config("cpu", "regression", faithful=True, mixed_precision=False, batch=2)
    request = Request("regression", config, data, tmp_path, shipped_weights("regression"))
    on_cpu, on_gpu = (build_task(request, device).validate()[0] for device in (CPU, GPU))
    assert on_gpu == pytest.approx(on_cpu, rel=0.01)


def test_one_rank_of_nccl_trains_as_a_plain_run(data, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    words = every_phase("paper", data, tmp_path / "nccl", workers=1)
    environment = os.environ | {"NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run([*launcher, "-m", "hidden_support_ros.cli", *words], check=True, env=environment)
    assert main(every_phase("paper", data, tmp_path / "plain")) == 0
    assert gap("paper", tmp_path / "nccl", tmp_path / "plain") < 2e-5


def test_finetuning(tmp_path):
    pytest.importorskip("pybullet")
    size = ["--heaps=10", "--steps=2", "--workers=2", "--classes=plate,apple,tuna_fish_can"]
    assert main(["finetune", "--out", str(tmp_path), f"--device={GPU}", *size]) == 0
    tuned = Generator.load(tmp_path / "full.safetensors", "full", CPU)
    shipped = Generator.load(shipped_weights("full"), "full", CPU)
    assert len(tuned.card.classes) == 3
    assert 0 < (tuned.unet.fine.weight - shipped.unet.fine.weight).abs().max() < 0.002
