"""Helpers for the table's family of matrix functions."""
