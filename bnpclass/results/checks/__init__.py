"""Checks of what the model assumes: binomial counts, steps, and that no band was missed."""
