"""The maths headers against mpmath and SciPy, in the loops that kernels run them in."""

import ctypes
import itertools
import math
import platform
import re
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from codegen.builder.toolchain import Toolchain
from codegen.formulas.lanes import QUICK, Lanes
from cygrad._backends.cpu.backend import instruction_sets

INCLUDE = Path(__file__).parents[1] / "cygrad" / "_backends" / "include"
C_TYPES = {np.float32: "float", np.float64: "double"}
INF, NAN = math.inf, math.nan


def _sigmoid(x):
    decay = np.exp(-abs(x))
    return np.where(x < 0, decay, 1) / (1 + decay)


def _erfc(x):
    # SciPy stops short of the subnormals.
    return np.vectorize(math.erfc, otypes=[float])(x)


# name: (the most ULPs, the function in double, the function in mpmath)
ELEMENTARY = {
    "exp": (1.5, np.exp, mp.exp),
    "exp2": (1.5, np.exp2, lambda x: 2**x),
    "expm1": (3, np.expm1, mp.expm1),
    "log": (1, np.log, mp.log),
    "log2": (2.5, np.log2, lambda x: mp.log(x, 2)),
    "log10": (2.5, np.log10, mp.log10),
    "log1p": (1.5, np.log1p, mp.log1p),
    "sigmoid": (3, _sigmoid, mp.sigmoid),
    "sinh": (2, np.sinh, mp.sinh),
    "cosh": (2, np.cosh, mp.cosh),
    "tanh": (1.5, np.tanh, mp.tanh),
    "asinh": (2.5, np.arcsinh, mp.asinh),
    "acosh": (2.5, np.arccosh, mp.acosh),
    "atanh": (2.5, np.arctanh, mp.atanh),
    "sin": (2, np.sin, mp.sin),
    "cos": (2, np.cos, mp.cos),
    "tan": (4, np.tan, mp.tan),
    "asin": (2.5, np.arcsin, mp.asin),
    "acos": (1.5, np.arccos, mp.acos),
    "atan": (2, np.arctan, mp.atan),
    "erf": (2, special.erf, mp.erf),
    "erfc": (4, _erfc, mp.erfc),
    "erfinv": (4, lambda x: np.copysign(special.erfinv(x), x), mp.erfinv),
    "pow": (1, np.power, mp.power),
    "atan2": (2, np.arctan2, mp.atan2),
    "hypot": (1.5, np.hypot, mp.hypot),
}
EXACT = {
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "sqrt": np.sqrt,
    "fmod": np.fmod,
    "remainder": np.remainder,
    "floor_divide": np.floor_divide,
    "abs": np.abs,
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0),
    "maximum": lambda x, y: np.where(x == y, x, np.maximum(x, y)),
    "minimum": lambda x, y: np.where(x == y, x, np.minimum(x, y)),
}
BINARY = {"pow", "atan2", "hypot", "maximum", "minimum", "polygamma", "zeta", "igamma", "igammac"}
BINARY |= {"fmod", "remainder", "floor_divide"}


def _spread(low, high, count=150, seed=0):
    return np.random.default_rng(seed).uniform(low, high, count)


def _decades(low, high, count=150, seed=1):
    return 10 ** _spread(low, high, count, seed)


def _ndtri(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), (s := special.ndtri(float(p)), s + 1e-9))


def _zeta(x, q):
    # mpmath's error is absolute, so it needs the digits that the result lies below 1.
    with mp.extraprec(int(x * math.log2(abs(q) + 2))):
        return mp.zeta(x, q)


def _gamma_arguments():
    large = _decades(1, 3.5, 100)
    near = large + _spread(-3, 3, 100, seed=2) * np.sqrt(large)
    a = np.concatenate([_decades(-12, 0), _spread(0, 60), large])
    return a, np.concatenate([_decades(-4, 1.5, seed=3), _spread(0, 60, seed=4), near])


REALS = np.concatenate([_spread(-10, 10), _spread(-40, 40), _decades(-20, 2.8)])
TAILS = np.concatenate([REALS, _decades(1, 8), -_decades(1, 8)])
NEAR_GAMMA_ZEROS = np.concatenate([1 + _decades(-4, -1), 2 - _decades(-4, -1), _decades(1, 30)])
ORDERS = np.arange(150) % 8 + 2
# name: (the most ULPs in double, the function in mpmath, its arguments)
SPECIAL = {
    "digamma": (8, mp.digamma, [np.append(REALS, _decades(1, 30))]),
    "lgamma": (8, lambda x: mp.loggamma(x).real, [np.append(REALS, NEAR_GAMMA_ZEROS)]),
    "trigamma": (8, lambda x: mp.psi(1, x), [REALS]),
    "polygamma": (16, lambda n, x: mp.psi(int(n), x), [ORDERS, _decades(-3, 4)]),
    "zeta": (16, _zeta, [1 + _decades(-6, 1.3), _decades(-3, 3, seed=2)]),
    "erfcx": (6, lambda x: mp.exp(x * x) * mp.erfc(x), [TAILS]),
    "ndtr": (8, mp.ncdf, [TAILS]),
    "log_ndtr": (8, lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)), [TAILS]),
    "ndtri": (6, _ndtri, [np.concatenate([_spread(0, 1), _decades(-30, 0), _decades(-323, 0)])]),
    "i0": (8, lambda x: mp.besseli(0, x), [np.append(REALS, 713.5)]),
    "i1": (8, lambda x: mp.besseli(1, x), [np.append(REALS, -713.5)]),
    "i0e": (8, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [TAILS]),
    "i1e": (8, lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [TAILS]),
    "sinc": (4, mp.sincpi, [TAILS]),
    # The exponential magnifies the rounding of an argument that is about log(result).
    "igamma": (400, lambda a, x: mp.gammainc(a, 0, x, regularized=True), _gamma_arguments()),
    "igammac": (400, lambda a, x: mp.gammainc(a, x, mp.inf, regularized=True), _gamma_arguments()),
}
# name: rows of arguments and the result
EDGES = {
    "digamma": [(0.0, -INF), (-0.0, INF), (-3, NAN), (INF, INF), (-INF, NAN), (NAN, NAN)],
    "lgamma": [(0, INF), (-0.0, INF), (1, 0), (2, 0), (-3, INF), (-1e30, INF), (INF, INF),
               (-INF, INF), (NAN, NAN)],
    "trigamma": [(0, INF), (-2, INF), (INF, 0), (-INF, NAN), (NAN, NAN)],
    "polygamma": [(0, 0, -INF), (1, 0, INF), (2, 0, -INF), (3, -1, INF), (-1, 1, NAN),
                  (2.5, 1, NAN), (2, NAN, NAN), (1e30, 1, -INF)],
    "zeta": [(1, 2, INF), (0.5, 2, NAN), (2, 0, INF), (2.5, -3, INF), (2.5, -0.5, NAN),
             (NAN, 2, NAN), (2, NAN, NAN), (1e30, 1, 1), (1e30, 1e20, 0), (1e30, 0.5, INF)],
    "erfcx": [(0, 1), (INF, 0), (-INF, INF), (-30, INF), (NAN, NAN)],
    "ndtr": [(0, 0.5), (INF, 1), (-INF, 0), (NAN, NAN)],
    "log_ndtr": [(INF, -0.0), (-INF, -INF), (NAN, NAN)],
    "ndtri": [(0, -INF), (1, INF), (0.5, 0), (-0.1, NAN), (1.1, NAN), (INF, NAN), (NAN, NAN)],
    "i0": [(0, 1), (2000, INF), (INF, NAN), (NAN, NAN)],
    "i1": [(0, 0), (-2000, -INF), (INF, NAN), (NAN, NAN)],
    "i0e": [(0, 1), (INF, 0), (-INF, 0), (NAN, NAN)],
    "i1e": [(0, 0), (INF, 0), (-INF, -0.0), (NAN, NAN)],
    "sinc": [(0, 1), (2, 0), (INF, NAN), (NAN, NAN)],
    "igamma": [(0, 0, NAN), (0, 1, 1), (1, 0, 0), (-1, 1, NAN), (1, -1, NAN), (INF, 1, 0),
               (1, INF, 1), (INF, INF, NAN), (NAN, 1, NAN), (1, NAN, NAN), (1e35, 1e35, 0.5)],
    "igammac": [(0, 0, NAN), (0, 1, 0), (1, 0, 1), (-1, 1, NAN), (INF, 1, 1), (1, INF, 0),
                (INF, INF, NAN), (NAN, 1, NAN), (1e35, 1e35, 0.5), (1e30, 1e35, 0)],
}  # fmt: skip

KERNEL = """
struct Formula_{name} {{
    static constexpr int COST = 13;
    template <class T>
    CYGRAD_INLINE static T at({parameters}) {{ return math::{name}({arguments}); }}
    template <class T, class R>
    CYGRAD_INLINE static T quickly(math::Quick<R>& quick, {parameters}) {{ {quickly} }}
}};
typedef Loops<Formula_{name}, {indices}> Loops_{name};
extern "C" {{
__attribute__((visibility("default"))) Loop {name}_loops[2][3] = {{{rows}}};
}}
"""
Loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


def _source(names):
    def kernel(name):
        inputs = ["x", "y"][: 1 + (name in BINARY)]
        owner = "quick." if name in QUICK["float"] else "cygrad::math::"
        body = f"return {owner}{name}({', '.join(inputs)});"
        return KERNEL.format(
            name=name,
            parameters=", ".join(f"T {each}" for each in inputs),
            arguments=", ".join(inputs),
            indices=", ".join(map(str, range(len(inputs)))),
            quickly=body,
            rows=", ".join(Lanes({"float": body}).rows[1:3]).replace("{}", f"Loops_{name}"),
        )

    return '#include "loops.h"\nusing namespace cygrad;\n' + "".join(map(kernel, names))


def _compile(source, output, *flags):
    tools = Toolchain.detect()
    command = [*tools.compiler, *tools.compile_flags, *flags, f"-I{INCLUDE}", "-o", str(output)]
    subprocess.run([*command, "-x", "c++", "-"], input=source, text=True, check=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("maths") / "maths.so"
    _compile(_source([*ELEMENTARY, *EXACT, *SPECIAL]), path, *Toolchain.detect().link_flags)
    return ctypes.CDLL(str(path))


@pytest.fixture(params=C_TYPES, ids=C_TYPES.values())
def dtype(request):
    with np.errstate(all="ignore"), mp.workprec(110):
        yield request.param


@pytest.fixture
def runners(library, dtype):
    """For each instruction set that this processor has, a function that runs a loop by name."""

    def runner(instruction_set):
        def run(name, *arguments):
            arrays = [np.ascontiguousarray(a, dtype) for a in np.broadcast_arrays(*arguments)]
            pointers = (ctypes.c_void_p * 2)(*(array.ctypes.data for array in arrays))
            out = np.empty_like(arrays[0])
            loops = (Loop * 3 * 2).in_dll(library, f"{name}_loops")
            loops[dtype is np.float64][instruction_set](out.ctypes.data, pointers, out.size)
            return out

        return run

    return [runner(index) for index in range(len(instruction_sets()))]


def landmarks(dtype):
    info = np.finfo(dtype)
    whole = 1 / float(info.eps)
    sizes = [0, 0.5, 1, 1.5, 2, 2.5, 3, whole - 0.5, whole + 1, 2 * whole - 1, 2 * whole + 2]
    sizes += [info.smallest_subnormal, info.smallest_normal, info.max, INF, NAN]
    return np.array([*sizes, *np.negative(sizes)], dtype)


def samples(dtype, count, seed):
    """Draw `count` numbers from each of the regions where a function may go wrong."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)

    def uniform(low, high):
        return rng.uniform(low, high, count)

    overflow = math.log(info.max)
    sizes = [
        uniform(0, 1),
        uniform(0, 4),
        uniform(0, 30),
        uniform(0, 1.1 * info.maxexp),
        uniform(overflow - 1, overflow + 2),
        2 ** uniform(-30, 30),
        2 ** uniform(info.minexp - info.nmant, info.minexp + 2),
        2 ** uniform(info.minexp, info.maxexp),
        1 + rng.choice([-1, 1], count) * 2 ** uniform(-info.nmant, 0),
        np.floor(2 ** uniform(0, 26)) * (np.pi / 2),
    ]
    shuffled = rng.permutation(np.concatenate(sizes))
    return (shuffled * rng.choice([-1, 1], shuffled.size)).astype(dtype)


def arguments_for(name, dtype, count):
    edges, x = landmarks(dtype), samples(dtype, count, seed=0)
    if name not in BINARY:
        return [np.concatenate([edges, x])]
    y = samples(dtype, count, seed=1)
    if name == "pow":
        # Results across the whole range, which few independent pairs give.
        reach = 1.05 * np.finfo(dtype).maxexp
        y[::2] = _spread(-reach, reach, y[::2].size) / np.log2(abs(x[::2]))
        y[::4] = np.rint(y[::4])
    pairs = np.array(list(itertools.product(edges, edges)))
    return [np.concatenate([pairs[:, 0], x]), np.concatenate([pairs[:, 1], y])]


def precisely(function, arguments):
    """Return a function's values as doubles, and what rounding lost, relative to those."""
    values = [function(*map(mp.mpf, map(float, row))) for row in zip(*arguments, strict=True)]
    rounded = np.array([float(value) for value in values])
    lost = [float(v / r - 1) if r else 0 for v, r in zip(values, rounded.tolist(), strict=True)]
    return rounded, np.array(lost)


def assert_within(ulps, actual, expected, arguments, lost=0.0, smallest_scale=0.0):
    """Compare in units of the last place. NaN, infinities and signs must agree exactly."""
    rounded = expected.astype(actual.dtype)
    size = np.clip(abs(rounded), smallest_scale, np.finfo(actual.dtype).max / 1.5)
    unit = np.spacing(size.astype(actual.dtype)).astype(float)
    error = abs((actual - expected.astype(float)) / unit - lost * (expected / unit))
    close = np.where(np.isinf(rounded), actual == rounded, error <= ulps)
    close &= np.signbit(actual) == np.signbit(rounded)
    wrong = np.flatnonzero(~np.where(np.isnan(rounded), np.isnan(actual), close))
    assert not wrong.size, [
        f"f{tuple(float(a[i]) for a in arguments)} = {actual[i]}, not {expected[i]}: {error[i]} ULP"
        for i in wrong[:5]
    ]


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions(runners, dtype, name):
    ulps, in_double, in_mpmath = ELEMENTARY[name]
    arguments = arguments_for(name, dtype, 20_000 if dtype is np.float32 else 200)
    expected = in_double(*(argument.astype(float) for argument in arguments))
    lost = np.zeros_like(expected)
    if dtype is np.float64:
        ordinary = np.all([np.isfinite(a) & (a != 0) for a in (expected, *arguments)], axis=0)
        if name in ("erf", "erfc", "tanh", "sigmoid", "expm1"):
            ordinary &= abs(arguments[0]) < 1e4
        values = precisely(in_mpmath, [argument[ordinary] for argument in arguments])
        expected[ordinary], lost[ordinary] = values
    for run in runners:
        assert_within(ulps, run(name, *arguments), expected, arguments, lost)


@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(runners, dtype, name):
    arguments = arguments_for(name, dtype, 5000)
    for run in runners:
        assert_within(0, run(name, *arguments), EXACT[name](*arguments), arguments)


@pytest.mark.parametrize("name", [*ELEMENTARY, *EXACT])
def test_a_result_does_not_depend_on_its_place_in_the_vector(runners, dtype, name):
    arguments = arguments_for(name, dtype, 40)
    for run in runners:
        alone = [run(name, *row)[0] for row in zip(*arguments, strict=True)]
        assert_within(0, run(name, *arguments), np.array(alone), arguments)


@pytest.mark.parametrize("name", ["exp", "sin", "remainder"])
def test_a_loop_of_any_length_writes_its_results_and_no_more(library, runners, dtype, name):
    x, y = samples(dtype, 120, seed=2), samples(dtype, 120, seed=3)
    loops = (Loop * 3 * 2).in_dll(library, f"{name}_loops")[dtype is np.float64]
    for loop, run in zip(loops, runners, strict=False):
        expected = run(name, x, y)
        for count in [*range(40), 511, 512, 1100]:
            in_place = x.copy()
            pointers = (ctypes.c_void_p * 2)(in_place.ctypes.data, y.ctypes.data)
            loop(in_place.ctypes.data, pointers, count)
            np.testing.assert_array_equal(in_place, np.append(expected[:count], x[count:]))


def test_results_that_can_be_exact_are(runners, dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = [(b, n) for b in range(-200, 200) for n in range(30) if abs(b) ** n < 2**info.nmant]
    for run in runners:
        assert run("pow", *np.transpose(powers)).tolist() == [b**n for b, n in powers]
        assert run("pow", np.arange(2000) ** 2, 0.5).tolist() == list(range(2000))
        assert (run("pow", 2, exponents) == np.ldexp(1.0, exponents)).all()
        assert (run("exp2", exponents) == np.ldexp(1.0, exponents)).all()
        assert (run("log2", np.ldexp(1.0, exponents)) == exponents).all()
        assert run("log10", 10 ** np.arange(11)).tolist() == list(range(11))
        assert [run(name, 0)[0] for name in ("exp", "cos", "cosh", "erfc")] == [1] * 4
        assert run("sigmoid", 0) == 0.5


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_bounded_functions_stay_in_bounds(runners, dtype, name):
    for run in runners:
        assert abs(run(name, np.linspace(-40, 40, 400_000))).max() <= 1


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(runners, dtype, name):
    ulps, in_mpmath, arguments = SPECIAL[name]
    arguments = np.array(arguments, dtype)
    arguments = arguments[:, arguments.all(axis=0)]
    expected, lost = precisely(in_mpmath, arguments)
    # Near digamma's zeros the error is absolute.
    scale = 2.0 if name == "digamma" and dtype is np.float64 else 0.0
    for run in runners:
        bound = ulps if dtype is np.float64 else 0.51
        assert_within(bound, run(name, *arguments), expected, arguments, lost, scale)


@pytest.mark.parametrize("name", EDGES)
def test_special_functions_at_their_edges(runners, name):
    *arguments, expected = np.array(EDGES[name], float).T
    for run in runners:
        assert_within(0, run(name, *arguments), expected, arguments)


def test_fmod_is_exact_beside_whole_multiples(runners, dtype):
    y = _decades(-20, 20, 4000).astype(dtype)
    x = y * np.rint(_decades(0, 9, 4000, seed=5)).astype(dtype)
    for near in (x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(INF))):
        for run in runners:
            np.testing.assert_array_equal(run("fmod", near, y), np.fmod(near, y))


def test_zeta_with_a_negative_offset(runners, dtype):
    x, q = np.array([ORDERS[:40], _spread(-12, 0, 40)], dtype)
    expected, _ = precisely(_zeta, [x, q])
    for run in runners:
        # For odd x the two largest terms have opposite signs.
        largest_term = abs(q - np.rint(q)) ** -x
        assert (abs(run("zeta", x, q) - expected) <= 16 * np.spacing(largest_term)).all()
        # A million terms on the negative side sum to nearly those on the positive side.
        np.testing.assert_allclose(run("zeta", 2, -1e6 - 0.5), np.pi**2 - 1e-6, rtol=1e-7)


# For each version of a loop: a part of its name, and a sign of vectors in its assembly.
VECTORS = {
    "x86_64": {"avx2I": "%ymm", "whole_avx512I": "%zmm"},
    "aarch64": {"baselineI": r"\bf\w+\s+v\d+\.(4s|2d)"},
}


@pytest.mark.skipif(
    platform.machine() not in VECTORS or sys.platform != "linux", reason="reads Linux assembly"
)
def test_the_loops_vectorise(tmp_path):
    names = [*ELEMENTARY, *EXACT, "lgamma", "digamma"]
    _compile(_source(names), tmp_path / "loops.s", "-S")
    _heading, *pieces = re.split("[@%]function", (tmp_path / "loops.s").read_text())
    functions = [piece.partition(".cfi_endproc")[0] for piece in pieces]
    for version, vectors in VECTORS[platform.machine()].items():
        # A guarded loop only calls its attempt.
        loops = [
            (label, body)
            for body in functions
            if version in (label := body.partition(":")[0]) and "run_guarded" not in body
        ]
        assert len(loops) == 2 * len(names)
        assert [label for label, body in loops if not re.search(vectors, body)] == []
