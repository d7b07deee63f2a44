"""Exponential weights over models, by sampling or quadrature."""
