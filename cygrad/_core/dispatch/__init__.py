"""From a call of an operator to the launches of its kernels."""
