"""Sparse logistic and Poisson regression."""
