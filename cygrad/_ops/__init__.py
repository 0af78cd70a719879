"""The functions that entries of the table name as kernels, composites or parts of formulas."""
