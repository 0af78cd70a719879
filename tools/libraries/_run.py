"""Runs one program, and writes its results and seconds to a file: `module:function runs file`."""

import json
import pkgutil
import sys
import time
from pathlib import Path

import torch

if __name__ == "__main__":
    program, runs, file = sys.argv[1:]
    # Language models are not run in float64 anywhere.
    torch.set_default_dtype(torch.float32 if program.startswith("language") else torch.float64)
    function = pkgutil.resolve_name(f"tools.libraries.{program}")
    for _ in range(int(runs)):  # Only the first pays for imports.
        start = time.process_time()
        results = dict(function())
        seconds = time.process_time() - start
    numbers = {
        name: [x for each in tensors for x in each.flatten().tolist()]
        for name, tensors in results.items()
    }
    Path(file).write_text(json.dumps([numbers, seconds]))
