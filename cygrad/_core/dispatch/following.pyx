"""The switch through which `compile` takes over calls of operators."""

UNFOLLOWED = object()
