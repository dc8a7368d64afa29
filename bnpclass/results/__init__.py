"""Functions of a posterior: curves, diagnostics, leave-one-out and statements."""
