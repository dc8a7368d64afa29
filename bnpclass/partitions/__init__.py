"""The families of partitions and their samplers. Nothing here imports PyMC."""
