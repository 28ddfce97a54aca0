import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from commands import TINY, command
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hidden_support_ros import Config
from hidden_support_ros.cli.main import main
from hidden_support_ros.networks.generator import Generator
from hidden_support_ros.objects.prepare import add_object
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.training.loading import batches_by_step
from hidden_support_ros.training.losses import cross_entropy, expand, gradient_penalty
from hidden_support_ros.training.presets import preset_config
from hidden_support_ros.training.scoring import area_under_curve, load_scorer, score_scenes
from hidden_support_ros.training.shards import read_scenes
from hidden_support_ros.training.train import Request, build_task


def logged(folder):
    return EventAccumulator(str(folder)).Reload()


def same_weights(first, second):
    a, b = load_file(first), load_file(second)
    return all(torch.equal(a[name], b[name]) for name in a)


def test_from_data_through_training_to_an_answer(toy_data, tmp_path, demo, library):
    scorer, start, paper = (
        tmp_path / f"{m}.safetensors" for m in ("scorer", "regression", "paper")
    )
    assert main(command("scorer", toy_data, tmp_path / "a", cropped=3, whole=1)) == 0
    (tmp_path / "a" / scorer.name).rename(scorer)
    card, network = load_scorer(scorer)
    scenes = read_scenes(toy_data, "stability", "train", library)
    scores = score_scenes(network, card, scenes, library)
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.15)

    learning = {"cropped": 101, "learning_rate": 0.02, "batch": 4}
    assert main(command("regression", toy_data, tmp_path / "b", **learning)) == 0
    losses = [event.value for event in logged(tmp_path / "b").Scalars("train/loss")]
    assert np.mean(losses[-4:]) < 0.7 * np.mean(losses[:2])
    assert logged(tmp_path / "b").Images("validation/scenes")

    (tmp_path / "b" / start.name).rename(start)
    assert (
        main(command("paper", toy_data, tmp_path, adversarial=2, start=start, scorer=scorer)) == 0
    )
    pipeline = Pipeline(Config.from_flat({"method": "paper", "generator.weights": str(paper)}))
    assert len(pipeline.imaginer.card.commands) == 2
    assert "parse" in pipeline.imagine(demo.frame).timing_ms


def test_a_run_stopped_after_every_step_ends_exactly_as_an_unbroken_one(toy_data, tmp_path):
    steps = {"cropped": 2, "adversarial": 2}
    assert main(command("full", toy_data, tmp_path / "whole", **steps, workers=2)) == 0
    for _ in range(4):
        assert not (tmp_path / "broken" / "full.safetensors").exists()
        assert main(command("full", toy_data, tmp_path / "broken", **steps, minutes=0)) == 0
    assert same_weights(*(tmp_path / run / "checkpoint.safetensors" for run in ("whole", "broken")))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_the_paper_preset_reads_little_ahead_in_adversarial_steps(toy_data, tmp_path, monkeypatch):
    config = preset_config("paper", "full", **TINY)  # as many workers, with one example a batch
    task = build_task(Request("full", config, toy_data, tmp_path), torch.device("cpu"))
    begun, draws = set(), task.draws
    monkeypatch.setattr(task, "draws", lambda step: begun.add(step) or draws(step))
    batches = next(batches_by_step(task, 0, task.supervised_steps))
    assert len({batch["states"].numpy().tobytes() for batch in batches}) == 6
    step_bytes = sum(tensor.nbytes for batch in batches for tensor in batch.values())
    assert len(begun) * step_bytes * preset_config("paper", "full").adversarial_batch < 4.5e9


@pytest.mark.parametrize(("draws", "turns"), [(1, "aaaaaa"), (2, "ababab"), (6, "abcdef")])
def test_the_updates_of_an_adversarial_step_take_its_batches_in_turn(
    toy_data, tmp_path, draws, turns
):
    config = preset_config("cpu", "wgan", **TINY, adversarial_draws=draws)
    task = build_task(Request("wgan", config, toy_data, tmp_path), torch.device("cpu"))
    batches, given = next(batches_by_step(task, 0, 0)), []
    task.generator.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0].argmax(1)))
    task.learn(0, batches)
    names = {
        batch["states"].numpy().tobytes(): name
        for batch, name in zip(batches, "abcdef"[:draws], strict=True)
    }
    assert "".join(names[states.byte().numpy().tobytes()] for states in given) == turns


def test_a_batch_too_large_for_the_gpu_is_named(toy_data, tmp_path, capsys, monkeypatch):
    def exhausted(*_):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr(Generator, "forward", exhausted)
    assert main(command("wgan", toy_data, tmp_path, adversarial=1)) == 2
    assert "out of memory; free some, lower adversarial_batch" in capsys.readouterr().err


def test_a_checkpoint_is_not_continued_with_other_settings(toy_data, tmp_path, capsys):
    assert main(command("regression", toy_data, tmp_path, cropped=1)) == 0
    assert main(command("regression", toy_data, tmp_path, cropped=1, seed=5)) == 2
    assert "seed=0" in capsys.readouterr().err


def test_two_ranks_learn_from_both_their_batches(toy_data, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    both = command("wgan", toy_data, tmp_path / "two", cropped=2, adversarial=1)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*launcher, "-m", "hidden_support_ros.cli", *both], check=True, env=environment)
    assert main(command("wgan", toy_data, tmp_path / "one", cropped=2, adversarial=1)) == 0
    assert not same_weights(*(tmp_path / run / "wgan.safetensors" for run in ("one", "two")))


@pytest.mark.parametrize("model", ["scorer", "regression", "wgan", "paper"])
def test_the_faithful_preset_takes_a_step(toy_data, tmp_path, model):
    config = preset_config("paper", model, **TINY, workers=0)
    task = build_task(Request(model, config, toy_data, tmp_path), torch.device("cpu"))
    network = next(iter(task.networks.values()))
    before = torch.nn.utils.parameters_to_vector(p.contiguous() for p in network.parameters())
    numbers = task.learn(0, next(batches_by_step(task, 0, 0)))
    after = torch.nn.utils.parameters_to_vector(p.contiguous() for p in network.parameters())
    assert np.isfinite(list(numbers.values())).all()
    assert (after - before).abs().max().item() == pytest.approx(1e-4, rel=0.01)


def test_gradients_pass_through_the_scorer_and_leave_it_unchanged(toy_data, tmp_path):
    config = preset_config("cpu", "paper", **TINY, reconstruction_weight=0)
    task = build_task(Request("paper", config, toy_data, tmp_path), torch.device("cpu"))
    passed = []
    task.scorer.register_full_backward_hook(lambda _, into, __: passed.append(into[0].abs().sum()))
    task.learn(0, next(batches_by_step(task, 0, 0)))
    assert len(passed) == 1
    assert passed[0] > 0
    assert all(parameter.grad is None for parameter in task.scorer.parameters())


def test_skipping_easy_voxels_keeps_the_loss_unbiased():
    torch.manual_seed(0)
    logits, classes = torch.randn(2, 3, 8, 8, 8), torch.randint(3, (2, 2, 8, 8, 8))
    occupancy = torch.rand(2, 2, 8, 8, 8) * (torch.rand(2, 1, 8, 8, 8) < 0.2)
    wanted = expand(classes, occupancy, 3)
    exact = (
        torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / 2
    )
    easy = occupancy[:, 0] == 0
    sampled = np.mean([cross_entropy(logits, classes, occupancy, easy) for _ in range(100)])
    assert sampled == pytest.approx(exact.item(), rel=0.02)


@pytest.mark.parametrize(("slope", "penalty"), [(1, 0), (3, 40), (0.5, 2.5)])
def test_the_gradient_penalty_of_a_linear_critic(slope, penalty):
    first, second = torch.rand(2, 5, 4)
    found = gradient_penalty(lambda x: slope * x.sum(1) / 2, [first], [second])
    assert found.item() == pytest.approx(penalty, abs=1e-5)


def test_a_score_that_only_counts_objects_has_no_skill_at_equal_count():
    sizes, stable = np.array([1, 1, 1, 9, 9, 9]), np.array([1, 1, 0, 1, 0, 0], bool)
    assert area_under_curve(-sizes, stable) == pytest.approx(2 / 3)
    assert area_under_curve(-sizes, stable, sizes) == 0.5


def test_finetuning_adds_a_class_and_keeps_what_was_learnt(tmp_path, demo):
    trimesh.creation.box([0.06, 0.05, 0.04]).export(tmp_path / "brick.stl")
    add_object(tmp_path / "brick.stl", "brick", 0.1, tmp_path / "mine")
    cell = {"library": str(tmp_path / "mine"), "classes": "brick,plate,apple,tuna_fish_can"}
    flags = [f"--{name}={value}" for name, value in cell.items()]
    size = ["--heaps=10", "--steps=2", "--workers=2", "--device=cpu"]
    assert main(["finetune", "--out", str(tmp_path / "run"), *flags, *size]) == 0
    weights = {"generator.weights": str(tmp_path / "run/full.safetensors")}
    pipeline = Pipeline(Config.from_flat(cell | weights))
    assert pipeline.imaginer.card.classes == pipeline.library.names
    scene = pipeline.imagine(demo.frame)
    assert len(scene.hidden) == 1
    assert scene.hidden_occupancy.probabilities.max() > 0.8
