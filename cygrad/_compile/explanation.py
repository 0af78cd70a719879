"""The report of `compiler.explain`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from cygrad._compile import scope

_LINES_SHOWN = 20


class Departure(NamedTuple):
    """A line at which something ran eagerly. Beyond the first few hundred, `times` is sampled."""

    file: str
    line: int
    cause: str
    times: int


@dataclass(frozen=True, repr=False)
class Explanation:
    """Counts since the function was compiled. Its first calls, which record, are among them."""

    followed_calls: int
    eager_calls: int
    followed_nodes: int  # Of the history of followed calls, in backward passes.
    eager_nodes: int
    departures: tuple[Departure, ...]  # The commonest first.
    recorded_bytes: int

    @property
    def share(self) -> float:
        """Of the calls of operators, from 0 to 1."""
        return self.followed_calls / max(self.followed_calls + self.eager_calls, 1)

    @property
    def backward_share(self) -> float:
        return self.followed_nodes / max(self.followed_nodes + self.eager_nodes, 1)

    def __repr__(self) -> str:
        calls = self.followed_calls + self.eager_calls
        nodes = self.followed_nodes + self.eager_nodes
        lines = [f"{self.share:.1%} of {calls:,} calls of operators were followed"]
        if nodes:
            lines[0] += f", and {self.backward_share:.1%} of {nodes:,} nodes in backward passes"
        lines[0] += f". The records take {self.recorded_bytes / 1e6:.2f} MB."
        lines += [
            f"  {each.file}:{each.line} ran eagerly {each.times:,} times: {each.cause}"
            for each in self.departures[:_LINES_SHOWN]
        ]
        if len(self.departures) > _LINES_SHOWN:
            lines.append(f"  and {len(self.departures) - _LINES_SHOWN} more, in .departures")
        return "\n".join(lines)


def explanation_of(function: Any) -> Explanation:
    if scope.SETTING == "never":
        raise RuntimeError("nothing is followed, since CYGRAD_COMPILE is 'never'")
    book = scope.whole_program
    if function is not None:
        book = getattr(getattr(function, "_compiled_call", function), "_book", None)
    if book is None:
        raise TypeError(
            "explain() takes what compile() has returned, or nothing under CYGRAD_COMPILE=always"
        )
    departures = [Departure(*place, times) for place, times in list(book.departures.items())]
    return Explanation(
        book.followed,
        book.missed,
        book.followed_nodes,
        book.missed_nodes,
        tuple(sorted(departures, key=lambda each: -each.times)),
        book.nbytes,
    )
