"""The one sampler of every sum of terms: a collapsed regression, a surrogate and a chain."""
