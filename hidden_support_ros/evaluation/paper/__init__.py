"""The paper's experiments and figures, run on our models."""
