"""Numba code only: arrays, scalars and NamedTuples of them go in; arrays and a status come out."""
