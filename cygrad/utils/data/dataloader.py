"""The loader: a dataset, an order and a way to collate, as a stream of batches."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from cygrad import Generator
from cygrad._backends import cuda
from cygrad.utils.data._collate import default_collate, default_convert, pin_batch
from cygrad.utils.data._fetch import Exhausted, Fetcher
from cygrad.utils.data._shared import count_batches, draw_seed
from cygrad.utils.data.dataset import IterableDataset
from cygrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "default_collate", "default_convert"]

if TYPE_CHECKING:  # Without a default, each loader would need an annotation.
    import typing_extensions

    _T_co = typing_extensions.TypeVar("_T_co", covariant=True, default=Any)
else:
    _T_co = TypeVar("_T_co", covariant=True)

# The others were derived from these, so a later change would silently do nothing.
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")
_MOST_WORKERS = 1024
_MOST_AHEAD = 100_000


def _refuse(condition: object, fault: str) -> None:
    if condition:
        raise ValueError(fault)


class DataLoader(Generic[_T_co]):
    """Batches of a dataset, or with `batch_size=None` its samples. docs/training.md has the rest.

    With `num_workers`, other processes make the batches, each `prefetch_factor` ahead. Their
    exceptions are raised here, and their death or a wait of over `timeout` seconds is an error.
    """

    _is_made = False

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _refuse(pin_memory_device.partition(":")[0] not in ("", "cuda"), "only CUDA pins memory")
        _refuse(num_workers < 0, "num_workers cannot be negative; 0 means no worker processes")
        _refuse(num_workers > _MOST_WORKERS, f"num_workers cannot exceed {_MOST_WORKERS}")
        _refuse(
            (prefetch_factor or 0) > _MOST_AHEAD, f"prefetch_factor cannot exceed {_MOST_AHEAD}"
        )
        _refuse(timeout < 0, "timeout cannot be negative")
        _refuse(prefetch_factor is not None and prefetch_factor < 1, "prefetch_factor is below 1")
        for name, value in {
            "prefetch_factor": prefetch_factor, "persistent_workers": persistent_workers,
            "multiprocessing_context": multiprocessing_context, "timeout": timeout,
        }.items():  # fmt: skip
            _refuse(value and not num_workers, f"{name} needs num_workers > 0")
        is_ordered = shuffle or sampler is not None
        if isinstance(dataset, IterableDataset):
            _refuse(
                is_ordered or batch_sampler is not None,
                "an IterableDataset has its own order, so it takes no shuffle or sampler",
            )
            sampler = _Endless()
        elif sampler is not None:
            _refuse(shuffle, "sampler is mutually exclusive with shuffle")
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        else:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            _refuse(
                is_ordered or drop_last or batch_size != 1,
                "batch_sampler cannot be combined with batch_size, shuffle, sampler and drop_last",
            )
            batch_size = None
        elif batch_size is None:
            _refuse(drop_last, "batch_size=None makes no batches, so it excludes drop_last")
        else:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if isinstance(multiprocessing_context, str):
            import multiprocessing  # noqa: PLC0415

            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        if pin_memory and cuda.unavailable_reason():
            warnings.warn("pin_memory has no effect, since CUDA is not available", stacklevel=2)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset, self.collate_fn, self.generator = dataset, collate_fn, generator
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.batch_size, self.drop_last, self.pin_memory = batch_size, drop_last, pin_memory
        self.num_workers, self.worker_init_fn = num_workers, worker_init_fn
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.multiprocessing_context, self.timeout = multiprocessing_context, timeout
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.pin_memory_device = pin_memory_device
        self._workers: Any = None
        self._is_made = True

    def __setattr__(self, name: str, value: Any) -> None:
        _refuse(self._is_made and name in _FIXED, f"{name} cannot be set once a loader is made")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return self._counter()()

    def _pins(self) -> bool:
        return self.pin_memory and cuda.unavailable_reason() is None

    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _counter(self) -> Callable[[], int]:
        """Gives the length later, without keeping the loader and its workers alive."""
        dataset, order, size, drop_last = (
            self.dataset,
            self._order(),
            self.batch_size,
            self.drop_last,
        )
        if isinstance(dataset, IterableDataset):
            return lambda: count_batches(len(dataset), size or 1, drop_last)  # type: ignore[arg-type]
        return lambda: len(order)

    def __iter__(self) -> Iterator[Any]:
        if not self.num_workers:
            draw_seed(self.generator)  # So that the number of workers changes no other number.
            return _LocalIterator(self)
        from cygrad.utils.data._pool import WorkerIterator  # noqa: PLC0415

        workers = self._workers
        if workers is None or not workers.is_open:
            workers = WorkerIterator(self, draw_seed(self.generator))
        self._workers = workers if self.persistent_workers else None
        workers.begin_epoch(iter(self._order()), self._counter())
        return workers


class _Endless:
    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class _LocalIterator:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._keys, self._fetcher = iter(loader._order()), Fetcher(loader)
        self._length, self._pins = loader._counter(), loader._pins()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._length()

    def __next__(self) -> Any:
        try:
            batch = self._fetcher.fetch(next(self._keys))
        except Exhausted:
            raise StopIteration from None
        return pin_batch(batch) if self._pins else batch
