"""A file or folder per term of a predictor, and their sum. None of them knows the outcome."""
