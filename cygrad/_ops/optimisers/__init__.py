"""Helpers for the table's family of optimisers."""
