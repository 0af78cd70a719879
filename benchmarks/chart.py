"""Draw the README's chart from the latest whole `make bench`: python -m benchmarks.chart FILE."""

import sys

import matplotlib.pyplot as plt

from . import results

COLOURS = {
    "eager over PyTorch": ("cygrad", "#8fbfe0"),
    "compiled over PyTorch": ("cygrad, compiled", "#2b7bba"),
    "jax.jit over PyTorch": ("jax.jit", "#e08a2e"),
}


def main(path: str) -> None:
    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "cygrad"})
    sides = {
        side: results.load(f"Small programs, {side}") | results.load(f"Large programs, {side}")
        for side in COLOURS
    }
    twins = sides["jax.jit over PyTorch"]
    if not twins:
        sys.exit("There are no results yet: run `make bench` first.")
    names = sorted(twins, key=sides["compiled over PyTorch"].__getitem__, reverse=True)
    figure, axes = plt.subplots(figsize=(7, 0.8 + 0.45 * len(names)), layout="constrained")
    for place, (side, (label, colour)) in enumerate(COLOURS.items()):
        rows = [row + 0.28 * (place - 1) for row in range(len(names))]
        bars = axes.barh(rows, [sides[side][x] for x in names], 0.28, color=colour, label=label)
        axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=7)
    axes.set_yticks(range(len(names)), names)
    axes.set_xscale("log")
    axes.axvline(1, color="black", linewidth=0.8, label="PyTorch")
    axes.set_xlabel("Speed-up over PyTorch 2.13 on two CPU cores (the line is 1x)")
    axes.margins(x=0.07, y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
