"""Arrays, kernels, threads, timing and files: nothing here knows about heaps."""
