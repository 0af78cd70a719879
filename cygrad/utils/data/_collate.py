"""From a list of samples to a batch."""

import copy
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core import trees

_NUMPY = (np.ndarray, np.bool_, np.number)
_Rules = dict[Any, Callable[..., Any]]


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


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    return cygrad.stack(list(batch))


def collate_str_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    return batch


def collate_numpy_array_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    if batch[0].dtype.kind not in "biufc":
        raise TypeError(default_collate_err_msg_format.format(f"an array of {batch[0].dtype}"))
    if len({np.shape(each) for each in batch}) > 1:
        return cygrad.stack([cygrad.as_tensor(each) for each in batch])  # It names the culprit.
    return cygrad.from_numpy(np.array(batch))


def collate_float_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    return cygrad.tensor(batch, dtype=cygrad.float64)


def collate_int_fn(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    return cygrad.tensor(batch)


# Libraries add their own classes to this.
default_collate_fn_map: _Rules = {
    Tensor: collate_tensor_fn,
    str: collate_str_fn,
    bytes: collate_str_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number): collate_numpy_array_fn,
    float: collate_float_fn,
    int: collate_int_fn,
}
default_collate_err_msg_format = (
    "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {}"
)


def collate(batch: Sequence[Any], *, collate_fn_map: _Rules | None = None) -> Any:
    """Apply the rule for the samples' class, or else do so inside their containers."""
    first, rules = batch[0], collate_fn_map or {}
    rule = rules.get(type(first)) or next((rules[k] for k in rules if isinstance(first, k)), None)
    if rule is not None:
        return rule(batch, collate_fn_map=rules)
    if isinstance(first, Mapping):
        values = {k: collate([one[k] for one in batch], collate_fn_map=rules) for k in first}
        return _like_mapping(first, values)
    if isinstance(first, Sequence) and not isinstance(first, str):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        columns = zip(*batch, strict=True)
        return _like_sequence(first, [collate(each, collate_fn_map=rules) for each in columns])
    raise TypeError(default_collate_err_msg_format.format(type(first).__name__))


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first dim, inside the samples' containers.

    Plain tuples become lists, and strings stay as they are.
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)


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
