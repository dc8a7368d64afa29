"""Figures, each a function of a posterior that takes and returns Matplotlib axes."""
