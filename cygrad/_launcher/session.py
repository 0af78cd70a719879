"""The launcher's effect, in a Python that is already running."""

import os
import sys
from pathlib import Path

from cygrad._launcher.finder import TorchFinder


def as_torch() -> None:
    """From now on, answer `import torch` with cygrad, as `python -m cygrad` does.

    That also holds in the processes that this one starts. It raises if PyTorch has been imported.
    """
    if any(type(each).__name__ == TorchFinder.__name__ for each in sys.meta_path):
        return
    if sys.modules.get("torch") is not None:
        raise RuntimeError(
            "PyTorch is already imported, so cygrad cannot stand in for it. Restart Python, and "
            "load cygrad before anything imports torch."
        )
    os.environ.update(variables(os.environ.get("PYTHONPATH")))
    sys.meta_path.insert(0, TorchFinder())  # type: ignore[arg-type]


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext cygrad` in a notebook calls this, which is `as_torch`."""
    as_torch()


def variables(python_path: str | None) -> dict[str, str]:
    """What the environment needs for a new Python to answer `torch` with cygrad."""
    startup = str(Path(__file__).absolute().with_name("startup"))
    if os.pathsep in startup:
        raise RuntimeError(f"PYTHONPATH cannot hold {startup}, because of the {os.pathsep!r} in it")
    paths = os.pathsep.join(filter(None, (startup, python_path)))
    return {"PYTHONPATH": paths, "CYGRAD_AS_TORCH": sys.prefix}
