"""Compares tensors, arrays, numbers and containers of them."""

import cmath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.tensor.values import host_array

# Relative, then absolute. Other dtypes must be equal.
_TOLERANCES = {
    cygrad.float16: (1e-3, 1e-5),
    cygrad.bfloat16: (1.6e-2, 1e-5),
    cygrad.float32: (1.3e-6, 1e-5),
    cygrad.float64: (1e-7, 1e-7),
    cygrad.complex64: (1.3e-6, 1e-5),
    cygrad.complex128: (1e-7, 1e-7),
}
_NUMBER_DTYPES = {int: cygrad.int64, float: cygrad.float64, complex: cygrad.complex128}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `abs(actual - expected) <= atol + rtol * abs(expected)`.

    The two are tensors, arrays or numbers of related types, or sequences or mappings of those.
    Infinities must be equal, and NaN is close to NaN only with `equal_nan`. Give both tolerances
    or neither. The default (rtol, atol) is (1e-3, 1e-5) for float16, (1.3e-6, 1e-5) for float32
    and complex64, (1e-7, 1e-7) for float64 and complex128, and zero for other dtypes.

    Shapes must match, and so must whatever a `check_` option names. `msg` replaces the message,
    or is a function that is given it and returns another.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close takes both rtol and atol, or neither")
    comparison = _Comparison(
        allow_subclasses=allow_subclasses,
        tolerances=None if rtol is None or atol is None else (rtol, atol),
        equal_nan=equal_nan,
        attributes={
            "layout": check_layout,
            "stride": check_stride,
            "device": check_device,
            "dtype": check_dtype,
        },
    )
    # All of it, so that a type that cannot be compared is reported wherever it stands.
    if differences := list(comparison.differences(actual, expected, "")):
        message = differences[0]
        raise AssertionError(message if msg is None else msg(message) if callable(msg) else msg)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


@dataclass(frozen=True)
class _Comparison:
    allow_subclasses: bool
    tolerances: tuple[float, float] | None
    equal_nan: bool
    attributes: dict[str, bool]  # Whether each must match.

    def differences(self, actual: Any, expected: Any, path: str) -> Iterator[str]:
        place = f"At {path}: " if path else ""
        if _is_sequence(actual) and _is_sequence(expected):
            if len(actual) != len(expected):
                yield f"{place}The lengths differ: {len(actual)} != {len(expected)}"
                return
            for position, pair in enumerate(zip(actual, expected, strict=True)):
                yield from self.differences(*pair, f"{path}[{position}]")
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            extra = [key for key in actual if key not in expected]
            missing = [key for key in expected if key not in actual]
            if extra or missing:
                yield f"{place}The keys differ: {missing} are missing, and {extra} are unexpected"
                return
            for key in expected:
                yield from self.differences(actual[key], expected[key], f"{path}[{key!r}]")
        elif difference := self.of_items(actual, expected, place):
            yield place + difference

    def of_items(self, actual: Any, expected: Any, place: str) -> str | None:
        pair = actual, expected
        if actual is None or expected is None:
            return None if actual is expected else f"Only one is None: {actual!r} != {expected!r}"
        if all(isinstance(each, (bool, np.bool_)) for each in pair):
            return None if actual == expected else f"The booleans differ: {actual} != {expected}"
        if all(isinstance(each, (int, float, complex, np.number)) for each in pair):
            return self.of_numbers(*(x.item() if isinstance(x, np.number) else x for x in pair))
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        related = related if self.allow_subclasses else type(actual) is type(expected)
        if related and isinstance(actual, Tensor):
            return self.of_tensors(actual, expected)
        if (
            related
            and isinstance(actual, np.ndarray)
            and all(x.dtype.kind in "biufc" for x in pair)
        ):
            return self.of_arrays(actual, expected)
        raise TypeError(
            f"{place}assert_close cannot compare {type(actual).__name__} with "
            f"{type(expected).__name__}; it takes two tensors, two arrays or two numbers"
        )

    def tolerances_for(self, *dtypes: cygrad.dtype | None) -> tuple[float, float]:
        defaults = [_TOLERANCES.get(dtype, (0.0, 0.0)) if dtype else (0.0, 0.0) for dtype in dtypes]
        return self.tolerances or (max(x[0] for x in defaults), max(x[1] for x in defaults))

    def of_numbers(self, actual: complex, expected: complex) -> str | None:
        if self.attributes["dtype"] and type(actual) is not type(expected):
            return f"The types differ: {type(actual).__name__} != {type(expected).__name__}"
        rtol, atol = self.tolerances_for(*(_NUMBER_DTYPES.get(type(x)) for x in (actual, expected)))
        if actual == expected or (self.equal_nan and cmath.isnan(actual) and cmath.isnan(expected)):
            return None
        gap = abs(actual - expected)
        if gap < cmath.inf and gap <= atol + rtol * abs(expected):
            return None
        return f"{actual} is not close to {expected}: they are {gap} apart ({rtol=}, {atol=})"

    def of_tensors(self, actual: Tensor, expected: Tensor) -> str | None:
        for name in ("shape", *filter(self.attributes.get, self.attributes)):
            found, wanted = (
                each.stride() if name == "stride" else getattr(each, name)
                for each in (actual, expected)
            )
            if found != wanted:
                return f"The {name}s differ: {found} != {wanted}"
        tolerances = self.tolerances_for(actual.dtype, expected.dtype)
        if actual.is_meta or expected.is_meta:
            return None
        if actual._is_sparse() and expected._is_sparse():
            actual, expected = (x.detach().to_sparse_coo().coalesce() for x in (actual, expected))
            if not cygrad.equal(actual.indices().cpu(), expected.indices().cpu()):
                return "The sparse tensors have their entries at different places"
            actual, expected = actual.values(), expected.values()
        actual, expected = actual.to_dense(), expected.to_dense()
        return self.of_values(host_array(actual), host_array(expected), *tolerances)

    def of_arrays(self, actual: np.ndarray, expected: np.ndarray) -> str | None:
        for name in ("shape", *filter(self.attributes.get, ("stride", "dtype"))):
            found, wanted = (
                [step // x.itemsize for step in x.strides] if name == "stride" else getattr(x, name)
                for x in (actual, expected)
            )
            if found != wanted:
                return f"The {name}s differ: {found} != {wanted}"
        dtypes = [getattr(cygrad, each.dtype.name, None) for each in (actual, expected)]
        return self.of_values(actual, expected, *self.tolerances_for(*dtypes))

    def of_values(
        self, actual: np.ndarray, expected: np.ndarray, rtol: float, atol: float
    ) -> str | None:
        actual, expected = np.atleast_1d(actual, expected)
        with np.errstate(all="ignore"):
            if actual.dtype.kind in "iu" and expected.dtype.kind in "iu":
                # Exact, where floats would round and a signed difference could overflow.
                low, high = np.minimum(actual, expected), np.maximum(actual, expected)
                gap = (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)
            else:
                wide = np.result_type(actual, expected, np.float64)
                gap = np.abs(actual.astype(wide) - expected.astype(wide))
            size = np.abs(expected.astype(np.result_type(expected, np.float64)))
            close = (actual == expected) | (np.isfinite(gap) & (gap <= atol + rtol * size))
            if self.equal_nan:
                close |= np.isnan(actual) & np.isnan(expected)
            if close.all():
                return None
            lines = [f"{np.count_nonzero(~close)} of {close.size} elements are not close"]
            for kind, gaps, limit in (("absolute", gap, atol), ("relative", gap / size, rtol)):
                worst = np.unravel_index(np.where(close, -1, gaps).argmax(), close.shape)
                lines.append(
                    f"The largest {kind} difference is {gaps[worst]:.6g} (tolerance {limit}), at "
                    f"{list(map(int, worst))}: {actual[worst]} != {expected[worst]}"
                )
        return "\n".join(lines)
