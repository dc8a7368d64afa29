"""Measurements beside peers. Being a package keeps any other of this name from hiding it."""
