"""Ranks on hosts that are network namespaces: `make cluster-check`."""
