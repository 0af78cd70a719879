"""Checking formulas, and translating them into C++, Cython and Python."""
