"""Penalised logistic and Poisson regression, as a series of weighted Lasso problems."""
