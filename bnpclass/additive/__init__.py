"""The models of `Piecewise`: three recipes that list terms, and the one family that holds them."""
