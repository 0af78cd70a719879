"""Any function of NumPy on arrays.

If an argument is tracked, the counterpart for tensors runs, under NumPy's promotion. If none is,
NumPy itself computes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import cygrad._numpy.functions  # noqa: F401  It fills the table.
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose
from cygrad._numpy.operands import (
    Exactly,
    Unsupported,
    among,
    cast,
    is_tracked,
    leaves,
)
from cygrad._numpy.table import FUNCTIONS
from cygrad._ops.decompositions.matrices import LinAlgError
from cygrad.numpy._array import (
    as_array,
    as_result,
    as_view,
    layout_of,
    ndarray,
    values_to_view,
)
from cygrad.numpy._remedies import for_function
from cygrad.numpy._wrapping import Scratch, mapped, refuse_plain_target, unwrapped, wrapped


def _named(names: str, module: Any = np) -> frozenset[Any]:
    return frozenset(getattr(module, name) for name in names.split() if hasattr(module, name))


_READONLY = (
    _named("broadcast_to diagonal diag")
    | {np.linalg.diagonal, np.lib.stride_tricks.sliding_window_view}
)  # fmt: skip
# Their results are views of an argument, if they share its memory.
_VIEWING = _READONLY | {np.linalg.matrix_transpose} | _named(
    "reshape ravel transpose matrix_transpose swapaxes moveaxis rollaxis squeeze expand_dims "
    "atleast_1d atleast_2d atleast_3d broadcast_arrays flip fliplr flipud rot90 real imag split "
    "array_split hsplit vsplit dsplit unstack trim_zeros real_if_close einsum meshgrid diff "
    "asarray asanyarray ascontiguousarray asfortranarray array astype"
)  # fmt: skip
# With no axes, they give an array and not a scalar.
_NEVER_SCALARS = (_VIEWING - _named("real imag einsum unstack flip")) | _named(
    "zeros ones empty full zeros_like ones_like empty_like full_like copy where select piecewise "
    "tensordot roll"
)
_MAKERS = _named("array asarray asanyarray")
# Their callbacks may bring in what is tracked, or NumPy lacks arguments that the Array API has.
_ALWAYS_OURS = _named("apply_along_axis apply_over_axes piecewise sort argsort")
# They widen some of their results from single precision, by rules that change with NumPy's version.
_WIDENING = _named(
    "cov corrcoef vander bincount histogram histogram2d histogramdd histogram_bin_edges geomspace "
    "logspace gradient quantile percentile nanquantile nanpercentile poly polyder polyint polyfit "
    "polyval interp trapezoid nanvar nanstd"
) | {np.emath.logn, np.emath.power}


def _on_arrays(callback: Any) -> Any:
    """The user's function sees arrays, although a counterpart calls it."""
    if isinstance(callback, (list, tuple)):
        return type(callback)(map(_on_arrays, callback))
    if not callable(callback) or isinstance(callback, type):
        return callback

    def call(*args: Any, **kwargs: Any) -> Any:
        options = {key: mapped(each, as_result) for key, each in kwargs.items()}
        return unwrapped(callback(*mapped(args, as_result), **options))

    return call


def _viewer(func: Any, sources: list[ndarray]) -> Callable[[Tensor], Any]:
    """What wraps a result of the function, as a view of the source whose memory it shares."""
    fresh = as_array if func in _NEVER_SCALARS else as_result

    def wrap(tensor: Tensor) -> Any:
        for source in sources:
            if layout_of(source)._storage_id() != tensor._storage_id():
                continue
            if func is np.ravel and not tensor.is_contiguous():
                return as_array(tensor.contiguous())
            if type(source) is not ndarray and not tensor.ndim and func not in _MAKERS:
                return as_result(tensor)
            if tensor.ndim or func in _NEVER_SCALARS or func in (np.real, np.imag):
                return as_view(source, tensor, func in _READONLY)
        return fresh(tensor)

    return wrap


def _is_narrow(tensor: Tensor) -> bool:
    return tensor.dtype._numpy.char in "efF"


def _in_dtypes_of(expected: Any, found: Any) -> Any:
    if isinstance(found, (tuple, list)):
        return type(found)(map(_in_dtypes_of, expected, found))
    return cast(found, np.result_type(expected)) if isinstance(found, Tensor) else found


def _on_tensors(func: Any, args: Any, kwargs: dict[str, Any], company: Exactly) -> Any:
    tensors = [each for each in company if isinstance(each, Tensor)]
    if func not in _WIDENING or not any(map(_is_narrow, tensors)):
        return FUNCTIONS[func](args, kwargs)
    if any(each._is_batched() or each.is_cuda for each in tensors) or any(
        each is FUNCTIONS[func].written(args, kwargs) for each in tensors
    ):
        return FUNCTIONS[func](args, kwargs)

    def widened(tensor: Tensor) -> Tensor:
        return (
            cast(tensor, np.result_type(tensor.dtype._numpy, float))
            if _is_narrow(tensor)
            else tensor
        )

    expected = func(*mapped(args, expose), **{k: mapped(x, expose) for k, x in kwargs.items()})
    options = {key: mapped(each, widened) for key, each in kwargs.items()}
    return _in_dtypes_of(expected, FUNCTIONS[func](mapped(args, widened), options))


def _replace(args: Any, kwargs: dict[str, Any], place: int | str, value: Any) -> Any:
    if isinstance(place, str):
        kwargs[place] = value
        return args
    return (*args[:place], value, *args[place + 1 :])


def call_function(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    counterpart = FUNCTIONS.get(func)
    place: int | str = "out" if counterpart is None else counterpart.target
    if counterpart is not None and place in counterpart.parameters[0][: len(args)]:
        place = counterpart.parameters[0].index(counterpart.target)
    if func is np.nan_to_num and not (args[1] if len(args) > 1 else kwargs.get("copy", True)):
        place = 0 if args else "x"
    target = kwargs.get(place) if isinstance(place, str) else args[place]
    sources: list[ndarray] = []
    if func in _VIEWING:
        sources = [each for each in (*args, *kwargs.values()) if isinstance(each, ndarray)]
        args = [values_to_view(each) if isinstance(each, ndarray) else each for each in args]
        kwargs = {k: values_to_view(x) if isinstance(x, ndarray) else x for k, x in kwargs.items()}
    args = unwrapped(tuple(args))
    # Permission to overwrite is none for the read-only arrays that NumPy gets.
    kwargs = {key: unwrapped(each) for key, each in kwargs.items() if key != "overwrite_input"}
    company = Exactly(leaves((args, tuple(kwargs.values()))))
    tracked = any(map(is_tracked, company))
    if tracked and counterpart is None:
        raise TypeError(f"{func.__module__}.{func.__name__}: {for_function(func)}")
    is_ours = tracked or bool(sources) or func in _ALWAYS_OURS
    if tracked:
        refuse_plain_target(target)
    if func in _ALWAYS_OURS:
        args, kwargs = _on_arrays(args), {key: _on_arrays(each) for key, each in kwargs.items()}
    if not is_ours:
        args, kwargs = mapped(args, expose), {k: mapped(x, expose) for k, x in kwargs.items()}
    scratch = Scratch(target, is_ours) if isinstance(target, ndarray) else None
    if scratch is not None:
        args = _replace(args, kwargs, place, scratch.values)
    try:
        if is_ours:
            result = among(company, _on_tensors, func, args, kwargs, company)
        else:
            result = func(*args, **kwargs)
    except LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)) from None
    except (Unsupported, NotImplementedError) as error:  # Such as a dtype that an operator lacks.
        if tracked or scratch is not None or not is_ours:
            raise TypeError(f"{func.__module__}.{func.__name__}: {error}") from None
        result = func(*mapped(args, expose), **{k: mapped(x, expose) for k, x in kwargs.items()})
    if scratch is None:
        return wrapped(result, _viewer(func, sources), target)
    scratch.finish()
    return target if result is scratch.values else wrapped(result)
