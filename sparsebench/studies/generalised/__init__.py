"""Studies of binary and count outcomes."""
