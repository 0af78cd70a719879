"""The CUDA source of each kernel: a few lines that instantiate a template from kernels/.

Dtypes, lanes, reductions, distributions and accesses are given by their numbers in the headers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cygrad._backends.interface import DTYPE_ROWS
from cygrad._backends.interface import LANES as LANE_OF

_STORED = tuple(row.stored for row in DTYPE_ROWS)
_LANES = ("int64_t", "float", "double", "Complex<double>")
_ACCESSES = ("ADJACENT", "STRIDED", "REPEATED", "BY_VALUE")
_DISTRIBUTIONS = ("UNIFORM", "NORMAL", "BITS")
_OPERATIONS = ("Sum<{}>", "Product<{}>", "Extreme<{}, true>", "Extreme<{}, false>")

# A formula sits in the namespace of the maths, so that it finds cygrad's functions before CUDA's.
_FORMULA = """\
namespace cygrad::math {{
struct {name}_formula {{
    template <class T>
    CYGRAD_INLINE static T at({parameters}) {{
        {body}
    }}
}};
}}
"""
_KERNEL = """\
namespace cygrad::cuda {{
extern "C" __global__ void __launch_bounds__(THREADS) {name}(const {arguments} arguments) {{
    {template}(arguments);
}}
}}
"""


class Formula(NamedTuple):
    name: str
    body: str
    input_count: int


@dataclass(frozen=True)
class Source:
    name: str  # Of the kernel, as a profiler shows it.
    header: str
    text: str

    def program(self) -> str:
        return program([self])


def program(sources: Sequence[Source]) -> str:
    """One translation unit for kernels whose names differ."""
    includes = dict.fromkeys(f'#include "{source.header}"\n' for source in sources)
    return "".join([*includes, *(source.text for source in sources)])


def map_general(formula: Formula, lane: int) -> Source:
    slots = range(1, formula.input_count + 1)
    return _map("map_general", formula, lane, [], [*map(str, slots)])


def map_packed(
    formula: Formula,
    lane: int,
    rank: int,
    width: int,
    turns: int,
    out: int,
    *inputs: tuple[int, int],
) -> Source:
    """Each of `inputs` is a dtype and an access."""
    known = [
        f"Known<{slot}, {_STORED[dtype]}, {_ACCESSES[access]}>"
        for slot, (dtype, access) in enumerate(inputs, 1)
    ]
    variant = [rank, width, out, *(number for operand in inputs for number in operand)]
    return _map("map_packed", formula, lane, variant, [rank, width, turns, _STORED[out], *known])


def reduce(kind: int, located: bool, lane: int, dtype: int | None) -> Source:
    """With `located` it finds an index too, and a `dtype` of None then reads partial results."""
    operation = ("First" if located else "") + _OPERATIONS[kind].format(_LANES[lane])
    stored = f"Candidate<{_LANES[lane]}>" if dtype is None else _STORED[dtype]
    name = _name("reduce", kind, located, lane, dtype)
    return _kernel(name, "reduce.h", "ReduceArguments", f"reduce<{operation}, {stored}>")


def softmax(backward: bool, log: bool, dtype: int) -> Source:
    function = "softmax_backward" if backward else "softmax"
    template = f"{function}<{_with_lane(dtype)}, {str(log).lower()}>"
    return _kernel(_name(function, log, dtype), "softmax.h", "SoftmaxArguments", template)


def locate() -> Source:
    return _kernel(_name("locate"), "indexing.h", "LocateArguments", "locate")


def move(function: str, dtype: int) -> Source:
    template = f"{function}<{_STORED[dtype]}>"
    return _kernel(_name(function, dtype), "indexing.h", "MoveArguments", template)


def product(dtype: int, result: int) -> Source:
    template = f"product<{_with_lane(dtype)}, {_STORED[result]}>"
    return _kernel(_name("product", dtype, result), "product.h", "ProductArguments", template)


def random(kind: int, dtype: int) -> Source:
    template = f"random<{_STORED[dtype]}, {_DISTRIBUTIONS[kind]}>"
    return _kernel(_name("random", kind, dtype), "random.h", "RandomArguments", template)


def instance(header: bytes, call: bytes, preamble: bytes) -> Source:
    """A function that a launcher in launchers/ names, with its template's arguments."""
    template = call.decode()
    name, arguments = _name(*re.findall(r"\w+", template)), f"decltype(parameter_of({template}))"
    return _kernel(name, header.decode(), arguments, template, preamble.decode())


def _map(
    function: str, formula: Formula, lane: int, variant: Sequence[int], rest: Sequence[object]
) -> Source:
    name = _name(formula.name, function, lane, *variant)
    parameters = ", ".join(f"T x{index}" for index in range(formula.input_count))
    listed = ", ".join([f"math::{name}_formula", _LANES[lane], *map(str, rest)])
    arguments = f"MapArguments<{formula.input_count + 1}>"
    definition = _FORMULA.format(name=name, parameters=parameters, body=formula.body)
    return _kernel(name, "pointwise.h", arguments, f"{function}<{listed}>", definition)


def _kernel(name: str, header: str, arguments: str, template: str, preamble: str = "") -> Source:
    text = _KERNEL.format(name=name, arguments=arguments, template=template)
    return Source(name, header, preamble + text)


def _name(*parts: object) -> str:
    return "_".join(["cygrad", *map(str, parts)])


def _with_lane(dtype: int) -> str:
    return f"{_STORED[dtype]}, {_LANES[LANE_OF[dtype]]}"
