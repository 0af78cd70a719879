"""NumPy's ufuncs and functions on tensors. docs/numpy.md has the rules.

`ufuncs` and `functions` receive NumPy's calls. The other modules hold the counterparts by topic.
"""
