"""Runs the samples of every public entry of the table in both libraries: operators [NAME...].

It compares values, shapes, dtypes, first and second gradients and tangents, wherever PyTorch has an
answer. Private entries are reached through the public ones that call them.
"""

import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

import cygrad
from codegen.interface import exports_of
from codegen.model import Entry, Table
from codegen.table import read_table
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import built_in_entries
from tools.compare._differences import DELIBERATE, UP_TO_PHASE
from tools.compare._observing import Observer, difference

TABLE = read_table(Path(__file__).parents[2] / "derivatives.yaml")
LOADED = {entry.full_name: entry for entry in built_in_entries()}
PREFIXES = {
    "function": "", "method": "Tensor.", "functional": "nn.functional.",
    "linalg": "linalg.", "special": "special.", "fft": "fft.",
}  # fmt: skip
DERIVATIVES = ("gradients", "second_gradients", "tangents")
STAGES = {
    "float64": ("values", "values_in_integers", *DERIVATIVES),
    "float32": ("values", "gradients"),
    "complex128": ("values", *DERIVATIVES),
}
TOLERANCES = {"float64": 1e-7, "float32": 1e-3, "complex128": 1e-7}
# The stage, the dtype, the call, and how cygrad differs.
Verdict = tuple[str, str, str, str | None]


def _find(library: ModuleType, path: str) -> Any:
    found: Any = library
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def counterparts(entry: Entry) -> tuple[Callable[..., Any], Callable[..., Any]] | None:
    """The entry under the first of its public names that PyTorch has too."""
    alone = Table([entry], {entry.name: [entry]})
    paths = [
        prefix + export.name
        for namespace, prefix in PREFIXES.items()
        for export in exports_of(alone, namespace)
    ]
    for path in paths or [entry.name]:
        ours, theirs = _find(cygrad, path), _find(torch, path)
        if callable(ours) and callable(theirs):
            if entry.name in ("block_diag", "broadcast_tensors", "cartesian_prod"):
                return lambda tensors: ours(*tensors), lambda tensors: theirs(*tensors)  # noqa: B023
            return ours, theirs
    return None


def _verdicts(entry: Entry, ours: Any, theirs: Any) -> Iterator[Verdict]:
    """One for each thing that PyTorch can compute."""
    phase_free = entry.name in UP_TO_PHASE
    for name, stages in STAGES.items():
        tolerance = None if entry.family == "sampling" else TOLERANCES[name]
        if name == "complex128" and "complex" not in entry.kinds:
            continue
        for sample in samples_of(LOADED[entry.signature.full_name], getattr(cygrad, name)):
            found = Observer(cygrad, ours, sample, phase_free=phase_free)
            reference = Observer(torch, theirs, sample, phase_free=phase_free)
            for stage in stages if sample.inputs else stages[:1]:
                try:
                    expected = getattr(reference, stage)()
                except Exception:
                    continue
                try:
                    fault = difference(getattr(found, stage)(), expected, tolerance)
                except Exception as error:
                    fault = repr(error)[:200]
                yield stage, name, str(sample), fault


def main() -> int:
    chosen = sys.argv[1:]
    if unknown := set(chosen) - TABLE.overloads.keys():
        sys.exit(f"not in the table: {', '.join(sorted(unknown))}")
    entries = [each for each in TABLE.entries if each.name in chosen or not chosen]
    entries = [each for each in entries if not each.name.startswith("_")]
    torch.set_num_threads(1)  # Its threads race where several values are written to one place.
    uncompared = []
    excused: dict[str, set[str]] = {}
    comparisons = wrong = 0
    for entry in entries:
        pair = counterparts(entry)
        with warnings.catch_warnings(action="ignore"):
            verdicts = list(_verdicts(entry, *pair)) if pair else []
        comparisons += len(verdicts)
        if not verdicts:
            uncompared.append(entry.signature.full_name)
        known = DELIBERATE.get(entry.name, {})
        for stage, dtype, call, fault in verdicts:
            if fault and (reason := known.get(stage) or known.get(dtype)):
                excused.setdefault(reason, set()).add(entry.name)
            elif fault:
                wrong += 1
                print(f"{stage.replace('_', ' ')} of {call} in {dtype}: {fault}", flush=True)
                break
    for reason, operators in excused.items():
        names = ", ".join(sorted(operators))
        print(textwrap.fill(f"on purpose, in {names}: {reason}", 100, subsequent_indent="    "))
    if uncompared:
        listed = f"PyTorch lacks the name, or refuses every sample: {' '.join(uncompared)}"
        print(textwrap.fill(listed, 100, subsequent_indent="    "))
    print(
        f"operators: {comparisons} comparisons of {len(entries) - len(uncompared)} entries; "
        f"{wrong} entries differ, and {len(set().union(*excused.values()))} operators on purpose"
    )
    return int(wrong > 0 or comparisons == 0)
