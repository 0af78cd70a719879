"""Speed and memory beside PyTorch. `python -m benchmarks --help` says how to measure them."""
