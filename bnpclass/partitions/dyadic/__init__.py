"""The dyadic prior of Diaconis and Freedman."""
