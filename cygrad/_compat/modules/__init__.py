"""Public modules that only answer PyTorch's scripts.

This folder is on `cygrad.__path__`, so `jit.py` is imported as `cygrad.jit`, and by no other name.
"""
