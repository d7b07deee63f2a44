"""The Lasso and its relatives."""
