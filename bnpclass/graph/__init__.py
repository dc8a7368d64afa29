"""What PyMC and PyTensor see: Ops, distributions, terms and step methods."""
