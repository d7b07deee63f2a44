"""The regression gate: it runs asv's benchmarks on two commits side by side, and judges the ratios."""
