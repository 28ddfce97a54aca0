"""Timing the product as it is used: on streams and files, from its start, and at other sizes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.config import Config
from hidden_support_ros.evaluation.benchmark import Case, Latency
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, look_at, make_pose
from hidden_support_ros.inputs.frame_folder import read_frame, write_frame
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel, save_model
from hidden_support_ros.physics.world import World
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.heaps import random_models
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.parts import part, solid_part
from hidden_support_ros.simulation.totes import Tote, pour
from hidden_support_ros.simulation.views import View, take_view

_SPACING = 0.2  # metres between objects that lie apart
_CLASSES = Inputs("classes", color=False)
_PARTS = ("bracket_medium", "bushing_medium")
_PART_COUNTS = (25, 50, 100, 200)
_AREA_OF_A_PART = 0.075**2  # square metres of a tote's floor, so that nearly all are in view
_WIDE_CAMERA = Camera(1000.0, 1000.0, 639.5, 479.5, 1280, 960)
_COMMAND = (
    "from hidden_support_ros.cli.main import main; main(); print(open('/proc/self/status').read())"
)


class Stream(NamedTuple):
    """One heap through a noisy sensor."""

    first: Frame
    unchanged: Frame
    picked: Frame  # less its highest object


class Start(NamedTuple):
    milliseconds: float  # from starting the command to its end, for one frame
    peak_megabytes: float  # while it answers them all


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def streams(
    cases: Sequence[Case], library: Library, height: int = 0, inputs: Inputs = _CLASSES
) -> Iterator[Stream]:
    """Of the cases whose whole truth is known. A `height` renders them at 16:9 instead."""
    rng = np.random.default_rng(0)
    with World() as world:
        for camera, heap, table in _heaps(cases, library):
            camera = _resized(camera, height * 16 // 9, height) if height else camera
            rest = world.let_go(sorted(heap, key=lambda body: body.centre[2])[:-1])
            views = (take_view(bodies, library, camera, table) for bodies in (heap, heap, rest))
            yield Stream(
                *(SensorNoise().apply(inputs.of_view(view, library), rng) for view in views)
            )


def time_streams(pipeline: Pipeline, cases: Sequence[Case], inputs: Inputs) -> dict[str, Latency]:
    times = []
    for stream in streams(cases, pipeline.library, inputs=inputs):
        memory = Memory()
        times.append([timed(pipeline.imagine, frame, memory) for frame in stream])
    names = ("an unchanged heap", "one object fewer")
    return {
        name: Latency.of(own) for name, own in zip(names, np.transpose(times)[1:], strict=False)
    }


def time_files(pipeline: Pipeline, cases: Sequence[Case]) -> tuple[Latency, Start]:
    """From a frame folder to its `scene.json`: in this process, and in new ones."""

    def answer(folder: Path) -> None:
        scene = pipeline.imagine(read_frame(folder))
        write_atomically(folder / "scene.json", scene.to_json().encode())

    with tempfile.TemporaryDirectory() as parent:
        folders = [Path(parent, str(index)) for index in range(len(cases))]
        for (frame, _), folder in zip(cases, folders, strict=True):
            write_frame(frame, folder)
        times = [timed(answer, folder) for folder in folders]
        ranked = [folders[index] for index in np.argsort(times)]
        second_start = timed(_run_command, pipeline.config, [ranked[len(ranked) // 2]])
        return Latency.of(times), Start(second_start, _run_command(pipeline.config, ranked[-5:]))


def time_sizes(config: Config, cases: Sequence[Case], inputs: Inputs) -> dict[str, Latency]:
    pipeline, rng, times = Pipeline(config), np.random.default_rng(0), {}
    library, heaps = pipeline.library, list(_heaps(cases, pipeline.library))

    def record(name: str, system: Pipeline, views: Iterable[View]) -> None:
        if own := [timed(system.imagine, inputs.of_view(view, system.library)) for view in views]:
            times[name] = Latency.of(own)

    def heaps_at(width: int, height: int) -> Iterator[View]:
        for camera, heap, table in heaps:
            yield take_view(heap, library, _resized(camera, width, height), table)

    for count in (1, 15, 60):
        views = (_apart(count, library, rng) for _ in range(5))
        record(f"{count} apart, at 1280x960", pipeline, views)
    roomy = config.fit.model_copy(update={"max_objects": 2 * max(_PART_COUNTS)})
    of_parts = _with_library(config.model_copy(update={"fit": roomy}), map(part, _PARTS))
    for count in _PART_COUNTS:
        views = (parts_in_view(count, of_parts.library, rng) for _ in range(3))
        record(f"{count} parts in a tote, at 1280x960", of_parts, views)
    for width, height in ((320, 240), (640, 480), (1280, 720), (1920, 1080)):
        record(f"heaps at {width}x{height}", pipeline, heaps_at(width, height))
    copies = [replace(m, name=f"copy {n}") for n, m in enumerate(list(library) * 9)]
    larger = _with_library(config, [*library, *copies])
    record(f"heaps at 640x480, {len(larger.library)} classes", larger, heaps_at(640, 480))
    return times


def parts_in_view(count: int, library: Library, rng: np.random.Generator) -> View:
    """The tote grows with the count and the camera stays, so a part keeps its size in pixels."""
    width = np.sqrt(count * _AREA_OF_A_PART * 3 / 4)
    tote = Tote(np.array([4 / 3 * width, width, 0.08]).round(3), floor=0.01)
    heap = pour(tote, [solid_part(name) for name in _PARTS], count, rng)
    eye = look_at(np.array([0.0, -0.1, 1.15]), np.zeros(3))
    return take_view(heap, library, _WIDE_CAMERA, eye, tote.fixtures)


def _with_library(config: Config, models: Iterable[ObjectModel]) -> Pipeline:
    """With these beside the built-in objects, and warmed up."""
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            save_model(model, Path(folder, f"{model.name}.npz"))
        pipeline = Pipeline(config.model_copy(update={"library": folder, "classes": ""}))
    pipeline.warm_up()
    return pipeline


def _heaps(cases: Sequence[Case], library: Library) -> Iterator[tuple[Camera, list[Body], Floats]]:
    for frame, truth in cases:
        is_whole = truth and all(item.class_name in library for item in truth.objects)
        if truth and is_whole and (table := truth.table_from_camera) is not None:
            yield frame.camera, [body.moved(table) for body in truth.bodies(library)], table


def _resized(camera: Camera, width: int, height: int) -> Camera:
    focal = camera.fy * height / camera.height
    return Camera(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)


def _apart(count: int, library: Library, rng: np.random.Generator) -> View:
    small = Library(model for model in library if model.radius < _SPACING / 2)
    bodies = [
        Body(model, about_z(rng.uniform(0, 2 * np.pi)) @ model.resting_poses[0]).moved(
            make_pose(translation=_SPACING * np.array([index % 10 - 4.5, index // 10 - 2.5, 0]))
        )
        for index, model in enumerate(random_models(small, count, rng))
    ]
    eye = look_at(np.array([0.0, -0.7, 1.8]), np.zeros(3))
    return take_view(bodies, library, _WIDE_CAMERA, eye)


def _run_command(config: Config, folders: Sequence[Path]) -> float:
    """Its peak memory in megabytes."""
    settings, out = folders[0].with_name("settings.yaml"), folders[0].with_name("out")
    settings.write_text(yaml.safe_dump(config.model_dump()), "utf-8")
    words = map(str, ["imagine", *folders, "--config", settings, "--out", out])
    # The kernel's count for a child starts at its parent's, so the child reads its own.
    report = subprocess.run(
        [sys.executable, "-c", _COMMAND, *words], check=True, stdout=subprocess.PIPE
    )
    return int(report.stdout.split(b"VmHWM:")[1].split()[0]) / 1000
