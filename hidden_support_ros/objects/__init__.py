"""The object library: meshes, hulls, distance fields, symmetries and resting poses."""
