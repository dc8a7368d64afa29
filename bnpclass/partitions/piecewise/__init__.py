"""Sums of random pieces on the link scale, with their coefficients integrated out."""
