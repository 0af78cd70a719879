"""Finds the stretches of a sequence that say the same thing again and again."""

from typing import NamedTuple

import numpy as np

_PERIODS_PER_WIDTH = 12


class Repeat(NamedTuple):
    """`times` copies of `period` tokens, one after another."""

    saving: int
    start: int
    period: int
    times: int


def likely_periods(tokens: np.ndarray) -> list[int]:
    """The commonest distances between equal windows of 1, 2, 4, ... tokens."""
    periods: set[int] = set()
    windows, width = tokens.astype(np.int64), 1
    while 2 * width <= len(tokens):
        order = np.argsort(windows, kind="stable")
        is_new = windows[order[1:]] != windows[order[:-1]]
        distances, counts = np.unique(np.diff(order)[~is_new], return_counts=True)
        if not len(distances):
            break
        periods.update(distances[np.argsort(-counts, kind="stable")[:_PERIODS_PER_WIDTH]].tolist())
        ranks = np.empty_like(windows)
        ranks[order] = np.concatenate(([0], np.cumsum(is_new)))
        windows, width = ranks[:-width] * len(ranks) + ranks[width:], 2 * width
    return sorted(periods)


def best_repeat(tokens: np.ndarray, periods: list[int]) -> Repeat | None:
    """The repeat that would save the most tokens if it were written once."""
    best = None
    for period in periods:
        if 2 * period > len(tokens):
            break
        differs = np.flatnonzero(tokens[period:] != tokens[:-period])
        breaks = np.concatenate(([-1], differs, [len(tokens) - period]))
        lengths = np.diff(breaks) - 1
        longest = int(lengths.argmax())
        copies = int(lengths[longest]) // period
        if copies and (best is None or copies * period > best.saving):
            best = Repeat(copies * period, int(breaks[longest]) + 1, period, copies + 1)
    return best
