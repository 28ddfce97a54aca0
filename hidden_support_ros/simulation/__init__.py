"""Random heaps and totes, cameras, noise and faults, for training, demos and tests."""
