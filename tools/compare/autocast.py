"""Runs every public entry's samples under `autocast` on the CPU, and compares the dtypes."""

import itertools
import warnings
from types import ModuleType
from typing import Any

import torch

import cygrad
from cygrad.testing._choosing import samples_of
from tools.compare._observing import Observer
from tools.compare.operators import LOADED, TABLE, counterparts

DELIBERATE = {
    **dict.fromkeys(
        ("cov", "corrcoef", "linalg_pinv", "affine_grid"),
        "PyTorch lowers a product that it happens to make inside",
    ),
    "mse_loss": "PyTorch does not cast when there is a weight",
    "pad": "circular padding is float32, as reflection and replication are",
    **dict.fromkeys(
        ("index_put", "index_put_", "linalg_solve_triangular"),
        "mixed dtypes are refused, as they are outside autocast",
    ),
}


def _dtypes(library: ModuleType, function: Any, sample: Any, names: tuple[str, ...]) -> list[str]:
    """The first input has the first dtype, and the others the second."""
    observer = Observer(library, function, sample, phase_free=False)
    wanted = itertools.chain(names[:1], itertools.repeat(names[1]))
    inputs = [each.to(getattr(library, next(wanted))) for each in observer._inputs()]
    with library.autocast("cpu"):
        results = observer._run(inputs)
    return [str(getattr(each, "dtype", "")).rpartition(".")[2] for each in results]


def main() -> int:
    comparisons = wrong = 0
    warnings.simplefilter("ignore")
    for entry in TABLE.entries:
        if entry.name.startswith("_") or "float" not in entry.kinds:
            continue
        if not (pair := counterparts(entry)):
            continue
        samples = samples_of(LOADED[entry.signature.full_name], cygrad.float32)
        pairings = itertools.product(("float32", "bfloat16"), repeat=2)
        for sample, names in itertools.product(samples, pairings):
            try:
                expected = _dtypes(torch, pair[1], sample, names)
            except Exception:
                continue
            try:
                found = _dtypes(cygrad, pair[0], sample, names)
            except Exception as error:
                found = [repr(error)[:120]]
            comparisons += 1
            if found != expected and entry.name in DELIBERATE:
                print(f"on purpose, in {entry.name}: {DELIBERATE[entry.name]}")
                break
            if found != expected:
                wrong += 1
                print(f"{sample}, given {names}: {found}, not {expected}", flush=True)
                break
    print(f"autocast: {comparisons} comparisons; {wrong} entries differ")
    return int(wrong > 0 or comparisons == 0)
