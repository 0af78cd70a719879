"""Lists the public names of PyTorch that cygrad lacks. A missing name does not fail the run."""

import re
import textwrap
from functools import reduce
from types import ModuleType
from typing import Any

import torch

import cygrad

NAMESPACES: tuple[str, ...] = ("", "Tensor", "nn", "nn.functional", "linalg", "fft", "special")
NAMESPACES += ("optim", "optim.lr_scheduler", "optim.swa_utils", "utils.data")
# Counted, but not listed.
OUT_OF_SCOPE = {
    "sparse": r"sparse|coalesce|^(s|hs|ssp)(add|p)?mm$|dsmm|saddmm|_dense$|_dim$|c(col|row)_indices"
    r"|^(col_|row_)?indices$|^values$",
    "quantised and narrow types": r"quantiz|^qu?int|^q_|qscheme|qparams|fbgemm|int_repr|^per_|^bits"
    r"|^u?int[1-7]$|float[48]_|fake_quant|scaled_(grouped_)?mm|ScalingType|SwizzleType",
    "nested and named tensors": r"nested|jagged|names|rename|^align_",
    "the compiler": r"^sym_|^Sym|compile|^cond$|while_loop|Script|Type$|ir_module|^parse_|^Graph"
    r"|Spec$|_constraint|^(Argument|Block|Code|Node|Value|Use|Capsule|FileCheck|FunctionSchema)$",
    "other back ends": r"cudnn|miopen|mkl|xpu|xla|mps|mtia|ipu|vulkan|maia|meta$|_lazy|^hip",
    "data pipes": r"[Dd]ata[Pp]ipe|DataChunk|_validation|^non_deterministic$",
    "storage classes": r"Storage",
    "internal kernels": r"^native_|^batch_norm_|(?<!index)(?<!narrow)_copy$|^unsafe_|_backward$",
}


def _namespace(library: ModuleType, path: str) -> Any:
    return reduce(getattr, filter(None, path.split(".")), library)


def _is_public(owner: Any, name: str) -> bool:
    """Submodules, pieces of documentation and what a module only imports do not count."""
    value = getattr(owner, name, None)
    origin = getattr(value, "__module__", None) or "torch"
    if name.startswith("_") or isinstance(value, (ModuleType, dict, str)) or value is torch.Tensor:
        return False
    return not isinstance(owner, ModuleType) or origin.startswith("torch")


def missing_names(path: str) -> list[str]:
    theirs, ours = _namespace(torch, path), _namespace(cygrad, path)
    return [name for name in dir(theirs) if _is_public(theirs, name) and not hasattr(ours, name)]


def main() -> int:
    excused = re.compile("|".join(OUT_OF_SCOPE.values()))
    for path in NAMESPACES:
        missing = missing_names(path)
        listed = [name for name in missing if not excused.search(name)]
        print(
            f"{f'torch.{path}'.rstrip('.')} has {len(listed)} names that cygrad lacks, and "
            f"{len(missing) - len(listed)} more that are out of scope"
        )
        if listed:
            print(textwrap.indent(textwrap.fill(" ".join(listed), 96), "    "))
    print(f"out of scope: {'; '.join(OUT_OF_SCOPE)}")
    return 0
