"""Where compiled code is kept between runs."""

import os
from pathlib import Path


def cache_root() -> Path:
    """Raises RuntimeError if nothing is chosen and there is no home folder."""
    if chosen := os.environ.get("CYGRAD_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cygrad")
