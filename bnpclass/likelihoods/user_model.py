"""The outcome of a user's own PyMC model, of which results know nothing: they show f itself.

Its target is compiled from the model, in `graph/conditional.py`.
"""

import numpy as np

from bnpclass.likelihoods.likelihood import Likelihood


class UserModel(Likelihood):
    name = "user model"
    link_name = "term"
    regression_name = "a model of your own"
    mean_name = "f"
    has_outcome = has_events = False

    def mean(self, f: np.ndarray) -> np.ndarray:
        return f

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean
