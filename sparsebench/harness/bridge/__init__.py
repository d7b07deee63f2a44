"""Peers that live in another interpreter. They are timed inside it, and scored here like any other solver."""
