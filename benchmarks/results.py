"""The speed-ups of the latest whole run, which the summary and the chart read."""

import json
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).resolve().parents[1] / "build" / "bench"
# By its name: what is measured, what it is compared with, and in what.
COMPARISONS = {
    "eager over PyTorch": ("cygrad", "torch", "step_ms"),
    "compiled over PyTorch": ("compiled", "torch", "step_ms"),
    "compiled over eager": ("compiled", "cygrad", "step_ms"),
    "compiled over jax.jit": ("compiled", "jax", "step_ms"),
    "jax.jit over PyTorch": ("jax", "torch", "step_ms"),
    "warm-up under jax.jit's": ("compiled", "jax", "warm_up_ms"),
}


class Figures(NamedTuple):
    step_ms: float
    warm_up_ms: float
    peak_mb: float
    noisy: bool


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


def report_programs(kind: str, table: Mapping[str, Mapping[str, Figures]], is_whole: bool) -> None:
    for name, (ours, theirs, field) in COMPARISONS.items():
        ratios = {
            program: getattr(sides[theirs], field) / getattr(sides[ours], field)
            for program, sides in table.items()
            if ours in sides and theirs in sides
        }
        if ratios:
            report(f"{kind.title()} programs, {name}", ratios, is_whole)


def load(group: str) -> dict[str, float]:
    path = FOLDER / f"{group}.json"
    return json.loads(path.read_text()) if path.is_file() else {}


def forget() -> None:
    for path in FOLDER.glob("*.json"):
        path.unlink()
