"""The term of a random number of jumps, ramps, kinks and their products."""
