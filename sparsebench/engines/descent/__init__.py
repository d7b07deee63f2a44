"""Early-stopped gradient and mirror descent, and their limit, the Hadamard flow."""
