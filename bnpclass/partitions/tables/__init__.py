"""The piecewise prior for a table: several covariates, missing values or several classes."""
