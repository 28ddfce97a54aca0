"""Boxes around seen geometry of no known class."""
