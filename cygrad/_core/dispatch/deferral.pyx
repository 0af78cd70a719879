"""The switch through which `compile` puts off large launches."""
