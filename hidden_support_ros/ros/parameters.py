"""ROS parameters, derived from a group of settings."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

import yaml
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from hidden_support_ros.config import Group, Setting
from hidden_support_ros.errors import InputError

_Group = TypeVar("_Group", bound=Group)

RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class Parameters(Generic[_Group]):
    """Declares one parameter per setting, and refuses values that the settings would.

    Unknown names are only reported, since a launch file may hand one parameter to all of its nodes.
    """

    def __init__(self, node: Node, group: type[_Group], in_use: Callable[[], bool]) -> None:
        self._node, self._group, self._in_use = node, group, in_use
        self._settings = {entry.name: entry for entry in group.settings()}
        # rclpy's only public way to list overrides is to declare them all, which fails on `[]`.
        given = {
            name: parameter.value
            for name, parameter in node._parameter_overrides.items()
            if not name.startswith(RCLPY_PARAMETERS)
        }
        given = group.gathered(given)
        self.misspelt = [self._complaint({name: ""}) for name in given.keys() - self._settings]
        for complaint in self.misspelt:
            node.get_logger().warning(complaint)

        checked = group.from_flat({name: given[name] for name in given.keys() & self._settings})
        for name, entry in self._settings.items():
            value = _value_of(checked, entry)
            node.declare_parameter(name, value, describe(entry), ignore_override=True)
        node.add_on_set_parameters_callback(self._check_change)

    def read(self) -> _Group:
        return self._group.from_flat(self._values())

    def _values(self) -> dict[str, Any]:
        return {name: self._node.get_parameter(name).value for name in self._settings}

    def _complaint(self, values: dict[str, Any]) -> str:
        try:
            self._group.from_flat(values)
        except InputError as error:
            return str(error)
        return ""

    def _check_change(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        changes = {entry.name: entry.value for entry in parameters if entry.name in self._settings}
        if changes and self._in_use():
            reason = "settings are in use; they can change only while the node is unconfigured"
        else:
            reason = self._complaint(self._values() | changes)
        return SetParametersResult(successful=not reason, reason=reason)


def describe(entry: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=entry.description + (f" [{entry.unit}]" if entry.unit else ""),
        additional_constraints=" | ".join(entry.choices),
        dynamic_typing=entry.is_document,
    )
    if entry.within:
        low, high = entry.within
        if isinstance(entry.default, int):
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        else:
            bounds = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [bounds]
    return descriptor


def _value_of(config: Group, entry: Setting) -> Any:
    value = attrgetter(entry.name)(config)
    if entry.is_document and not isinstance(value, float):  # ROS has no null and no nesting
        return yaml.safe_dump(value, default_flow_style=True).strip() if value else ""
    return list(value) if isinstance(value, tuple) else value
