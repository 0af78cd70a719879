"""Whole programs, timed on cygrad beside PyTorch. `python -m benchmarks.run --help` says how."""
