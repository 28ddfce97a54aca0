"""Poses, the camera model, the depth renderer and voxelisation."""
