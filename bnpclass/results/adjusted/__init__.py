"""Functions of an adjusted fit's posterior."""
