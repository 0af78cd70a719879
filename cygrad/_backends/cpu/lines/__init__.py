"""Host kernels that work along one dim."""
