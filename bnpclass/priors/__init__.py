"""The public priors, a file each, and the advice about how they suit the data."""
