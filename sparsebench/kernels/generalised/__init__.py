"""Kernels of the logistic and Poisson losses."""
