import json

import numpy as np
import pytest
from PIL import Image

from hidden_support_ros import Config, Frame, InputError, read_frame
from hidden_support_ros.config import read_settings
from hidden_support_ros.inputs.frame_folder import write_frame


@pytest.fixture
def folder(tmp_path, demo):
    write_frame(demo.frame, tmp_path)
    return tmp_path


def edit(folder, encoding="utf-8", **changes):
    description = json.loads((folder / "frame.json").read_bytes()) | changes
    (folder / "frame.json").write_text(json.dumps(description), encoding)


def resave(folder, name, change):
    with Image.open(folder / name) as image:
        changed = change(np.asarray(image))
    (changed if isinstance(changed, Image.Image) else Image.fromarray(changed)).save(folder / name)


def palette(ids):
    image = Image.fromarray(ids.astype(np.uint8))
    image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    return image


SAME = {
    "as written": lambda folder: None,
    "byte-order mark": lambda folder: edit(folder, "utf-8-sig"),
    "UTF-16": lambda folder: edit(folder, "utf-16"),
    "flat K": lambda folder: edit(folder, K=read_frame(folder).camera.K.ravel().tolist()),
    "palette labels": lambda folder: resave(folder, "labels.png", palette),
    "grey as RGB": lambda folder: resave(
        folder, "labels.png", lambda ids: np.dstack([ids.astype(np.uint8)] * 3)
    ),
    "larger labels": lambda folder: resave(
        folder, "labels.png", lambda ids: ids.repeat(2, 0).repeat(2, 1)
    ),
}
BROKEN = {
    r"depth\.png: the median depth": lambda folder: edit(folder, depth_scale=1),
    r"depth\.png: depth has 8 bits": lambda folder: resave(
        folder, "depth.png", lambda depth: depth.astype(np.uint8)
    ),
    r"depth\.png: the depth image has no readings": lambda folder: resave(
        folder, "depth.png", lambda depth: np.full_like(depth, 65535)
    ),
    r"depth\.png: .*truncated": lambda folder: (folder / "depth.png").write_bytes(
        (folder / "depth.png").read_bytes()[:2000]
    ),
    r"labels\.png: No such file": lambda folder: (folder / "labels.png").unlink(),
    r"labels\.png: .*aspect": lambda folder: resave(folder, "labels.png", lambda ids: ids[:300]),
    r"frame\.json: K has no positive": lambda folder: edit(folder, K=[0] * 9),
    r"frame\.json: K must be a 3x3": lambda folder: edit(folder, K=[1, 2]),
    r"frame\.json: .*not a rigid": lambda folder: edit(
        folder, world_from_camera=np.diag([2, 2, 2, 1]).tolist()
    ),
    r"frame\.json: depth_scale": lambda folder: edit(folder, depth_scale="1 mm"),
    r"frame\.json: format": lambda folder: edit(folder, format=2),
}


@pytest.mark.parametrize("variation", SAME)
def test_a_frame_reads_the_same_however_it_was_saved(folder, demo, variation):
    SAME[variation](folder)
    frame = read_frame(folder)
    assert np.abs(frame.depth - demo.frame.depth).max() < 0.00051
    assert np.array_equal(frame.labels, demo.frame.labels)
    assert (frame.camera, frame.label_names) == (demo.frame.camera, demo.frame.label_names)
    assert frame.world_from_camera == pytest.approx(demo.frame.world_from_camera)


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_frame_gets_one_line_with_the_file_and_the_cause(folder, message):
    BROKEN[message](folder)
    with pytest.raises(InputError, match=message) as caught:
        read_frame(folder)
    assert "\n" not in str(caught.value)


def test_an_instance_with_a_null_or_empty_name_has_no_class(folder):
    (folder / "instances.png").write_bytes((folder / "labels.png").read_bytes())
    edit(folder, instances={"1": "mug", "2": None, "3": ""})
    assert read_frame(folder).instance_names == {1: "mug"}


def test_every_way_to_say_no_reading_becomes_zero(demo):
    depth = demo.frame.depth.copy()
    depth[0, :4] = [np.nan, np.inf, -np.inf, -1]
    frame = Frame.create(depth, demo.frame.labels, {}, demo.frame.camera.K)
    assert frame.depth[0, :4].tolist() == [0, 0, 0, 0]


def test_settings_read_nested_or_dotted(tmp_path):
    (tmp_path / "a.yaml").write_text("fit:\n  starts: 900\ngenerator.stability: 2\n", "utf-8-sig")
    config = Config.from_flat(read_settings(tmp_path / "a.yaml"))
    assert (config.fit.starts, config.generator.stability, config.method) == (900, 2.0, "full")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fit: {start: 900}", "did you mean 'fit.starts'"),
        ("fit: {starts: 1}", "fit.starts: .* 50"),
        ("method: best", "method: .*'full'"),
        ("- a list", "expected lines"),
        ("seed: [", r"a\.yaml"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "a.yaml")


def test_the_manual_lists_every_setting_with_its_default(request):
    manual = (request.config.rootpath / "docs" / "configuration.md").read_text("utf-8")
    for entry in Config.settings():
        shown = "none" if entry.default in ("", None, ()) else f"`{entry.default}`"
        assert f"| `{entry.name}` | {shown} |" in manual
