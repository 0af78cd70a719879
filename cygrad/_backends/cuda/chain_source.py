"""The CUDA source of a chain, from the key that chain_plan.h has made of it."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cygrad._backends.cuda.sources import (
    _ACCESSES,
    _FORMULA,
    _LANES,
    _STORED,
    LANE_OF,
    Formula,
    Source,
    _kernel,
)

LOAD, APPLY, CONVERT, STORE, TOTAL = range(5)
_ON_HOST, _ZERO_STRIDE, _UNIT_STRIDE = -1, -1, -2

# All loads come first and all stores last, so that the loads are in flight together.
_BODY = """\
namespace cygrad::cuda {{
struct {name}_body {{
    static constexpr int WIDTH = {width}, KEPT = {kept}, REDUCED = {reduced}, TOTALS = {count};
    static constexpr bool ACROSS = {across};
    struct Totals {{
        {fields}
    }};
    CYGRAD_INLINE static void at(const ChainWord* words, const int64_t* at, Totals& totals) {{
        {before}
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {{
            {inside}
        }}
        {after}
    }}
    template <class Visit>
    CYGRAD_INLINE static void each(Totals& totals, Visit visit) {{
        {visits}
    }}
    CYGRAD_INLINE static void deliver(const ChainWord* words, const int64_t* at, Totals& totals) {{
        {deliveries}
    }}
}};
}}
"""
_PARTS = ("fields", "before", "inside", "after", "visits", "deliveries")


class _Stage(NamedTuple):
    kind: int
    dtype: int
    layout: int
    word: int
    detail: int  # An access, the number of a formula, or the dtype that a total is summed in.
    inputs: tuple[int, ...]


def _stages(numbers: Iterator[int]) -> Iterator[_Stage]:
    for kind in numbers:
        dtype, layout, word, detail, count = islice(numbers, 5)
        yield _Stage(kind, dtype, layout, word, detail, tuple(islice(numbers, count)))


def _stride(code: int) -> str:
    return {_ZERO_STRIDE: "0", _UNIT_STRIDE: "1"}.get(code, f"words[{code}].integer")


def _lane(dtype: int) -> str:
    return _LANES[LANE_OF[dtype]]


def chain(key: bytes, formulas: Sequence[Formula]) -> Source:
    """`formulas` are listed by their numbers. Those differ between processes; the text does not."""
    numbers = iter(memoryview(key).cast("i"))
    width, across, kept, reduced, word_count, layout_count = islice(numbers, 6)
    layouts = [list(map(_stride, islice(numbers, kept + reduced))) for _ in range(layout_count)]
    stages = list(_stages(numbers))
    used = list(dict.fromkeys(formulas[each.detail] for each in stages if each.kind == APPLY))
    stages = [
        x._replace(detail=used.index(formulas[x.detail])) if x.kind == APPLY else x for x in stages
    ]
    facts = (width, across, kept, layouts, stages, used)
    name = f"cygrad_chain_{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"

    def place_in(layout: int) -> str:
        """Of a pack's first element, and then the step to the next."""
        terms = [f"at[{dim}] * {step}" for dim, step in enumerate(layouts[layout]) if step != "0"]
        return f"{' + '.join(terms) or 0}, {layouts[layout][0 if across else kept]}"

    lines: dict[str, list[str]] = {part: [] for part in _PARTS}
    types = [_lane(x.dtype) if x.kind == APPLY else _STORED[x.dtype] for x in stages]

    def value(stage: int, wanted: str) -> str:
        return f"v{stage}" if types[stage] == wanted else f"convert<{wanted}>(v{stage})"

    for at, (kind, dtype, layout, word, detail, inputs) in enumerate(stages):
        own = types[at]
        if kind == LOAD and layout == _ON_HOST:
            made = f"convert<{own}>(passed_in<{_lane(dtype)}>(words + {word}))"
            lines["before"].append(f"{own} v{at} = {made};")
        elif kind == LOAD:
            load = f"load_pack<{own}, WIDTH, {_ACCESSES[detail]}>"
            lines["before"].append(f"auto p{at} = {load}(words[{word}], {place_in(layout)});")
            lines["inside"].append(f"{own} v{at} = p{at}.at[i];")
        elif kind == APPLY:
            arguments = ", ".join(value(each, own) for each in inputs)
            made = f"math::{name}_{detail}_formula::at<{own}>({arguments})"
            lines["inside"].append(f"{own} v{at} = sealed({made}, words[0].integer);")
        elif kind == CONVERT:
            lines["inside"].append(f"{own} v{at} = {value(inputs[0], own)};")
        elif kind == STORE:
            store = f"store_pack<{_ACCESSES[detail]}>"
            lines["before"].append(f"Pack<{own}, WIDTH> p{at};")
            lines["inside"].append(f"p{at}.at[i] = {value(inputs[0], own)};")
            lines["after"].append(f"{store}(words[{word}], {place_in(layout)}, p{at});")
        else:
            lines["visits"].append(f"visit(totals.t{at}, {len(lines['fields'])});")
            lines["fields"].append(f"Total<{_lane(detail)}, {own}, ACROSS ? WIDTH : 1> t{at};")
            lines["inside"].append(f"totals.t{at}.add(i, v{inputs[0]});")
            lines["deliveries"].append(f"totals.t{at}.deliver(words + {word}, {place_in(layout)});")

    definitions = [
        _FORMULA.format(
            name=f"{name}_{number}",
            parameters=", ".join(f"T x{index}" for index in range(formula.input_count)),
            body=formula.body,
        )
        for number, formula in enumerate(used)
    ]
    parts = {
        part: ("\n" + " " * (12 if part == "inside" else 8)).join(lines[part]) for part in lines
    }
    sizes = {"width": width, "kept": kept, "reduced": reduced, "count": len(lines["fields"])}
    body = _BODY.format(name=name, across=across, **sizes, **parts)
    arguments, template = f"ChainArguments<{word_count}>", f"run_chain<{name}_body>"
    return _kernel(name, "chain_loop.h", arguments, template, "".join([*definitions, body]))
