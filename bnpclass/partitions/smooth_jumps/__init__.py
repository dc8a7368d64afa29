"""Step functions whose jumps may be ramps."""
