"""Statements that users publish, each a function of a posterior."""
