"""Step functions of one covariate."""
