"""The speed-ups of the latest whole run, which the summary and the chart read."""

import json
import statistics
from collections.abc import Mapping
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "build" / "bench"


def report(group: str, speedups: Mapping[str, float], is_whole: bool) -> None:
    """Print a group's mean and its worst case, and keep it if nothing was left out."""
    worst = min(speedups, key=speedups.__getitem__)
    print(
        f"{group} ({len(speedups)}): {statistics.geometric_mean(speedups.values()):.2f}x in "
        f"geometric mean, and at least {speedups[worst]:.2f}x ({worst})"
    )
    if is_whole:
        FOLDER.mkdir(parents=True, exist_ok=True)
        (FOLDER / f"{group}.json").write_text(json.dumps(speedups))


def load(group: str) -> dict[str, float]:
    path = FOLDER / f"{group}.json"
    return json.loads(path.read_text()) if path.is_file() else {}


def forget() -> None:
    for path in FOLDER.glob("*.json"):
        path.unlink()
