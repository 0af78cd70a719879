"""Draw the README's chart from the latest whole `make bench`: python -m benchmarks.chart FILE."""

import sys

import matplotlib.pyplot as plt

from . import results

COLOURS = {"Small programs": "#2b7bba", "Large programs": "#e08a2e"}


def main(path: str) -> None:
    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "cygrad"})
    groups = {group: results.load(group) for group in COLOURS}
    if not all(groups.values()):
        sys.exit("There are no results yet: run `make bench` first.")
    rows = sum(map(len, groups.values()))
    figure, axes = plt.subplots(figsize=(7, 0.8 + 0.21 * rows), layout="constrained")
    for group, speedups in groups.items():
        names = sorted(speedups, key=speedups.__getitem__, reverse=True)
        bars = axes.barh(names, [speedups[x] for x in names], color=COLOURS[group], label=group)
        axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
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
