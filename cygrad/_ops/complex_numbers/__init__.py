"""Helpers for the table's family of complex numbers."""
