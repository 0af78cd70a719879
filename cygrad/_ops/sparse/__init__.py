"""Helpers for the table's family of sparse tensors, and the sparse forms of other operators."""
