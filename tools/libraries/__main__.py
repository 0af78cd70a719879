"""Runs published libraries on PyTorch and under the launcher, and prints a table of how they agree.

It needs the `compare` and `test` extras, and installs each library into a folder of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tools.libraries.catalogue import LIBRARIES, Library

ROOT = Path(__file__).parents[2]
# SciPy reads the first as it loads. One thread keeps processor time a fair measure.
VARIABLES = {"SCIPY_ARRAY_API": "1", "OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def installed(requirement: str, packages: Path) -> str:
    folder = packages / requirement.replace("==", "-")
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(folder)]
        subprocess.run([*pip, requirement], check=True, stdout=sys.stderr)
    return str(folder)


def run(library: Library, launcher: list[str], folders: list[str], runs: int) -> Any:
    environment = os.environ | VARIABLES | {"PYTHONPATH": os.pathsep.join([str(ROOT), *folders])}
    with tempfile.TemporaryDirectory() as scratch:
        command = [*launcher, "-m", "tools.libraries._run", library.program, str(runs), "results"]
        done = subprocess.run(
            [sys.executable, *command], env=environment, cwd=scratch, capture_output=True, text=True
        )
        if done.returncode:
            print(done.stderr[-3000:], file=sys.stderr)
            raise RuntimeError(f"fails on {'cygrad' if launcher else 'PyTorch'}")
        return json.loads(Path(scratch, "results").read_text())


def compare(library: Library, packages: Path, timed: bool) -> tuple[float, float]:
    """The largest difference relative to 1 plus the value, and cygrad's share of PyTorch's time."""
    folders = [installed(each, packages) for each in library.requirements.split()]
    ours, our_time = run(library, ["-m", "cygrad"], folders, 1 + timed)
    theirs, their_time = run(library, [], folders, 1 + timed)
    differences = []
    for name, expected in theirs.items():
        if len(ours[name]) != len(expected):
            raise RuntimeError(f"gives {len(ours[name])} numbers for {name}, not {len(expected)}")
        differences.append(
            np.max(np.abs(np.subtract(ours[name], expected, dtype=float)) / (1 + np.abs(expected)))
        )
        if not differences[-1] < library.tolerance:
            print(f"{library.program}: {name} differs by {differences[-1]:.1e}", file=sys.stderr)
    return float(np.max(differences)), our_time / their_time


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the programs' names; by default all")
    parser.add_argument("--packages", type=Path, default=Path.home() / ".cache/cygrad-libraries")
    parser.add_argument("--speed", action="store_true", help="also time a second run of each")
    options = parser.parse_args()
    chosen = [each for each in LIBRARIES if any(x in each.program for x in options.names or [""])]
    print(
        "| Library | What ran | Largest difference |" + " Share of PyTorch's time |" * options.speed
    )
    print("| --- | --- | --- |" + " --- |" * options.speed)
    failures = 0
    for library in chosen:
        try:
            difference, share = compare(library, options.packages.absolute(), options.speed)
            failures += not difference < library.tolerance
            cells = [
                f"{difference:.0e}" if difference else "None",
                *[f"{share:.2f}"] * options.speed,
            ]
        except RuntimeError as error:
            failures, cells = failures + 1, [f"It {error}"]
        name = library.requirements.split()[0].replace("==", " ")
        print(f"| {' | '.join([name, library.summary, *cells])} |", flush=True)
    return int(failures > 0 or not chosen)


if __name__ == "__main__":
    sys.exit(main())
