"""Helpers for the table's family of statistics."""
