"""NumPy's advanced indices as a tensor's, and the values that are assigned."""

import operator
from typing import Any

import numpy as np

from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import Exactly, among, cast, detached, leaves, operand
from cygrad.numpy._array import layout_of, ndarray, values_of
from cygrad.numpy._wrapping import unwrapped


def _plain_item(item: Any) -> Any:
    if type(item) is slice:
        bounds = (item.start, item.stop, item.step)
        return slice(*(each if each is None else operator.index(each) for each in bounds))
    if isinstance(item, ndarray):
        is_number = type(item) is not ndarray and item.dtype.kind in "iu"
        return int(item) if is_number and not layout_of(item)._is_batched() else values_of(item)
    if isinstance(item, (bool, np.bool_, np.ndarray, Tensor)):
        return item
    return operator.index(item) if hasattr(type(item), "__index__") else unwrapped(item)


def plain_key(key: Any) -> tuple[Any, ...]:
    """A tuple, in which whatever stands for an integer is one, and our arrays are tensors."""
    return tuple(map(_plain_item, key)) if isinstance(key, tuple) else (_plain_item(key),)


def _as_index(item: Any) -> Tensor | None:
    """A tensor, if as an index it means what the item means to NumPy."""
    if type(item) is list:
        item = np.asarray(detached(item))
    if type(item) is np.ndarray and item.ndim and item.dtype.kind in "bi":
        return conversion.tensor(item, device="cpu")
    if not isinstance(item, Tensor) or item.is_floating_point() or item.is_complex():
        return None
    if not (item.ndim or item._is_batched()):
        return None
    return item if item.dtype._name == "bool" else item.long()


def _adjacent_indices(key: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """A tensor applies integers first, which is the same only if no slice parts the indices."""
    basic = [item is None or item is ... or type(item) is slice for item in key]
    first = basic.index(False)
    last = len(basic) - basic[::-1].index(False)
    if any(basic[first:last]):
        return None
    indices = [item if type(item) is int else _as_index(item) for item in key[first:last]]
    return None if any(each is None for each in indices) else (*key[:first], *indices, *key[last:])


def tensor_key(shape: Any, key: tuple[Any, ...]) -> tuple[bool, tuple[Any, ...]]:
    """Whether the tensor needs a new first dim, and the key that then picks NumPy's elements."""
    simple = _adjacent_indices(key)
    if simple is not None:
        return False, simple
    # NumPy indexes the coordinates, which take no memory until they are picked.
    key, shape = detached(key), tuple(shape)
    lines = np.indices(shape, sparse=True) if shape else (np.zeros((), np.intp),)
    picked = (np.asarray(np.broadcast_to(line, shape)[key]) for line in lines)
    return not shape, tuple(conversion.tensor(each, device="cpu") for each in picked)


def gathered(values: Tensor, key: tuple[Any, ...]) -> Tensor:
    """The elements at an advanced key.

    As in NumPy, the indices' axes are outermost in memory, which decides whether `reshape` copies.
    """
    whole, key = tensor_key(values.shape, key)
    if whole or isinstance(key[0], (int, Tensor)):
        return (values[None] if whole else values)[key]
    indices = [each for each in key if isinstance(each, Tensor)]
    front = key[: next(i for i, each in enumerate(key) if isinstance(each, (int, Tensor)))]
    back = key[len(front) + sum(isinstance(each, (int, Tensor)) for each in key) :]
    count = max(1 if each.dtype._name == "bool" else each.ndim for each in indices)
    if not count:  # A batched integer.
        return values[key]
    # Indices that a slice parts put their axes first.
    found = values[None, None][([0], slice(None), *key)].squeeze(count)
    before = found.ndim - count - len(back) if ... in front else len(front)
    return found.movedim(tuple(range(count)), tuple(range(before, before + count)))


def assigned_values(array: ndarray, value: Any) -> Tensor:
    """The right side of an assignment, in the array's dtype."""
    target, value = layout_of(array), unwrapped(value)
    if not any(isinstance(each, Tensor) for each in leaves(value)):
        value = np.asarray(value, array.dtype)
    return cast(among(Exactly([target]), operand, value), target.dtype).to(target.device)


def check_assignable(array: ndarray, key: Any, value: Any) -> None:
    """Raise NumPy's own error, if it has one for these shapes."""
    nowhere = np.lib.stride_tricks.as_strided(np.zeros(1, bool), array.shape, (0,) * array.ndim)
    try:
        nowhere[detached(key)] = np.broadcast_to(False, np.shape(value))
    except (ValueError, IndexError, TypeError) as error:
        raise error from None
