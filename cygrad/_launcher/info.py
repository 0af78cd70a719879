"""What `python -m cygrad --info` prints."""

import platform
from pathlib import Path

import numpy as np

import cygrad
from cygrad._backends import cuda
from cygrad._backends.cpu.backend import instruction_set
from cygrad._version import API_VERSION


def _blas() -> str:
    built_with = np.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    name = " ".join(filter(None, (built_with.get("name"), built_with.get("version"))))
    return f"{name or 'unknown'}, through NumPy {np.__version__}"


def _cuda() -> str:
    if reason := cuda.unavailable_reason():
        return f"not available. {' '.join(reason.split())}"
    try:
        names = [cygrad.cuda.get_device_name(index) for index in range(cuda.device_count())]
    except RuntimeError as error:
        return f"found, but it does not start. {error}"
    return f"available: {', '.join(names)}"


def describe() -> str:
    rows = {
        "cygrad": f"{cygrad.__version__}, in {Path(cygrad.__file__).parent}",
        "PyTorch API": API_VERSION,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "instruction set": instruction_set(),
        "BLAS": _blas(),
        "threads": cygrad.get_num_threads(),
        "CUDA": _cuda(),
    }
    return "\n".join(f"{name + ':':<17}{value}" for name, value in rows.items())
