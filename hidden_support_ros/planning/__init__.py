"""What falls if an object is taken, and in which order to take them."""
