"""What datasets, samplers and the loader share."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cygrad
from cygrad import Generator


def samples_at(dataset: Any, indices: Sequence[Any]) -> list[Any]:
    fetch_many = getattr(dataset, "__getitems__", None)
    return fetch_many(indices) if fetch_many else [dataset[index] for index in indices]


def drawn_by(generator: Generator | None) -> dict[str, Any]:
    """Options that make a draw on the generator's device, whatever the default device is."""
    return {"generator": generator, "device": "cpu" if generator is None else generator.device}


def draw_seed(generator: Generator | None) -> int:
    return int(cygrad.randint(1 << 63, (), **drawn_by(generator)))


def batches_of(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    stream = iter(items)
    while len(batch := list(itertools.islice(stream, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def count_batches(items: int, size: int, drop_last: bool) -> int:
    return items // size if drop_last else -(-items // size)
