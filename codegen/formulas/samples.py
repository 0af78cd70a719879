"""The argument lists under `samples: calls`, which `cygrad.testing` will evaluate."""

import ast
import re
from pathlib import Path

from ..errors import Fault
from ..model import DOMAINS, Entry, Table
from .calls import unknown_name
from .general import ATTRIBUTES, METHODS, SYNTAX

MAKERS = (
    "x", "dense", "mask", "index", "fixed", "place", "regular", "definite", "lower", "upper",
    "pivots", "up_to_phase", "log_probs", "pattern",
)  # fmt: skip
# The package lies beside the generator, in a checkout and once installed.
_DTYPE_TABLE = Path(__file__).resolve().parents[2] / "cygrad/_backends/include/dtypes.h"
DTYPES = tuple(re.findall(r'X\(\w+, "(\w+)"', _DTYPE_TABLE.read_text()))
_NAMES = (*MAKERS, *DTYPES, "inf", "nan")


def check_samples(entry: Entry, table: Table) -> None:
    """A sample may hold literals, makers, arithmetic and the methods of tensors."""
    for text, formula in (entry.samples.calls or {}).items():
        call = formula.tree
        try:
            if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
                raise Fault("it is not a list of arguments")
            for argument in (*call.args, *call.keywords):
                for node in ast.walk(argument):
                    _check(node, table)
        except Fault as fault:
            raise formula.place.error(f"in the sample {text!r}: {fault}") from None


def _check(node: ast.AST, table: Table) -> None:
    if isinstance(node, ast.Name):
        if node.id not in _NAMES:
            raise unknown_name(node.id, _NAMES)
    elif isinstance(node, ast.Attribute):
        is_method = any("method" in each.exports for each in table.overloads.get(node.attr, ()))
        if not (is_method or node.attr in (*METHODS, *ATTRIBUTES)):
            raise unknown_name(node.attr, [*table.overloads, *METHODS, *ATTRIBUTES])
    elif isinstance(node, ast.Call):
        for keyword in node.keywords:
            if keyword.arg == "domain" and getattr(keyword.value, "value", None) not in DOMAINS:
                raise Fault(f"the domains are {', '.join(DOMAINS)}")
    elif not isinstance(node, SYNTAX):
        raise Fault(f"a sample cannot contain {ast.unparse(node)!r}")
