"""An exposure's pieces beside adjusters, clusters and an offset."""
