"""The generator, the critic, the stability scorer and their weights files."""
