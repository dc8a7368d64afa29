"""Sums of smoothed Voronoi tessellations on the log-odds scale."""
