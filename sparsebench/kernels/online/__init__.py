"""Learners that take rows as they come."""
