"""Runs published libraries on PyTorch and under the launcher, and compares their results.

pip install torchdiffeq==0.2.5 torchsde==0.2.6 zuko==1.6.0 nflows==0.14 pytorch-minimize==0.1.0 \
    torch-optimizer==0.3.0 lion-pytorch==0.2.5 einops==0.8.2 torchinfo==1.8.0
"""

import json
import subprocess
import sys

import numpy as np

TOLERANCE = 1e-6


def _results(*launcher: str) -> dict[str, list[float]]:
    command = [sys.executable, "-W", "ignore", *launcher, "-m", "tools.library_programs"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def main() -> int:
    ours, theirs = _results("-m", "cygrad"), _results()
    differences: dict[str, list[float]] = {}
    for name, expected in theirs.items():
        largest = np.max(np.abs(np.subtract(ours[name], expected)) / (1 + np.abs(expected)))
        differences.setdefault(name.split()[0], []).append(largest)
        if not largest < TOLERANCE:
            print(f"{name} differs by {largest:.1e}")
    for library, found in differences.items():
        print(f"{library}: {len(found)} programs, largest difference {np.max(found):.1e}")
    return int(not all(np.max(found) < TOLERANCE for found in differences.values()))


if __name__ == "__main__":
    sys.exit(main())
