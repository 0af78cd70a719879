"""The scalar functions of `cygrad/_backends/include`, and the kinds of number that each takes."""

from typing import NamedTuple


class Primitive(NamedTuple):
    arity: int
    kinds: tuple[str, ...]


PREDICATES = ("isnan", "isinf", "isfinite", "signbit")
# Their results are real even for complex arguments, so they can be ordered.
REAL_VALUED = ("abs", "real", "imag", "angle")

_GROUPS = (
    (1, ("int", "float", "complex"), "abs sgn conj real imag isnan isinf isfinite"),
    (1, ("int", "float"), "sign floor ceil trunc round signbit"),
    (1, ("float", "complex"), "angle sqrt exp exp2 expm1 log log2 log10 log1p sigmoid"),
    (1, ("float", "complex"), "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    (1, ("float",), "erf erfc erfinv erfcx lgamma digamma trigamma sinc"),
    (1, ("float",), "i0 i0e i1 i1e ndtr ndtri log_ndtr"),
    (1, ("int",), "bit_not"),
    (2, ("int", "float", "complex"), "pow"),
    (2, ("int", "float"), "maximum minimum fmod remainder floor_divide trunc_divide"),
    (2, ("float",), "atan2 hypot copysign nextafter polygamma zeta igamma igammac"),
    (2, ("int",), "bit_and bit_or bit_xor shift_left shift_right"),
)
PRIMITIVES = {
    name: Primitive(arity, kinds) for arity, kinds, names in _GROUPS for name in names.split()
}
