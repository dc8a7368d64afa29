"""The clusters of an adjusted fit in PyMC."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bnpclass.inputs.roles import NEW_CLUSTER
from bnpclass.partitions.adjusted.effects import SD_SCALE
from bnpclass.partitions.adjusted.family import AdjustedFamily


def add_cluster_effects(family: AdjustedFamily, x: TensorVariable) -> TensorVariable:
    """Register `cluster_sd` and `cluster_effects`, and return their sum at each encoded row."""
    spans = family.cluster_spans
    sd = pm.HalfNormal("cluster_sd", SD_SCALE, shape=len(spans))
    groupings = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
    effects = pm.Normal("cluster_effects", 0.0, sd[groupings])
    index = x[:, family.roles.features("groups")].astype("int64")
    at_rows = effects[index + np.array([span.start for span in spans])]
    return pt.switch(pt.eq(index, NEW_CLUSTER), 0.0, at_rows).sum(axis=1)
