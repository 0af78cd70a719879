"""Helpers for the table's family of special functions."""
