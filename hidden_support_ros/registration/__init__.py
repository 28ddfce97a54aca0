"""The poses of the visible objects of known class."""
