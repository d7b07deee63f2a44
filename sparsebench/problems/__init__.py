"""Designs, signals and real data: everything that a solver is run on."""
