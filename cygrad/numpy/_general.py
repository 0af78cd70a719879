"""Any ufunc or function of NumPy on arrays.

If an argument is tracked, the counterpart for tensors runs, under NumPy's promotion. If none is,
NumPy itself computes. Either writes to a copy of its target, which is then assigned.
"""

from collections import deque
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

import cygrad._numpy.functions  # noqa: F401  It fills the table.
from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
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
from cygrad._numpy.table import FUNCTIONS
from cygrad._ops.decompositions.matrices import LinAlgError
from cygrad.numpy._array import (
    as_array,
    as_result,
    as_view,
    assign,
    layout_of,
    ndarray,
    values_of,
    values_to_view,
)
from cygrad.numpy._remedies import for_function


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
_FOREIGN_OPT_OUT = (None, np.ndarray.__array_ufunc__)


def mapped(value: Any, convert: Callable[[Any], Any], count: int = 1) -> Any:
    """Apply `convert` to the arrays and tensors in nested sequences."""
    if isinstance(value, (ndarray, Tensor)):
        return convert(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist() if any(isinstance(x, ndarray) for x in value.flat) else value
    if not isinstance(value, (list, tuple, deque)):
        return value
    count *= len(value)
    if count >> 36:  # Lists that hold one list many times can stand for more than memory holds.
        raise MemoryError("the nested sequences have too many elements")
    items = [x if type(x) in (float, int) else mapped(x, convert, count) for x in value]
    return getattr(value, "_make", tuple)(items) if isinstance(value, tuple) else items


def unwrapped(value: Any) -> Any:
    return mapped(value, lambda each: each if isinstance(each, Tensor) else values_of(each))


def _plain(tensor: Tensor) -> Any:
    return expose(tensor) if tensor.ndim else expose(tensor)[()]


def wrapped(result: Any, wrap: Callable[[Tensor], Any] = as_result, given: Any = None) -> Any:
    """The tensors and plain arrays in a result as ours. `given` is the user's own target."""
    if isinstance(result, Tensor):
        return wrap(result)
    if isinstance(result, (tuple, list)):
        items = [wrapped(each, wrap) for each in result]
        return getattr(result, "_make", type(result))(items)
    if result is given or not (type(result) is np.ndarray or isinstance(result, np.generic)):
        return result
    if result.dtype.name not in ops.dtypes:
        return result
    tensor = conversion.tensor(np.asarray(result), device="cpu")
    return as_result(tensor) if isinstance(result, np.generic) else as_array(tensor)


class _Scratch:
    """What is written in place of an array, until the call has succeeded."""

    def __init__(self, target: ndarray, is_ours: bool) -> None:
        self.target = target
        values = values_of(target)
        self.values = values.clone() if is_ours else np.array(expose(values))

    def finish(self) -> ndarray:
        values = self.values
        if not isinstance(values, Tensor):
            values = conversion.tensor(values, device="cpu")
        assign(self.target, values)
        return self.target


def _refuse_plain_target(target: Any) -> None:
    if isinstance(target, np.ndarray):
        raise TypeError(
            "cannot write a tracked array into a plain one, which would drop the gradient. Make "
            "the target with np.zeros_like(x) or cygrad.numpy.zeros(shape), or write `a = a + x` "
            "for `a += x`."
        )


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
            _refuse_plain_target(target)
    else:
        inputs = mapped(inputs, _plain)
        kwargs = {key: mapped(each, _plain) for key, each in kwargs.items()}
    scratch = [_Scratch(each, tracked) if isinstance(each, ndarray) else None for each in targets]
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
        _refuse_plain_target(target)
    if func in _ALWAYS_OURS:
        args, kwargs = _on_arrays(args), {key: _on_arrays(each) for key, each in kwargs.items()}
    if not is_ours:
        args, kwargs = mapped(args, expose), {k: mapped(x, expose) for k, x in kwargs.items()}
    scratch = _Scratch(target, is_ours) if isinstance(target, ndarray) else None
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
