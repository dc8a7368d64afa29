"""A file per kind of outcome. None of them knows what the predictor is made of."""
