"""The place that the heap is in: its floor, the robot and what the sensor saw."""
