"""Voronoi partitions: each point belongs to its nearest center."""
