"""Bags and BOP scenes give the frames that went into them."""

import io
import json
import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags.rosbag2 import StoragePlugin, Writer

from hidden_support_ros import InputError, Scene, read_frame
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import about_z, invert, make_pose, quaternion_of
from hidden_support_ros.inputs.bag_files import message_types
from hidden_support_ros.inputs.config import RecordingConfig
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.inputs.images import depth_of, labels_of
from hidden_support_ros.inputs.sources import frames_in

TYPES = message_types()


def make(kind, *values, **fields):
    package, name = kind.split("/")
    return TYPES.types[f"{package}/msg/{name}"](*values, **fields)


def header(second, frame="lens"):
    return make("std_msgs/Header", make("builtin_interfaces/Time", second, 0), frame)


def image(second, values, encoding, frame="lens"):
    data = np.frombuffer(values.tobytes(), np.uint8)
    return make(
        "sensor_msgs/Image",
        header(second, frame),
        *values.shape[:2],
        encoding,
        0,
        values[0].nbytes,
        data,
    )


def png(values):
    content = io.BytesIO()
    Image.fromarray(values).save(content, "PNG")
    return content.getvalue()


def compressed(second, kind, data):
    return make("sensor_msgs/CompressedImage", header(second), kind, np.frombuffer(data, np.uint8))


def millimetres(frame):
    return np.rint(frame.depth * 1000).astype(np.uint16)


def tf(second, parent, child, pose):
    place = make("geometry_msgs/Vector3", *pose[:3, 3])
    move = make(
        "geometry_msgs/Transform", place, make("geometry_msgs/Quaternion", *quaternion_of(pose))
    )
    stamped = make("geometry_msgs/TransformStamped", header(second, parent), child, move)
    return make("tf2_msgs/TFMessage", [stamped])


def write_bag(path, frame, seconds, storage=StoragePlugin.MCAP, extra=(), without=()):
    """The segmentation comes a frame late, and the wrist turns through the true pose at 2 s."""
    camera, roi = frame.camera, make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    lens = ("plumb_bob", np.zeros(5), camera.K.ravel(), np.eye(3).ravel(), np.zeros(12), 0, 0, roi)
    names = [make("vision_msgs/VisionClass", *entry) for entry in frame.label_names.items()]
    wrist_from_lens = make_pose(translation=[0.1, 0, 0])
    wrist = frame.world_from_camera @ invert(wrist_from_lens)
    messages = [
        ("/tf_static", tf(0, "wrist", "lens", wrist_from_lens)),
        ("/tf", tf(1, "base", "wrist", wrist @ about_z(-0.1))),
        ("/tf", tf(3, "base", "wrist", wrist @ about_z(0.1))),
        ("/cam/color/camera_info", make("sensor_msgs/CameraInfo", header(0), 9, 9, *lens)),
        ("/cam/depth/camera_info", make("sensor_msgs/CameraInfo", header(0), 480, 640, *lens)),
        ("/masks/names", make("vision_msgs/LabelInfo", header(0), names, 0.5)),
    ]
    for second in [*seconds, seconds[-1] + 1]:
        messages.append(("/cam/depth/image", image(second, millimetres(frame), "16UC1")))
        messages.append(("/masks/image", image(second - 1, frame.labels, "32SC1")))
    messages = [(topic, message) for topic, message in messages if topic not in without]
    with Writer(path, version=9, storage_plugin=storage) as writer:
        kinds = {topic: message.__msgtype__ for topic, message in [*messages, *extra]}
        links = {t: writer.add_connection(t, kind, typestore=TYPES) for t, kind in kinds.items()}
        for time, (topic, message) in enumerate([*messages, *extra]):
            writer.write(links[topic], time, TYPES.serialize_cdr(message, kinds[topic]))
    return path


def read(path, **settings):
    config = RecordingConfig.from_flat(settings)
    return {name: frame() for name, frame in frames_in(path, config, ())}


def assert_same(found, frame):
    assert np.allclose(found.depth, frame.depth, atol=6e-4)
    assert found.camera == frame.camera
    for label in np.unique(frame.labels[frame.labels > 0]):
        [own] = np.unique(found.labels[frame.labels == label])
        assert found.label_names[own] == frame.label_names[label]


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_gives_its_frames_with_interpolated_poses(tmp_path, demo, storage):
    bag = write_bag(tmp_path / "run", demo.frame, [1, 2, 3], storage)
    frames = read(bag, world_frame="base")
    assert list(frames) == ["000000", "000001", "000002"]
    assert_same(frames["000001"], demo.frame)
    assert np.allclose(frames["000001"].world_from_camera, demo.frame.world_from_camera)
    assert list(read(storage_file(bag), every=2)) == ["000000", "000002"]


def naming(second, names):
    classes = [make("vision_msgs/VisionClass", *entry) for entry in names.items()]
    return make("vision_msgs/LabelInfo", header(second), classes, 0.5)


def test_class_ids_with_no_names_get_none(tmp_path, demo, library):
    bag = write_bag(tmp_path / "run", demo.frame, [1], without=["/masks/names"])
    [(_, frame)] = frames_in(bag, RecordingConfig(), library.names)
    assert np.array_equal(frame().labels, demo.frame.labels)
    assert frame().label_names == {}


def test_a_bag_with_no_masks_is_read_only_when_asked(tmp_path, demo):
    bag = write_bag(tmp_path / "run", demo.frame, [1, 2], without=["/masks/image"])
    with pytest.raises(InputError, match=r"no segmentation topics.* --masks instances or none"):
        read(bag)
    frames = read(bag, masks="none").values()
    assert [(frame.has_labels, frame.instances) for frame in frames] == [(False, None)] * 3
    with pytest.raises(InputError, match="needs --masks classes"):
        read(bag, masks="none", **{"topics.segmentation": "/masks/image"})


@pytest.mark.parametrize(
    ("namings", "expected"),
    [
        ({}, [{}, {}, {}]),
        ({0: {1: "mug"}}, [{1: "mug"}] * 3),
        ({1: {1: "mug"}, 3: {1: "bowl"}}, [{1: "mug"}, {}, {1: "bowl"}]),
    ],
    ids=["no names", "latched", "for each frame"],
)
def test_instances_take_only_names_that_are_meant_for_them(tmp_path, demo, namings, expected):
    ids = np.where(demo.instances < 0, -1, demo.instances + 1).astype(np.int32)
    extra = [("/masks/instances", image(second, ids, "32SC1")) for second in (1, 2, 3)]
    extra += [("/masks/instance_info", naming(*entry)) for entry in namings.items()]
    bag = write_bag(tmp_path / "run", demo.frame, [1, 2, 3], extra=extra)
    frames = read(bag, masks="instances", **{"sync.max_delay": 9}).values()
    assert [frame.instance_names for frame in frames] == expected
    assert all(np.array_equal(f.instances, ids.clip(0)) and not f.has_labels for f in frames)
    assert read(bag)["000000"].instances is None
    both = read(bag, **{"topics.instances": "/masks/instances"})["000000"]
    assert_same(both, demo.frame)
    assert np.array_equal(both.instances, ids.clip(0))


@pytest.mark.parametrize(
    ("lens", "shape", "cause"),
    [("lens", (240, 320), ""), ("other", (240, 320), "frame 'other'"), ("lens", (9, 16), "aspect")],
)
def test_colour_is_used_only_if_registered_and_of_the_moment(tmp_path, demo, lens, shape, cause):
    extra = [
        ("/cam/color/image", image(second, np.full((*shape, 3), second, np.uint8), "rgb8", lens))
        for second in (1, 3)
    ]
    bag = write_bag(tmp_path / "run", demo.frame, [1, 2, 3], extra=extra)
    colors = [frame.color for frame in read(bag, **{"sync.max_delay": 9}).values()]
    shades = [None if color is None else color[479, 639, 0] for color in colors]
    assert shades == ([None] * 3 if cause else [1, None, 3])
    if cause:
        with pytest.raises(InputError, match=f"/cam/color/image: .*{cause}"):
            read(bag, **{"topics.color": "/cam/color/image"})


def test_a_frame_with_no_transform_is_reported_and_the_rest_answered(tmp_path, demo, capsys):
    bag, out = write_bag(tmp_path / "run", demo.frame, [2, 3, 4]), tmp_path / "out"
    flags = ["--world-frame", "base", "--method", "visible", "--out", str(out)]
    assert main(["imagine", str(bag), *flags]) == 2
    assert capsys.readouterr().err.count("no transform from 'lens' to 'base'") == 1
    assert len(Scene.from_json((out / "run/000000/scene.json").read_text()).visible) == 6


def test_a_doubtful_or_broken_bag_names_the_remedy(tmp_path, demo):
    other = [("/cam/depth/raw", image(1, millimetres(demo.frame), "16UC1"))]
    bag = write_bag(tmp_path / "run", demo.frame, [1], extra=other)
    with pytest.raises(InputError, match=r"--topics\.depth with one of /cam/depth/image, /cam"):
        read(bag)
    assert len(read(bag, **{"topics.depth": "cam/depth/image"})) == 1
    (bag / "metadata.yaml").write_text("junk")
    with pytest.raises(InputError, match="run: a damaged bag"):
        read(bag)


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_with_no_metadata_gives_the_frames_of_its_files_in_order(tmp_path, demo, storage):
    (bag := tmp_path / "run").mkdir()
    for number, depth in [(10, 2.0), (9, 1.0)]:
        frame = replace(demo.frame, depth=np.full_like(demo.frame.depth, depth))
        part = write_bag(tmp_path / f"run_{number}", frame, [10 * number], storage)
        shutil.move(storage_file(part), bag)
    assert [frame.depth.max() for frame in read(bag).values()] == [1, 2]


def storage_file(bag):
    [file] = (path for path in bag.iterdir() if path.suffix != ".yaml")
    return file


def frames_before_the_damage(bag):
    frames = []
    with pytest.raises(InputError, match=r"run: a damaged bag: run\.\w+ is cut short"):
        frames.extend(frame() for _, frame in frames_in(bag, RecordingConfig(), ()))
    return frames


def rewritten(file, **options):
    """By MCAP's own writer, whose chunks are compressed."""
    content = io.BytesIO()
    writer, channels = McapWriter(content, **options), {}
    writer.start("ros2")
    for kind, channel, message in make_reader(io.BytesIO(file.read_bytes())).iter_messages():
        if channel.id not in channels:
            schema = writer.register_schema(kind.name, kind.encoding, kind.data)
            channels[channel.id] = writer.register_channel(channel.topic, "cdr", schema)
        writer.add_message(channels[channel.id], message.log_time, message.data, 0)
    writer.finish()
    return content.getvalue()


@pytest.mark.parametrize("form", ["sqlite", "mcap", "compressed", "unchunked"])
def test_a_bag_cut_anywhere_gives_only_whole_frames_and_is_named(tmp_path, demo, form):
    storage = StoragePlugin.SQLITE3 if form == "sqlite" else StoragePlugin.MCAP
    labels = demo.frame.labels.copy()
    labels[-1] = 1  # so that zeros in place of its end would show
    bag = write_bag(tmp_path / "run", replace(demo.frame, labels=labels), [1, 2, 3], storage)
    file, whole = storage_file(bag), read(bag)["000000"]
    content = file.read_bytes()
    if form in ("compressed", "unchunked"):
        content = rewritten(file, use_chunking=form == "compressed")
    counts = []
    for size in [0, 20, *(len(content) * np.array([0.3, 0.62, 0.87])), len(content) - 100]:
        file.write_bytes(content[: int(size)])
        frames = frames_before_the_damage(bag)
        assert all(np.array_equal(frame.labels, whole.labels) for frame in frames)
        assert all(np.array_equal(frame.depth, whole.depth) for frame in frames)
        assert file.read_bytes() == content[: int(size)]
        counts.append(len(frames))
    # A frame is whole with its labels, which come a step late: at 2/4, 3/4 and 4/4 of the bag.
    assert counts[:-1] == [0, 0, 0, 1, 2]
    # The last cut takes SQLite's last page, and its version decides whether a message is on it.
    assert counts[-1] in ((2, 3) if form == "sqlite" else (3,))


def test_frames_in_the_write_ahead_log_of_a_killed_recorder_are_read(tmp_path, demo):
    file = storage_file(write_bag(tmp_path / "live/run", demo.frame, [1], StoragePlugin.SQLITE3))
    with closing(sqlite3.connect(file)) as recorder:
        recorder.executescript(
            "CREATE TABLE later AS SELECT * FROM messages; DELETE FROM messages;"
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
            "INSERT INTO messages SELECT * FROM later;"
        )
        bag = shutil.copytree(file.parent, tmp_path / "run")
    (bag / "metadata.yaml").unlink()
    [frame] = frames_before_the_damage(bag)
    assert_same(frame, demo.frame)


def test_a_cut_bag_is_answered_as_far_as_it_goes_and_no_older_answer_stays(tmp_path, demo, capsys):
    bag, out = write_bag(tmp_path / "run", demo.frame, [1, 2, 3]), tmp_path / "out"
    words = ["imagine", str(bag), "--method", "visible", "--out", str(out)]
    assert main(words) == 0
    file = storage_file(bag)
    file.write_bytes(file.read_bytes()[:-1_000_000])
    (bag / "metadata.yaml").unlink()
    assert main(words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.endswith("run.mcap is cut short; its whole frames end with 000001")
    assert sorted(path.parent.name for path in out.rglob("scene.json")) == ["000000", "000001"]


def test_compressed_depth_decodes_as_its_transport_encodes_it(demo):
    whole, depth = millimetres(demo.frame), demo.frame.depth
    message = compressed(0, "16UC1; compressedDepth", bytes(12) + png(whole))
    assert np.allclose(depth_of(message), whole / 1000)
    scale = 100.0 * 101
    offset = 1 - scale / 10
    inverse = (scale / depth + offset).astype(np.uint16)
    inverse[0] = 0
    data = struct.pack("<iff", 0, scale, offset) + png(inverse)
    decoded = depth_of(compressed(0, "32FC1; compressedDepth png", data))
    assert np.allclose(decoded[1:], depth[1:], atol=5e-4)
    assert not decoded[0].any()


@pytest.mark.parametrize(
    ("decode", "kind", "data", "cause"),
    [
        (depth_of, "16UC1; compressedDepth rvl", bytes(40), "format to png"),
        (
            depth_of,
            "16UC1; compressedDepth png",
            bytes(12) + png(np.eye(50, dtype="u2"))[:60],
            "decomp",
        ),
        (depth_of, "16UC1; png compressed", png(np.eye(5, dtype="u1")), "8 bits"),
        (labels_of, "mono8; jpeg compressed mono8", b"\xff\xd8\xff", "format to png"),
    ],
    ids=["rvl", "truncated", "8-bit", "jpeg"],
)
def test_lossy_or_broken_compression_is_refused(decode, kind, data, cause):
    with pytest.raises(InputError, match=cause):
        decode(compressed(0, kind, data))


def write_bop(scene, frame, ids):
    for folder in ("depth", "mask_visib"):
        (scene / folder).mkdir(parents=True)
    (scene / "depth/000007.png").write_bytes(png(np.rint(frame.depth * 1e4).astype(np.uint16)))
    for index, label in enumerate(ids):
        mask = (frame.labels == label) * np.uint8(255)
        (scene / f"mask_visib/000007_{index:06d}.png").write_bytes(png(mask))
    camera = {"cam_K": frame.camera.K.ravel().tolist(), "depth_scale": 0.1}
    (scene / "scene_camera.json").write_text(json.dumps({"7": camera}))
    (scene / "scene_gt.json").write_text(json.dumps({"7": [{"obj_id": i} for i in ids.values()]}))
    return scene


def test_a_bop_scene_is_named_by_its_data_set_or_by_the_user(tmp_path, demo):
    labels = np.where(np.isin(demo.frame.labels, [2, 13]), demo.frame.labels, 0)
    frame, ids = replace(demo.frame, labels=labels), {2: 2, 13: 14}
    assert_same(read(write_bop(tmp_path / "ycbv/test/000048", frame, ids))["000007"], frame)
    scene = write_bop(tmp_path / "other/000001", frame, ids)
    with pytest.raises(InputError, match=r"--labels\.names"):
        read(scene)
    assert_same(
        read(scene, **{"labels.names": ",,003_cracker_box" + "," * 12 + "025_mug"})["000007"], frame
    )


def test_a_bop_scene_gives_instances_and_colour_with_any_masks_or_none(tmp_path, demo):
    scene = write_bop(tmp_path / "other/000001", demo.frame, {2: 1, 13: 1})
    (scene / "rgb").mkdir()
    Image.new("RGB", (640, 480), "white").save(scene / "rgb/000007.jpg")
    instances = (demo.frame.labels == 2) + 2 * (demo.frame.labels == 13)
    named = read(scene, **{"labels.names": ",nut"})["000007"]
    assert named.instance_names == {1: "nut", 2: "nut"}
    assert np.array_equal(named.labels, instances > 0)
    unnamed = read(scene, masks="instances")["000007"]
    assert np.array_equal(unnamed.instances, instances)
    assert (unnamed.instance_names, unnamed.has_labels) == ({}, False)
    (scene / "scene_gt.json").unlink()
    bare = read(scene, masks="none")["000007"]
    assert (bare.instances, bare.has_labels, bare.color.min()) == (None, False, 255)


def test_a_saved_frame_keeps_fine_depth_wide_ids_and_the_robot(tmp_path, demo):
    names = {100_000 * label - 1: name for label, name in demo.frame.label_names.items()}
    frame = replace(
        demo.frame,
        labels=100_000 * demo.frame.labels - 1,
        label_names=names,
        robot=demo.instances == 3,
    )
    write_frame(frame, tmp_path)
    saved = read_frame(tmp_path)
    assert_same(saved, frame)
    assert np.abs(saved.depth - frame.depth).max() < 6e-5
    assert np.array_equal(saved.robot, frame.robot)
