"""From a list of samples to a batch."""

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core import trees

_NUMPY = (np.ndarray, np.bool_, np.number)


def _like_mapping(model: Any, values: dict[Any, Any]) -> Any:
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(values)
        made = copy.copy(model)
        for key, value in values.items():
            made[key] = value
    except TypeError:
        return values
    return made


def _like_sequence(model: Any, values: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*values) if hasattr(model, "_fields") else values
    try:
        return type(model)(values)
    except TypeError:
        return values


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first dim, inside the samples' containers.

    Plain tuples become lists, and strings stay as they are.
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return cygrad.stack(list(batch))
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, _NUMPY) and first.dtype.kind in "biufc":
        if len({np.shape(each) for each in batch}) > 1:
            return cygrad.stack([cygrad.as_tensor(each) for each in batch])  # It names the culprit.
        return cygrad.from_numpy(np.array(batch))
    if isinstance(first, (int, float)):
        return cygrad.tensor(batch, dtype=cygrad.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _like_mapping(first, {k: default_collate([one[k] for one in batch]) for k in first})
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        return _like_sequence(first, [default_collate(each) for each in zip(*batch, strict=True)])
    kind = f"an array of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(
        f"default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
        f"found {kind}"
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays of numbers in one sample into tensors."""
    if isinstance(data, _NUMPY):
        return cygrad.as_tensor(data) if data.dtype.kind in "biufc" else data
    if isinstance(data, Mapping):
        return _like_mapping(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _like_sequence(data, [default_convert(each) for each in data])
    return data


def pin_batch(batch: Any) -> Any:
    """The batch, with `pin_memory()` called on every part that has such a method."""
    parts = [x.pin_memory() if hasattr(x, "pin_memory") else x for x in trees.leaves(batch)]
    return trees.rebuild(batch, parts)
