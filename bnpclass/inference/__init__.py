"""A posterior: from chains on threads, an exact solver, a user's trace or a file."""
