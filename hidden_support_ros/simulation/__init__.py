"""Random heaps, cameras and sensor noise, for training, demos and tests."""
