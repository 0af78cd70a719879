"""What exists only because PyTorch's scripts and libraries mention it."""
