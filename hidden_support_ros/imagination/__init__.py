"""From the generator's output to hidden objects that fit the scene."""
