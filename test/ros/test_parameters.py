import json
import re
from pathlib import Path

import pytest
import yaml
from rclpy.parameter import Parameter

from hidden_support_ros import Config, InputError
from hidden_support_ros.config import flatten
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.parameters import Parameters

CHECKOUT = Path(__file__).parents[2]
SHIPPED = CHECKOUT / "config/imagine.yaml"
PIPELINE_NAMES = {entry.name for entry in Config.settings()}
OWN_SETTINGS = [entry for entry in NodeConfig.settings() if entry.name not in PIPELINE_NAMES]


def declared(graph, *assignments, in_use=False):
    arguments = ["--ros-args", "--params-file", str(SHIPPED)]
    for assignment in assignments:
        arguments += ["-p", assignment]
    node = graph.add_node("imagine", cli_args=arguments)
    return node, Parameters(node, NodeConfig, lambda: in_use)


def test_the_shipped_file_holds_the_nodes_own_settings_at_their_defaults(graph):
    listed = flatten(yaml.safe_load(SHIPPED.read_text())["/**/imagine"]["ros__parameters"])
    assert set(listed) == {entry.name for entry in OWN_SETTINGS}
    _, parameters = declared(graph)
    assert (parameters.read(), parameters.misspelt) == (NodeConfig(), [])


def test_the_manual_lists_the_same_settings():
    def row(entry):
        default = json.dumps(entry.default)
        low, high = entry.within or (None, None)
        allowed = f"{low:g} to {high:g} {entry.unit}" if entry.within else ", ".join(entry.choices)
        return f"| `{entry.name}` | `{default}` | {allowed} | {entry.description} |"

    section = (CHECKOUT / "docs/ros.md").read_text().split("## Parameters")[1].split("\n#")[0]
    assert set(re.findall(r"^\| `.*", section, re.M)) == set(map(row, OWN_SETTINGS))


def test_overrides_reach_the_settings(graph):
    _, parameters = declared(graph, "sync.max_delay:=7", "labels.names:=['', mug]", "seed:=3")
    config = parameters.read()
    assert (config.sync.max_delay, config.labels.names, config.seed) == (7.0, ("", "mug"), 3)


def test_descriptors_carry_unit_range_and_choices(graph):
    node, _ = declared(graph)
    rate = node.describe_parameter("max_rate")
    assert rate.description.endswith("[Hz]")
    assert rate.floating_point_range[0].to_value == 100
    assert "letterbox" in node.describe_parameter("labels.fit").additional_constraints


def test_a_misspelt_name_is_reported_with_the_right_one(graph):
    _, parameters = declared(graph, "world_fram:=base", "use_sim_time:=true")
    assert parameters.misspelt == ["unknown setting 'world_fram'; did you mean 'world_frame'?"]


@pytest.mark.parametrize(
    "assignment",
    ["max_rate:=-1.0", "labels.fit:=pad", "labels.names:=[]", "planning_scene.id_prefix:=''"],
)
def test_a_bad_value_is_refused_by_name(graph, assignment):
    with pytest.raises(InputError, match=assignment.split(":")[0]):
        declared(graph, assignment)


@pytest.mark.parametrize(
    ("in_use", "value", "kept"),
    [(False, "crop", "crop"), (False, "pad", "same"), (True, "crop", "same")],
)
def test_only_valid_changes_to_unused_settings_are_taken(graph, in_use, value, kept):
    node, parameters = declared(graph, in_use=in_use)
    [result] = node.set_parameters([Parameter("labels.fit", value=value)])
    assert (result.successful, parameters.read().labels.fit) == (value == kept, kept)


def test_a_cell_with_no_world_is_refused_at_the_start(graph):
    with pytest.raises(InputError, match="floor_height must be in a world; set world_frame"):
        declared(graph, "floor_height:=0.0", "world_frame:=''")


def test_the_cell_is_given_as_numbers_keys_or_yaml_text(graph):
    pose = [float(row == column) for row in range(4) for column in range(4)]
    box = {"size": [0.4, 0.3, 0.2], "world_from_object": pose}
    region = [f"region.{key}:={value}" for key, value in box.items()]
    node, parameters = declared(graph, "floor_height:=0", *region, f'fixtures:="{[box, box]}"')
    expected = NodeConfig(floor_height=0, region=box, fixtures=[box, box])
    assert (parameters.read(), parameters.misspelt) == (expected, [])
    node.set_parameters([Parameter("floor_height", value="")])
    assert parameters.read().floor_height is None
