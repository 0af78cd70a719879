"""Any ufunc on arrays.

If an argument is tracked, the counterpart for tensors runs, under NumPy's promotion. If none is,
NumPy itself computes.
"""

from itertools import zip_longest
from typing import Any

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._numpy import ufuncs
from cygrad._numpy.operands import (
    Exactly,
    Unsupported,
    among,
    cast,
    constant,
    is_pandas,
    is_tracked,
    leaves,
    operand,
)
from cygrad.numpy._array import (
    ndarray,
)
from cygrad.numpy._remedies import for_function
from cygrad.numpy._wrapping import Scratch, mapped, refuse_plain_target, unwrapped, wrapped

_FOREIGN_OPT_OUT = (None, np.ndarray.__array_ufunc__)


def _plain(tensor: Tensor) -> Any:
    return expose(tensor) if tensor.ndim else expose(tensor)[()]


def _promoted(ufunc: Any, inputs: Any, kwargs: dict[str, Any]) -> tuple[list[Tensor], Any]:
    """The inputs in the dtypes of the loop that NumPy would choose, and its results' dtypes."""
    given = [each if type(each) in (int, float, complex) else operand(each) for each in inputs]
    kinds = [each.dtype._numpy if isinstance(each, Tensor) else type(each) for each in given]
    outs = kwargs.get("out", (None,) * ufunc.nout)
    kinds += [None if each is None else each.dtype._numpy for each in outs]
    options = {"casting": kwargs.get("casting", "same_kind")}
    if (dtype := kwargs.pop("dtype", None)) is not None:
        options["signature"] = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    dtypes = ufunc.resolve_dtypes(tuple(kinds), **options)
    tensors = [
        cast(each, dtype) if isinstance(each, Tensor) else constant(np.asarray(each, dtype))
        for each, dtype in zip(given, dtypes, strict=False)
    ]
    return tensors, dtypes[ufunc.nin :]


def _broadcast(shapes: list[tuple[int, ...]]) -> bool:
    columns = zip_longest(*map(reversed, shapes), fillvalue=1)
    return all(len({1, *lengths}) <= 2 for lengths in columns)


def _ufunc_on_tensors(ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    if ufuncs.rule_for(ufunc) is None:
        raise Unsupported(for_function(ufunc))
    if method != "__call__":
        return ufuncs.on_tensors(ufunc, method, inputs, kwargs)
    tensors, dtypes = _promoted(ufunc, inputs, kwargs)
    try:
        found = ufuncs.on_tensors(ufunc, method, tensors, kwargs)
    except RuntimeError as error:
        shapes = [tuple(each.shape) for each in tensors]
        is_one_device = all(each.device == tensors[0].device for each in tensors)
        if is_one_device and (ufunc.signature is not None or not _broadcast(shapes)):
            raise ValueError(f"{ufunc.__name__} cannot take the shapes {shapes}: {error}") from None
        raise
    if "out" in kwargs:
        return found
    return cast(found, dtypes[0]) if ufunc.nout == 1 else tuple(map(cast, found, dtypes))


def _is_foreign(value: Any) -> bool:
    return (
        not isinstance(value, (ndarray, Tensor))
        and getattr(type(value), "__array_ufunc__", None) not in _FOREIGN_OPT_OUT
    )


def _is_object(value: Any) -> bool:
    """Such as None, with which NumPy compares each element."""
    return not isinstance(value, (Tensor, list, tuple)) and np.asarray(value).dtype == object


def call_ufunc(ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    targets = inputs[:1] if method == "at" else kwargs.get("out", ())
    inputs = unwrapped(inputs)
    # NumPy also leaves an input that was given by keyword among the keywords.
    kwargs = {key: unwrapped(x) for key, x in kwargs.items() if key not in ("array", "indices")}
    company = Exactly(leaves((inputs, tuple(kwargs.values()))))
    tracked = any(map(is_tracked, company))
    if tracked and ufunc in (np.equal, np.not_equal) and not targets:
        tracked = not any(map(_is_object, inputs))
    if tracked:
        inputs = tuple(np.asarray(each) if is_pandas(each) else each for each in inputs)
        if any(map(_is_foreign, (*inputs, *targets))):
            return NotImplemented
        for target in targets:
            refuse_plain_target(target)
    else:
        inputs = mapped(inputs, _plain)
        kwargs = {key: mapped(each, _plain) for key, each in kwargs.items()}
    scratch = [Scratch(each, tracked) if isinstance(each, ndarray) else None for each in targets]
    written = tuple(x if s is None else s.values for x, s in zip(targets, scratch, strict=True))
    if method == "at":
        inputs = written + inputs[1:]
    elif targets:
        kwargs["out"] = written
    if not tracked:
        found = getattr(ufunc, method)(*inputs, **kwargs)
    else:
        try:
            found = among(company, _ufunc_on_tensors, ufunc, method, inputs, kwargs)
        except Unsupported as error:
            raise TypeError(f"the ufunc {ufunc.__name__}: {error}") from None
    for each in filter(None, scratch):
        each.finish()
    if method == "at" or not targets:
        return wrapped(found)
    if len(targets) == 1:
        return targets[0]
    return tuple(wrapped(x) if out is None else out for out, x in zip(targets, found, strict=True))
