"""From a few posed frames of an object on a table to a closed mesh of it."""
