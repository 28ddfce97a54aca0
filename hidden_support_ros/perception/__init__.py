"""What the camera saw: the table, the visible objects and the partial voxel grid."""
