"""Measures against the truth, and benchmarks."""
