"""Users' data become plain arrays, once."""
