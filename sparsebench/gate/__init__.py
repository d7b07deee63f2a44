"""The regression gate: it measures two commits with asv, and judges the result files."""
