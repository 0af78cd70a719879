"""Count the work of every program. It is printed, or with a path pickled for the tests."""

import pickle
import sys
from pathlib import Path

from . import CountingGpu
from .programs import PROGRAMS

gpu = CountingGpu()
counts = {name: gpu.count(make()) for name, make in PROGRAMS.items()}
if sys.argv[1:]:
    Path(sys.argv[1]).write_bytes(pickle.dumps((counts, gpu.sources)))
else:
    for name, work in counts.items():
        print(
            f"{name}: {len(work.kernels)} kernels, {len(work.products)} products, {work.uploads} "
            f"uploads, {work.waits + work.status_checks} waits, {work.extra_bytes >> 20} MiB"
        )
