"""Drivers that turn checked data into kernel calls. Nothing here validates, warns or knows scikit-learn."""
