"""Answers `import torch` with cygrad.

`command` restarts Python with `startup` on its path, so the script runs as it always does, and
every Python process below it runs `startup/sitecustomize.py` too. That installs `finder`.
"""
