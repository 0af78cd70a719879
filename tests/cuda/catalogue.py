"""The source of every kernel that the back end can ask for."""

from cygrad._backends.cuda import sources
from cygrad._backends.interface import DTYPE_ROWS
from cygrad._core.dispatch.operator import kernel_sources

CODES = {row.name: code for code, row in enumerate(DTYPE_ROWS)}
ALL_DTYPES = range(len(CODES))
FLOAT16, BFLOAT16, FLOAT32, FLOAT64 = map(CODES.get, ("float16", "bfloat16", "float32", "float64"))
LANE_DTYPES = (CODES["int64"], FLOAT32, FLOAT64, CODES["complex128"])
ADJACENT, STRIDED, REPEATED, BY_VALUE = range(4)


def table_formulas():
    return [
        (sources.Formula(name, body, count), lanes) for name, body, count, lanes in kernel_sources()
    ]


def general_maps():
    """What small tensors run: one kernel for each formula and lane."""
    return [sources.map_general(each, lane) for each, lanes in table_formulas() for lane in lanes]


def packed_maps():
    """Each formula in the loop for large tensors, in float32 if it has that lane.

    The loop is specialised for dtypes and layouts without end, but they do not reach the formula.
    """
    found = []
    for formula, lanes in table_formulas():
        lane = 1 if 1 in lanes else lanes[0]
        dtype, width = LANE_DTYPES[lane], (2, 4, 2, 1)[lane]
        inputs = [(dtype, ADJACENT)] * formula.input_count
        found.append(sources.map_packed(formula, lane, 1, width, 2, dtype, *inputs))
    return found


def copies():
    identity = sources.Formula("copy", "return x0;", 1)
    found = [sources.map_general(identity, lane) for lane in range(4)]
    for dtype in ALL_DTYPES:
        lane, width = sources.LANE_OF[dtype], 1 if dtype == LANE_DTYPES[3] else 2
        for access, rank in zip(range(4), (1, 2, 3, 6), strict=True):
            found.append(sources.map_packed(identity, lane, rank, width, 2, dtype, (dtype, access)))
    return found


def reductions():
    """Every kind in each dtype's own lane, and sums of every dtype in every lane."""
    found = [sources.reduce(0, False, lane, dtype) for lane in range(4) for dtype in ALL_DTYPES]
    for dtype, lane in enumerate(sources.LANE_OF):
        found.append(sources.reduce(1, False, lane, dtype))
        for kind in (2, 3) if lane != 3 else ():
            found += [sources.reduce(kind, located, lane, dtype) for located in (False, True)]
    return found + [sources.reduce(kind, True, lane, None) for kind in (2, 3) for lane in range(3)]


def others():
    both = (False, True)
    moves = ("take", "put_add", "put_few", "put_claim", "put_winners")
    floats = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
    return [
        *(sources.softmax(back, log, dtype) for back in both for log in both for dtype in floats),
        sources.locate(),
        *(sources.move(function, dtype) for function in moves for dtype in ALL_DTYPES),
        *(sources.product(dtype, dtype) for dtype in ALL_DTYPES[1:]),
        sources.product(FLOAT16, FLOAT32),
        sources.product(BFLOAT16, FLOAT32),
        *(sources.random(kind, dtype) for kind in (0, 1) for dtype in (FLOAT32, FLOAT64)),
        sources.random(2, LANE_DTYPES[0]),
    ]
