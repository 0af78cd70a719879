"""Fits a graph of any size into a few boxes: repeats are folded, and then the middle is elided.

Every item lands in exactly one box, and every edge joins the boxes of its ends, so counts and
bytes always add up to those of the whole graph.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cygrad.autograd._drawing.repeats import Repeat, best_repeat, likely_periods
from cygrad.autograd._drawing.survey import Survey

FEWEST_BOXES = 8
_MOST_FOLDS = 32
_WORTH_FOLDING = 8  # A repeat that saves fewer boxes is folded only to make room.
_ARROWS_PER_BOX = 3  # Graphviz is slow on more, and nobody can follow them.


@dataclass(eq=False)
class Frame:
    """A folded repeat."""

    times: int
    outer: "Frame | None"


class Box(NamedTuple):
    members: list[int]
    frame: Frame | None
    elided: bool = False


class Arrow(NamedTuple):
    source: int
    target: int
    carried: bool  # From one pass of a repeat to a later one.
    cut: bool


class Outline(NamedTuple):
    """Boxes by the number of an item in them."""

    boxes: dict[int, Box]
    arrows: list[Arrow]


class _Stretch(NamedTuple):
    start: int
    stop: int
    frame: Frame | None
    repeat: Repeat | None


def _tokens_of(graph: Survey) -> np.ndarray:
    """Nodes are alike if they have one name, and leaves and other nodes at the same inputs."""
    count = graph.node_count
    wiring = np.zeros(len(graph.items), np.int64)
    kinds = np.where(graph.sources < count, 1, 2) << 2 * np.minimum(graph.slots, 20)
    np.bitwise_or.at(wiring, graph.targets, kinds)
    seen: dict[object, int] = {}
    keys = zip(graph.items[:count], wiring[:count].tolist(), strict=True)
    return np.array([seen.setdefault((item.name, wires), len(seen)) for item, wires in keys])


class _Folder:
    def __init__(self, graph: Survey, limit: int | None) -> None:
        self.graph, self.limit = graph, limit
        self.box_of = np.arange(graph.node_count)  # The node that stands for each.
        self.frames: list[tuple[int, int, Frame]] = []  # Outer ones come first.
        self.carried = np.zeros(len(graph.sources), bool)

    def fold_until_it_fits(self) -> Outline | None:
        tokens = _tokens_of(self.graph)
        periods = likely_periods(tokens)

        def stretch(start: int, stop: int, frame: Frame | None) -> _Stretch:
            return _Stretch(start, stop, frame, best_repeat(tokens[start:stop], periods))

        stretches = [stretch(0, len(tokens), None)]
        for _ in range(_MOST_FOLDS):
            best = max(stretches, key=lambda each: each.repeat.saving if each.repeat else 0)
            # Short repeats come about by chance, and a frame around each would only add noise.
            if best.repeat is None or best.repeat.saving < max(4, len(self.shown()) // 200):
                break
            if best.repeat.saving < _WORTH_FOLDING and self.outline(self.box_of) is not None:
                break
            _, offset, period, times = best.repeat
            start, frame = best.start + offset, Frame(times, best.frame)
            self.fold(start, period, frame)
            stretches.remove(best)
            stretches += [
                stretch(best.start, start, best.frame),
                stretch(start, start + period, frame),
                stretch(start + period * times, best.stop, best.frame),
            ]
        return self.outline(self.box_of)

    def fold(self, start: int, period: int, frame: Frame) -> None:
        graph = self.graph
        inside = np.flatnonzero(
            (self.box_of >= start) & (self.box_of < start + period * frame.times)
        )
        passes = np.full(len(graph.items), -1)
        passes[inside], places = np.divmod(self.box_of[inside] - start, period)
        self.box_of[inside] = start + places
        first, second = passes[graph.sources], passes[graph.targets]
        self.carried |= (first >= 0) & (second >= 0) & (first != second)
        self.frames.append((start, start + period, frame))

    def shown(self) -> np.ndarray:
        return np.flatnonzero(self.box_of == np.arange(len(self.box_of)))

    def elide_until_it_fits(self, limit: int) -> Outline:
        shown = self.shown()
        kept = min(limit, len(shown)) // 2  # At each end.
        while True:
            box_of, middle = self.box_of, shown[kept : len(shown) - kept]
            if len(middle) > 1:
                box_of = np.where((box_of >= middle[0]) & (box_of <= middle[-1]), middle[0], box_of)
            elided = int(middle[0]) if len(middle) > 1 else None
            found = self.outline(box_of, elided, merges_slots=True)
            if found is not None:
                return found
            assert kept, "one node with its leaves and results fits in the fewest boxes"
            kept = kept * 4 // 5

    def outline(
        self, box_of: np.ndarray, elided: int | None = None, merges_slots: bool = False
    ) -> Outline | None:
        """The boxes and arrows, or None if they are too many."""
        graph, limit = self.graph, self.limit
        if limit is not None and np.count_nonzero(box_of == np.arange(len(box_of))) > limit:
            return None
        box_of = self.with_leaves_and_results(box_of, merges_slots)
        sources, targets = box_of[graph.sources], box_of[graph.targets]
        codes = ((sources * len(box_of) + targets) * 2 + self.carried) * 2 + graph.cut
        if elided is not None:
            codes = codes[(sources != elided) | (targets != elided)]
        codes = np.unique(codes)
        if limit is not None and (
            len(np.unique(box_of)) > limit or len(codes) > _ARROWS_PER_BOX * limit
        ):
            return None
        arrows = [
            Arrow(ends // len(box_of), ends % len(box_of), bool(flags & 2), bool(flags & 1))
            for ends, flags in (divmod(code, 4) for code in codes.tolist())
        ]
        members: dict[int, list[int]] = {}
        for item, box in enumerate(box_of.tolist()):
            members.setdefault(box, []).append(item)
        boxes = {
            box: Box(items, None if box == elided else self.frame_at(box), box == elided)
            for box, items in members.items()
        }
        # A leaf stands in a frame if each pass has its own, and outside if they share it.
        for arrow in arrows:
            leaf, user = boxes[arrow.source], boxes[arrow.target]
            if arrow.source >= graph.node_count and len(leaf.members) > 1:
                boxes[arrow.source] = leaf._replace(frame=_frame_for(len(leaf.members), user.frame))
        return Outline(boxes, arrows)

    def frame_at(self, box: int) -> Frame | None:
        return next((each for start, stop, each in self.frames[::-1] if start <= box < stop), None)

    def with_leaves_and_results(self, box_of: np.ndarray, merges_slots: bool) -> np.ndarray:
        """Leaves that feed the same boxes in the same way share a box. So may results."""
        graph = self.graph
        first_result = graph.node_count + graph.leaf_count
        whole = np.concatenate((box_of, np.arange(graph.node_count, len(graph.items))))
        uses: dict[int, set[tuple[int, int]]] = {}
        from_leaf = graph.sources >= graph.node_count
        users = np.minimum(whole[graph.targets[from_leaf]], first_result)
        slots = graph.slots[from_leaf] * (not merges_slots)
        for leaf, use in zip(
            graph.sources[from_leaf].tolist(),
            zip(users.tolist(), slots.tolist(), strict=True),
            strict=True,
        ):
            uses.setdefault(leaf, set()).add(use)
        if not self.frames and not merges_slots:
            return whole
        groups: dict[object, int] = {}
        for leaf, used in uses.items():
            whole[leaf] = groups.setdefault(frozenset(used), leaf)
        to_result = graph.targets >= first_result
        origins = np.full(len(graph.items), -1)
        origins[graph.targets[to_result]] = whole[graph.sources[to_result]]
        for result, origin in enumerate(origins[first_result:].tolist(), first_result):
            whole[result] = groups.setdefault(origin, result)
        return whole


def _frame_for(count: int, frame: Frame | None) -> Frame | None:
    """The innermost of a frame and those around it that has no more than `count` passes in all."""
    chain = []
    while frame is not None:
        chain.append(frame)
        frame = frame.outer
    passes = 1
    for each in reversed(chain):
        passes *= each.times
        if passes > count:
            break
        frame = each
    return frame


def outline(graph: Survey, limit: int | None) -> Outline:
    """Arrange the graph in at most `limit` boxes."""
    folder = _Folder(graph, limit)
    found = folder.outline(folder.box_of)
    if found is not None:
        return found
    assert limit is not None
    return folder.fold_until_it_fits() or folder.elide_until_it_fits(limit)
