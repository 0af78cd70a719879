"""Turns a table of operators into Cython, and Cython into extension modules."""
